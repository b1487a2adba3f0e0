"""What a command is asked, what it returns, and the replies that several commands give."""

from dataclasses import dataclass, replace
from typing import Literal

from actions.base.durations import MINUTE
from actions.base.masking import mask
from bot.delivery.channel import Place
from bot.delivery.compose import Draft, reader
from bot.texts import replies
from bot.texts.message import Message
from store.outbox import Notice
from store.runs import Run

TOO_OLD = 5 * MINUTE
REPLY = "reply"
"""The subject of one that is about no run."""


@dataclass(frozen=True, slots=True)
class Via:
    """What a hub says of a request that it has passed on to this machine."""

    words: list[str]
    approves: str | None
    may_act: bool
    is_from_the_alert_chat: bool


@dataclass(frozen=True, slots=True)
class Ask:
    words: list[str]
    key: str
    user: int
    place: Place
    age: float = 0
    skip: int = 0
    approves: str | None = None
    turns_a_page: bool = False
    first_name: str = ""
    reply_to: int | None = None
    via: Via | None = None

    @property
    def who(self) -> str:
        return who(self.user)

    @property
    def subject(self) -> str | None:
        """The one word that most commands may have after them."""
        return self.words[1] if self.words[1:] else None

    @property
    def is_too_old(self) -> bool:
        return self.age > TOO_OLD


@dataclass(frozen=True, slots=True)
class Reply:
    notice: Notice
    run: Run | None = None
    leaves_buttons: bool = False
    """Those of the question that it answers, whose message is edited anyway."""


class Remark(Notice, kind="note"):
    about: Literal["no runs", "no pause", "no unpause", "answered", "declined", "halted"]


class Refused(Notice, kind="refusal"):
    cause: str
    remedy: str
    value: str | None


class TooOld(Notice, kind="too_old"):
    words: list[str]
    age: float


class WhichAction(Notice, kind="which_action"):
    verb: str
    names: list[str]
    skip: int
    unlisted: int = 0
    """How many more a fleet's machines offer."""


class WhichMatch(Notice, kind="which_match"):
    words: list[str]
    given: int
    matches: list[list[str]]
    skip: int


def who(user: int) -> str:
    return f"telegram {user}" if user else "the hub's terminal"


def too_old(ask: Ask) -> Reply:
    return Reply(TooOld([*map(mask, ask.words)], ask.age))


@reader(WhichAction)
def _which_action(d: Draft, which: WhichAction) -> Message:
    known = d.app.settings.actions
    about = {name: known[name].description if name in known else None for name in which.names}
    return replies.which_action(about, which.verb, which.skip, which.unlisted)


reader(WhichMatch)(lambda d, n: replies.which_match(n.words, n.given, n.matches, n.skip))


@reader(Remark)
def _remark(d: Draft, remark: Remark) -> Message:
    """The question has rung, and whoever answered it is looking."""
    return replace(replies.note(remark.about), silent=remark.about == "answered")


reader(Refused)(lambda d, n: replies.refusal(n.cause, n.remedy, n.value))
reader(TooOld)(lambda d, n: replies.too_old(n.words, n.age))
