"""The table of the kinds of notice: how each is worded, and how delivery treats it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypedDict, TypeVar, Unpack

from actions import features
from bot.texts.message import Message
from store.outbox import Notice

N = TypeVar("N", bound=Notice)


class Handling(TypedDict, total=False):
    is_upload: bool
    """The message may carry a file, so it is sent beside the others."""
    stands_alone: bool
    """The notice never joins a digest."""
    despite_mutes: bool


@dataclass(frozen=True, slots=True)
class Wording:
    notice: type[Notice]
    word: Callable[[Any, Any], Any]
    """From delivery's `Draft` and the notice."""
    is_upload: bool = False
    stands_alone: bool = False
    despite_mutes: bool = False

    def register(self) -> None:
        assert self.notice.kind not in WORDINGS, f"Two notices have the kind {self.notice.kind}"
        WORDINGS[self.notice.kind] = self


WORDINGS: dict[str, Wording] = {}
"""Those loaded so far, by their stored kind. `bot.delivery.compose.wording_of` loads the rest."""


def wording(
    notice: type[N], **handling: Unpack[Handling]
) -> Callable[[Callable[[N], Message]], Callable[[N], Message]]:
    """Register a pure function that words a type of notice from the notice's facts alone.

    A notice that needs the time, the store or the settings has a `bot.delivery.compose.reader`.
    """

    def register(word: Callable[[N], Message]) -> Callable[[N], Message]:
        Wording(notice, lambda _, facts: word(facts), **handling).register()
        return word

    return register


@lru_cache(maxsize=256)
def from_a_feature(part: str, table: str, key: str) -> Any:
    """Return `TABLE[key]` from the first `bot/NAME/PART.py` that has it, or None."""
    tables = (getattr(module, table, {}) for module in features.parts("bot", part))
    return next((each[key] for each in tables if key in each), None)
