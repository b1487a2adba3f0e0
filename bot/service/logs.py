"""The service's log, on stderr. Secrets are masked after formatting, so tracebacks are covered."""

import logging
from collections.abc import Iterable

from actions.masking import MASK, mask


class MaskingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets: set[str] = set()

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets.update(secrets)

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return mask(text)


FORMATTER = MaskingFormatter()


def to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for ours in ("bot", "actions"):
        logging.getLogger(ours).setLevel(level)
