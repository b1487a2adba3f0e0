"""Adds to the end of the settings file, so that every byte of the owner's stays as it is."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from actions.base import atomic
from actions.base.refusal import Refusal
from bot.settings import loading


def with_blocks(file: Path, blocks: Iterable[str]) -> bytes:
    """Its content with those that it lacks. Refused unless that loads."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    old = file.read_bytes() if file.exists() else b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    added = (f"\n{block}\n".encode().replace(b"\n", newline) for block in blocks)
    whole = old + newline if old and not old.endswith(b"\n") else old
    whole += b"".join(block for block in added if block not in old)
    with tempfile.NamedTemporaryFile(
        prefix=".runvigil-", suffix=".draft", dir=file.parent
    ) as draft:
        draft.write(whole)
        draft.flush()
        try:
            loading.load(Path(draft.name))
        except loading.SettingsError as error:
            cause = f"{file} is unchanged, since it would not load ({error.problem})"
            raise Refusal(cause, "Leave out --write, and add the actions by hand.") from None
    return whole


def replace(file: Path, content: bytes) -> None:
    target = file.resolve()
    atomic.write(target, content, like=target)
