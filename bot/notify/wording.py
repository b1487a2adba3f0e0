"""How each type of notice is worded, and how a backlog of them is."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from bot.app import App
from bot.notify.draft import Composed, Draft
from bot.texts.message import Message
from store.outbox import Notice, StoredNotice

N = TypeVar("N", bound=Notice)

Word = Callable[[Draft, N], Composed | Awaitable[Composed]]
Digest = Callable[[App, Sequence[StoredNotice]], Awaitable[tuple[Message, int]]]
"""One message for a backlog of alerts of one type, and how many of them it names."""


@dataclass(frozen=True, slots=True)
class Wording:
    notice: type[Notice]
    word: Word[Any]
    digest: Digest | None
    is_upload: bool


WORDINGS: dict[str, Wording] = {}
"""By the stored kind."""


def wording(
    notice: type[N], *, digest: Digest | None = None, is_upload: bool = False
) -> Callable[[Word[N]], Word[N]]:
    def register(word: Word[N]) -> Word[N]:
        assert notice.kind not in WORDINGS, f"Two notices have the kind {notice.kind}"
        WORDINGS[notice.kind] = Wording(notice, word, digest, is_upload)
        return word

    return register
