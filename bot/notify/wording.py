"""How each type of notice is worded, and how a backlog of them is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from bot.app import App
from bot.notify.draft import Composed, Draft
from bot.texts.message import Message
from store.outbox import Notice, StoredNotice

N = TypeVar("N", bound=Notice)

Worder = Callable[[Draft, N], Composed | Awaitable[Composed]]
Digest = Callable[[App, Sequence[StoredNotice]], Awaitable[tuple[Message | None, int]]]
"""One message for a backlog, and how many it names. With none, their headlines are listed."""


@dataclass(frozen=True, slots=True)
class Wording:
    notice: type[Notice]
    word: Worder[Any]
    digest: Digest | None
    is_upload: bool
    stands_alone: bool
    """It never joins a digest."""
    despite_mutes: bool


WORDINGS: dict[str, Wording] = {}
"""By the stored kind."""


def wording(
    notice: type[N],
    *,
    digest: Digest | None = None,
    is_upload: bool = False,
    stands_alone: bool = False,
    despite_mutes: bool = False,
) -> Callable[[Worder[N]], Worder[N]]:
    def register(word: Worder[N]) -> Worder[N]:
        assert notice.kind not in WORDINGS, f"Two notices have the kind {notice.kind}"
        WORDINGS[notice.kind] = Wording(
            notice, word, digest, is_upload, stands_alone, despite_mutes
        )
        return word

    return register


def is_upload(notice: StoredNotice) -> bool:
    return notice.kind in WORDINGS and WORDINGS[notice.kind].is_upload
