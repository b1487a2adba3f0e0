"""/status: of everything, or of one run or action."""

from actions.jobs import schedules
from actions.runs import reconciler
from actions.runs.lookup import run_or_action
from bot.app import App
from bot.chat.parsing import as_declared
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import runs as run_texts
from bot.texts import status
from bot.texts.message import Message
from store.outbox import Notice
from store.runs import Run


class RunStatus(Notice, kind="record"):
    pass


class NeverRan(Notice, kind="idle"):
    action: str


@Command("status", MenuLine(10, "what runs, and what failed"), most_words=1, plain_button=True)
async def _status(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply(schedules.StatusReport(ask.skip))
    found = await run_or_action(app.store.read, app.settings.catalogue, as_declared(ask.subject))
    return Reply(RunStatus(), found) if isinstance(found, Run) else Reply(NeverRan(found))


@wording(RunStatus)
async def _word(d: Draft, _: RunStatus) -> Message:
    finding = await reconciler.reconcile_one(d.app.store, d.run, mark_failed=False)
    return await d.with_schedules(d.with_steps(run_texts.record(finding, d.view)), d.run.action)


wording(NeverRan)(lambda d, n: d.with_schedules(status.never_ran(n.action), n.action))
