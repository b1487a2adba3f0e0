"""How each type of notice is worded."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from bot.delivery.draft import Composed, Draft
from store.outbox import Notice, StoredNotice

N = TypeVar("N", bound=Notice)

Worder = Callable[[Draft, N], Composed | Awaitable[Composed]]


@dataclass(frozen=True, slots=True)
class Wording:
    notice: type[Notice]
    word: Worder[Any]
    is_upload: bool
    stands_alone: bool
    """It never joins a digest."""
    despite_mutes: bool


WORDINGS: dict[str, Wording] = {}
"""By the stored kind."""


def wording(
    notice: type[N],
    *,
    is_upload: bool = False,
    stands_alone: bool = False,
    despite_mutes: bool = False,
) -> Callable[[Worder[N]], Worder[N]]:
    def register(word: Worder[N]) -> Worder[N]:
        assert notice.kind not in WORDINGS, f"Two notices have the kind {notice.kind}"
        WORDINGS[notice.kind] = Wording(notice, word, is_upload, stands_alone, despite_mutes)
        return word

    return register


def is_upload(notice: StoredNotice) -> bool:
    return notice.kind in WORDINGS and WORDINGS[notice.kind].is_upload
