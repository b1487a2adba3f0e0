"""/status, of everything or of one run or action, and /check, which examines the open runs."""

from actions import overview
from actions.base.refusal import Refusal
from actions.jobs import schedules
from actions.runs import reconciler
from bot.app import App
from bot.chat.parsing import as_declared, keyword
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply, too_old
from bot.delivery.compose import Draft, reader
from bot.delivery.run_reader import read_run
from bot.ledger import texts as ledger_texts
from bot.texts import jobs, run_view, status
from bot.texts.message import Message
from store.outbox import Notice
from store.runs import Run


class RunStatus(Notice, kind="record"):
    pass


class NeverRan(Notice, kind="idle"):
    action: str


@Command(
    "status",
    MenuLine(3, "what is wrong, what runs", comes_first=True),
    None,
    plain_button=True,
    only_looks=True,
)
async def _status(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply(schedules.StatusReport(ask.skip))
    found = await app.run_or_name([as_declared(ask.subject), *ask.words[2:]])
    return Reply(RunStatus(), found) if isinstance(found, Run) else Reply(NeverRan(found))


@reader(RunStatus)
async def _word(d: Draft, _: RunStatus) -> Message:
    finding = await reconciler.reconcile_one(d.app.store, d.run, mark_failed=False)
    said = run_view.record(await read_run(d.app, d.run), finding)
    said = jobs.with_its_job(said, await d.app.job_of(finding.run), d.time)
    return await d.with_schedules(said, d.run.action)


@reader(NeverRan)
async def _word_no_run(d: Draft, idle: NeverRan) -> Message:
    job = next((each for each in await d.app.jobs() if each.name == idle.action), None)
    said = status.never_ran(idle.action, can_be_run=not (job and job.job.is_a_line))
    has_history = job and (job.health != "new" or job.problems)
    said = jobs.with_its_job(said, job if has_history else None, d.time)
    return await d.with_schedules(said, idle.action.partition(" ")[0])


class Checked(Notice, kind="check"):
    checked: int
    runs: list[int]
    stalled: int = 0


@Command(
    "check",
    MenuLine(4, "examine open runs", comes_first=True),
    most_words=1,
    only_looks="without words",
)
async def _check(app: App, ask: Ask) -> Reply:
    if ask.subject and ask.is_too_old:  # It has an effect only with its word.
        return too_old(ask)
    if ask.subject and keyword(ask.subject) != "--mark-failed":
        raise Refusal("Unexpected word", "check takes only --mark-failed after it.", ask.subject)
    found = await overview.check(app.store, mark_failed=ask.subject is not None)
    troubled = [*found.newly_failed, *(finding.run for finding in found.overdue)]
    numbers = [run.number for run in troubled]
    return Reply(Checked(len(found.findings), numbers, len(found.newly_stalled)))


@reader(Checked)
async def _word_a_check(d: Draft, check: Checked) -> Message:
    findings = await reconciler.reconcile(d.app.store, await d.runs(check.runs), mark_failed=False)
    # A run that was overdue may have come good while this answer waited.
    troubled = [finding for finding in findings if finding.effective_state == "failed"]
    seen = await d.app.overview()
    work = ledger_texts.checked(seen.work, check.stalled)
    return status.check(check.checked, troubled, seen, d.time, work)
