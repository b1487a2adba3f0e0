"""Turns a notice into a message at the moment of sending, by what the store holds then.

A feature's `bot/NAME/notices.py` must register each type of notice that the feature posts, with
`bot.texts.wording.wording` or with `reader`, or import the module that does. It may also define:

ALERTS           By kind of problem, `async (draft, news) -> Message | None`: its alert, where its
                 line will not do. "relayed" is for another machine's, and "limit" for a run's.
QUESTIONS        By kind of question, `async (draft, question) -> Message`.
add_to_run       `async (app, view) -> RunView`, if the feature has kinds of action.
after_a_restore  `async (app) -> Message`: lines and buttons for the notice of a restored database.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar, Unpack

from actions import features
from bot.app import App
from bot.texts.message import Message
from bot.texts.times import LocalTime
from bot.texts.wording import WORDINGS, Handling, Wording
from store.outbox import Notice, StoredNotice
from store.runs import Run


@dataclass(frozen=True, slots=True)
class NotYet:
    """Something better can be said in a moment. A revision of the notice ends the wait."""

    seconds: float


Composed = Message | NotYet | None
"""None: events have overtaken the notice, and it need not be sent."""


@dataclass(frozen=True, slots=True)
class Draft:
    """A notice that is about to be worded, with the means to look up what it is about."""

    app: App
    notice: StoredNotice
    time: LocalTime
    goes_to_the_alert_chat: bool
    about: Run | None = None
    """The notice's run, as it is shared now."""

    @property
    def run(self) -> Run:
        assert self.about is not None
        return self.about


N = TypeVar("N", bound=Notice)
Reader = Callable[[Draft, N], Composed | Awaitable[Composed]]


def reader(notice: type[N], **handling: Unpack[Handling]) -> Callable[[Reader[N]], Reader[N]]:
    """Register a function that looks up what a type of notice is about, and has it worded."""

    def register(read: Reader[N]) -> Reader[N]:
        Wording(notice, read, **handling).register()
        return read

    return register


def wording_of(kind: str) -> Wording | None:
    """Look in `bot/delivery/notices.py`, and then in the features one by one."""
    if kind not in WORDINGS:
        for _ in features.parts("bot", "notices", ["delivery", *features.FEATURES]):
            if kind in WORDINGS:
                break
    return WORDINGS.get(kind)


def is_upload(notice: StoredNotice) -> bool:
    wording = wording_of(notice.kind)
    return wording is not None and wording.is_upload


async def compose(
    app: App, notice: StoredNotice, run: Run | None, is_alert_place: bool
) -> Composed:
    if (wording := wording_of(notice.kind)) is None:
        raise LookupError(f"No notice has the kind {notice.kind}")
    draft = Draft(app, notice, app.local_time(), is_alert_place, run and app.as_shared_now(run))
    said: Composed | Awaitable[Composed] = wording.word(draft, wording.notice.read(notice))
    return await said if isinstance(said, Awaitable) else said
