"""What a command returns. A result gives its message, its text, its JSON and its exit status.

With `shared`, the text and the JSON are for a hub, and hold no more than a chat may see. They are
then made inside the machine's service.
"""

import signal
from dataclasses import dataclass, field
from typing import Literal

from actions.base.durations import MINUTE
from actions.base.masking import mask
from actions.base.refusal import Refusal
from actions.overview import self_test_passed
from actions.runs.notices import Card
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.records import Record
from bot.texts import replies, runs
from bot.texts.message import Message
from store.cause import Cause
from store.outbox import Notice
from store.report import Caution
from store.runs import Run

CONFIRM_WITHIN = 5 * MINUTE
DEADLINE = 124
INTERRUPTED = 128 + signal.SIGINT


class Reply(Notice, kind="reply"):
    """A finished message."""

    message: Message


@dataclass
class Result:
    label: str = field(default="note", kw_only=True)
    """The outcome that the audit gives a request from a chat or a hub."""
    audited: tuple[str, str] | None = field(default=None, kw_only=True)
    """What was asked and what came of it, for the audit of the terminal's own requests."""
    run: Run | None = field(default=None, kw_only=True)
    """The run that the result is about."""
    exit_status: int = field(default=0, kw_only=True)
    leaves_buttons: bool = field(default=False, kw_only=True)
    """The question that was answered keeps its buttons, since its message is edited anyway."""

    async def message(self, app: App) -> Message:
        raise NotImplementedError

    async def notice(self, app: App) -> Notice:
        """What the outbox keeps for a chat."""
        return Reply(await self.message(app))

    async def text(self, app: App, shared: bool) -> str:
        return (await self.message(app)).text

    async def record(self, app: App, shared: bool) -> Record:
        return {}

    @property
    def refusal(self) -> Refusal | None:
        """For a terminal, if nothing was done and nobody can press a button to go on."""
        return None


@dataclass
class Answer(Result):
    """The result of most commands: a message, and the JSON if the verb has any."""

    said: Message
    json: Record = field(default_factory=dict)

    async def message(self, app: App) -> Message:
        return self.said

    async def record(self, app: App, shared: bool) -> Record:
        return self.json


@dataclass
class Live(Result):
    """How things stand, from a command that only looks. The outbox keeps only the request."""

    words: list[str] = field(default_factory=list, kw_only=True)
    """That request's, which `dispatch` fills in."""
    is_upload: bool = field(default=False, kw_only=True)
    """Its message has a file."""


@dataclass
class Posted(Result):
    """A result whose message follows events, and so is a notice of its own type."""

    posted: Notice

    def __post_init__(self) -> None:
        self.label = self.posted.kind

    async def notice(self, app: App) -> Notice:
        return self.posted


@dataclass
class Refused(Result):
    why: Refusal

    async def message(self, app: App) -> Message:
        why = self.why
        return replies.refusal(why.cause, why.remedy, why.value and mask(why.value))

    @property
    def refusal(self) -> Refusal:
        return self.why


@dataclass
class Question(Answer):
    """The request lacks something, and the message's buttons offer it."""

    @property
    def refusal(self) -> Refusal:
        question, *options = (each.text for each in self.said.lines)
        return Refusal("That is not enough to go on", f"{question} {', '.join(options)}".strip())


class Confirm(Notice, kind="confirm"):
    words: list[str]
    about: str | None
    digest: str | None
    step_of: list[str] | None = None
    cautions: list[Caution] | None = None
    """For an offered action: those of the work that it would build on, without their quotes."""
    has_a_branch: bool = True


@dataclass
class Confirmation(Posted):
    """Nothing starts until the request comes again, and `approves` that digest."""

    posted: Confirm
    what: list[str]
    """The action and its choices, for a terminal's prompt."""

    @property
    def refusal(self) -> Refusal:
        remedy = "Ask again, by the action's whole name or the run's id."
        return Refusal("That needs confirmation", remedy)


Until = Literal["started", "ended", "stopped", "tested"]


@dataclass
class RunResult(Result):
    """A run that the request has started or named. A chat follows it by a card.

    A terminal follows it `until` it has started, ended, been stopped or served as a self-test, and
    then shows it as it stands.
    """

    run: Run = field()
    until: Until = "started"
    card: Card = field(default_factory=Card)
    label: str = field(default=Card.kind, kw_only=True)

    @property
    def is_new(self) -> bool:
        """False if the run was there before the request, which then started nothing."""
        return self.card.remark not in ("overlap", "resumed")

    async def notice(self, app: App) -> Notice:
        return self.card

    async def text(self, app: App, shared: bool) -> str:
        run = app.as_shared_now(self.run) if shared else self.run
        if self.until == "tested":
            return runs.self_test(run, app.local_time()).text
        return runs.record(Finding(run), app.local_time()).text

    async def record(self, app: App, shared: bool) -> Record:
        passed = records.command_status(self_test_passed(self.run))
        own = records.record(app, Finding(self.run), shared)
        return own | passed if self.until == "tested" else own

    def status(self, interrupted: bool = False) -> int:
        if self.until == "tested":
            return int(not self_test_passed(self.run))
        has_done_its_part = self.until == "started" and self.run.started_at is not None
        is_done = self.until == "stopped" or has_done_its_part
        return 0 if is_done else exit_status_of(self.run, interrupted)


def exit_status_of(run: Run, interrupted: bool) -> int:
    """The worker's own, as a shell would give it, unless that would hide a failure."""
    if run.state == "completed" or run.is_open:
        return 0
    if run.cause == Cause.DEADLINE:
        return DEADLINE
    if interrupted:
        return INTERRUPTED
    status = run.exit_code or 1
    return status if status > 0 else 128 - status


def remark(about: str) -> Answer:
    return Answer(replies.note(about))
