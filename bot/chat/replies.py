"""Puts a command's result into the outbox, and words it when it is sent."""

from dataclasses import replace

from actions.base import clock
from actions.base.durations import DAY, MINUTE
from actions.base.refusal import Refusal
from actions.runs import drill, reconciler
from bot.app import App
from bot.commands import dispatch
from bot.commands.contract import Request
from bot.commands.results import CONFIRM_WITHIN, Confirm, Live, Refused, Reply, Result
from bot.commands.status import Checked, DrillHeld
from bot.delivery import drills
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.texts import replies, status
from bot.texts.message import Message, line
from bot.views import lines_of_a_check, overview_of
from store import button_tokens, outbox, runs
from store.outbox import Notice
from store.runs import Run

SUBJECT = "reply"
"""Of a reply that is about no run."""

_FRESH_FOR = MINUTE
_JITTER = 5


class Look(Notice, kind="look"):
    """A command that only looks. It is answered at the send, so an outage makes nothing untrue."""

    words: list[str]
    skip: int = 0


class Upload(Look, kind="upload"):
    """A look whose answer is a file."""


async def notice_of(app: App, result: Result, request: Request) -> Notice:
    if isinstance(result, Live):
        return (Upload if result.is_upload else Look)(result.words, request.skip)
    return await result.notice(app)


@reader(Upload, is_upload=True)
@reader(Look)
async def _look(d: Draft, look: Look) -> Message:
    command = dispatch.find(look.words[0])
    if not (command and command.only_looks_with(look.words)):
        raise LookupError(f"{look.words[0]} is no command that only looks")
    request = Request(look.words, d.notice.episode, "", chat=d.notice.chat, skip=look.skip)
    try:
        return await (await command.handler(d.app, request)).message(d.app)
    except Refusal as refusal:  # What it named has gone while this answer waited.
        return await Refused(refusal).message(d.app)


@reader(Reply)
def _reply(d: Draft, reply: Reply) -> Message:
    said, made_at = reply.message, d.notice.created_at
    is_stale = d.time.now - made_at > _FRESH_FOR
    return said.with_lines(line(f"as of {d.time.minute(made_at)}") if is_stale else None)


@reader(Checked)
async def _checked(d: Draft, check: Checked) -> Message:
    findings = await reconciler.reconcile(
        d.app.store, await _runs(d, check.runs), mark_failed=False
    )
    # A run that was overdue may have come good while this answer waited.
    troubled = [finding for finding in findings if finding.effective_state == "failed"]
    theirs = await lines_of_a_check(d.app, check.stalled)
    return status.check(check.checked, troubled, await overview_of(d.app), d.time, *theirs)


@reader(DrillHeld)
async def _drill_held(d: Draft, held: DrillHeld) -> Composed:
    planted = drill.Drill(await _runs(d, held.runs), held.alerts, held.repeat_alerts)
    taken = await drills.taken(d.app, planted, abs(d.time.now - d.notice.created_at))
    known = {name: outcome for name, outcome in taken.items() if outcome}
    if known != taken:
        return NotYet(drills.LOOK_EVERY)
    return replace(status.drill(planted, d.time, known), urgent=True)


async def _runs(d: Draft, numbers: list[int]) -> list[Run]:
    return [run for number in numbers if (run := await runs.by_number(d.app.store.read, number))]


@reader(Confirm)
def _confirm(d: Draft, asked: Confirm) -> Composed:
    if d.notice.revision > 1:
        return replies.unconfirmed(asked.words, asked.has_a_branch) if d.notice.message_id else None
    doubts = asked.step_of or [], asked.cautions or []
    return replies.confirm(
        asked.words, asked.about, asked.digest, CONFIRM_WITHIN, *doubts, asked.has_a_branch
    )


def time_to_confirm(asked_at: float, now: float) -> float:
    """None is left once the clock has been set back to before the question, of unknown age."""
    return max(0, asked_at + CONFIRM_WITHIN - now) if asked_at <= now + _JITTER else 0


async def withdraw_expired_confirmations(app: App) -> float:
    """Return how long to wait. A question that is asked meanwhile cannot expire sooner."""
    now = clock.now().at
    asked = await button_tokens.unanswered(app.store.read, SUBJECT, Confirm.kind, now - DAY)
    left = {episode: time_to_confirm(at, now) for episode, at in asked.items()}
    if expired := [episode for episode, seconds in left.items() if seconds <= 0]:
        async with app.store.write() as tx:
            for episode in expired:
                await outbox.revise(tx, SUBJECT, Confirm, episode)
    return min((seconds for seconds in left.values() if seconds > 0), default=CONFIRM_WITHIN)
