"""The service's log, on stderr. Secrets are masked after formatting, so tracebacks are covered."""

import logging
from collections.abc import Iterable

from actions.base.fingerprint import fingerprints
from actions.base.masking import MASK, could_be_a_word, mask, standing_alone


class MaskingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets: set[str] = set()

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets.update(secrets)

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        words = set(filter(could_be_a_word, self._secrets))
        text = mask(text, fingerprints(self._secrets - words))
        for word in words:
            text = standing_alone(word).sub(MASK, text)
        return text


FORMATTER = MaskingFormatter()


def to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for ours in ("bot", "actions"):
        logging.getLogger(ours).setLevel(level)
