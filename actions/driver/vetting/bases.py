"""Remembers how a proof went on a base, so that a night's tasks need not each check it again."""

import hashlib
from contextlib import suppress
from pathlib import Path

from actions.base import atomic, clock
from actions.base.durations import HOUR

_FOLDER = "bases"
_KEPT_FOR = 12 * HOUR
"""The same commit can fail another day, as tools and dependencies move on."""


def memory_of(state_dir: Path, *what_was_proved: object) -> Path:
    return state_dir / _FOLDER / hashlib.sha256(ascii(what_was_proved).encode()).hexdigest()


def recall(memory: Path) -> str | None:
    """The signature of the base's first failure: empty if it passed, None if it is not known."""
    with suppress(OSError):
        return memory.read_text() if _is_fresh(memory) else None
    return None


def keep(memory: Path, signature: str) -> None:
    with suppress(OSError):  # Then it is checked again.
        memory.parent.mkdir(exist_ok=True)
        atomic.write(memory, signature.encode())
        for other in memory.parent.iterdir():
            if not _is_fresh(other):
                other.unlink()


def _is_fresh(file: Path) -> bool:
    return abs(clock.now().at - file.stat().st_mtime) < _KEPT_FOR
