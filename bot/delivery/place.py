"""Where in Telegram a message goes, and its keys. Whoever needs only these loads no library."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Place:
    chat: int
    topic: int | None = None


Keys = Sequence[tuple[str, str]]
"""The label and the callback data of each button."""
