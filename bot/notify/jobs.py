"""Words what is told of jobs: changes of health, the status push, and the notices of schedules."""

from collections.abc import Sequence
from dataclasses import replace

from actions.health import rules
from actions.health.incidents import JobInTrouble, Recovered, RunFailed
from actions.jobs.listing import JobStatus
from actions.jobs.occasions import NotStarted, Overlapped
from actions.jobs.schedules import Missed, MissedTimes, StatusReport
from actions.runs.notices import is_left_untidy
from bot.app import App
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import jobs as texts
from bot.texts import news, status
from bot.texts import runs as run_texts
from bot.texts.message import Message, line
from store import jobs, runs, steps
from store.jobs import Job
from store.outbox import StoredNotice
from store.runs import Run


@wording(StatusReport, stands_alone=True, despite_mutes=True)
async def _status(d: Draft, report: StatusReport) -> Message:
    seen = await d.app.overview()
    said = status.overview(seen, d.app.local_time(), report.skip)
    if d.notice.chat is not None:
        return said
    is_urgent = any(_is_urgent(d.app, each.job) for each in seen.wrong if not each.muted_until)
    return replace(said, silent=seen.is_calm, urgent=is_urgent)


async def _runs_of(app: App, backlog: Sequence[StoredNotice]) -> list[Run]:
    """A run is not pruned while a notice about it waits."""
    found = [await runs.by_number(app.store.read, notice.run or 0) for notice in backlog]
    return [run for run in found if run]


async def _failures(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message | None, int]:
    """It ends before an alert that has clean-ups to offer, which then goes whole."""
    failed = []
    for run in await _runs_of(app, backlog):
        if run.clean_up_time and is_left_untidy(
            await steps.with_children(app.store.read, run.number)
        ):
            break
        failed.append(run)
    return news.digest(failed) if len(failed) > 1 else (None, 0)


@wording(RunFailed, digest=_failures, despite_mutes=True)
async def _failure(d: Draft, failed: RunFailed) -> Message:
    """The headline stays, and the evidence under it is that of the job's latest failure."""
    db, first = d.app.store.read, d.run
    latest = await runs.by_id(db, failed.latest) if failed.latest else None
    latest = latest if latest and latest.number != first.number else None
    d = await d.on(latest) if latest and not d.is_a_backlog else d  # Each night has its digest.
    alert = d.with_offers(run_texts.alert(d.run, d.view, d.tail()))
    is_for_a_new_reason = (d.run.cause, d.run.exit_code) != (first.cause, first.exit_code)
    lines = [run_texts.headline_of_an_alert(first)]
    lines += alert.lines if is_for_a_new_reason else alert.lines[1:]
    job = await _job_of(d.app, first)
    has_passed = job and not job.failures and (job.last_result_run or 0) != d.run.number
    said = replace(alert, lines=lines).with_lines(
        texts.count_of(failed, first, d.view),
        line("It is still failing, and its mute has ended.") if failed.after_a_mute else None,
        line("A later run has passed.") if has_passed and not d.notice.message_id else None,
    )
    return d.with_steps(_with_buttons(said, job, d))


async def _recoveries(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message, int]:
    passed = await _runs_of(app, backlog)
    names = [run.line or " ".join([run.action, *run.choices]) for run in passed]
    return texts.digest("✅ {} had trouble, and recovered", names)


wording(Recovered, digest=_recoveries, despite_mutes=True, is_an_all_clear=True)(
    lambda d, over: d.with_offers(texts.recovered(d.run, over, d.view))
)


@wording(JobInTrouble, despite_mutes=True)
async def _in_trouble(d: Draft, trouble: JobInTrouble) -> Message:
    job = await jobs.get(d.app.store.read, trouble.key)
    said = replace(texts.in_trouble(trouble, d.view), urgent=bool(job and _is_urgent(d.app, job)))
    return _with_buttons(said, job, d)


async def _job_of(app: App, run: Run) -> Job | None:
    if run.parent or run.origin == "drill":
        return None
    if run.job_key:
        return await jobs.get(app.store.read, run.job_key)
    return await jobs.ending_with(app.store.read, run.number)


def _with_buttons(said: Message, job: Job | None, d: Draft) -> Message:
    if job is None:
        return said
    known = JobStatus(job, rules.health_of(job, d.view.now), None, None, False, None)
    return replace(said, buttons=[*said.buttons, *texts.buttons(known)])


def _is_urgent(app: App, job: Job) -> bool:
    return app.settings.actions.get(job.action, app.settings.defaults).urgent


async def _all_missed(app: App, backlog: Sequence[StoredNotice]) -> tuple[Message, int]:
    sums: dict[str, MissedTimes] = {}
    for notice in backlog:
        for name, due in Missed.read(notice).schedules.items():
            known = sums.get(name, MissedTimes(0, due.first))
            sums[name] = MissedTimes(known.times + due.times, min(known.first, due.first))
    return news.missed(sums, app.local_time()), len(backlog)


wording(Missed, digest=_all_missed)(lambda d, n: news.missed(n.schedules, d.view))
wording(Overlapped)(lambda d, n: news.overlapped(d.run, n.at, d.view))
wording(NotStarted)(lambda d, n: news.not_started(n.action, n.cause))
