"""The four commands: self-test, failure-test, status and check."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated

import typer

from actions import overview
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs.listing import JobStatus
from actions.runs import drill, reconciler
from actions.runs.drill import Drill
from actions.runs.lookup import find_run
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.commands import completion
from bot.commands.contract import Argument, Command, Flag, MenuLine, Request, Verb
from bot.commands.results import Live, Posted, Result
from bot.commands.rights import permitted
from bot.commands.starting import start
from bot.delivery.run_reader import read_run
from bot.records import Record
from bot.settings import lenient
from bot.texts import jobs, pipelines, problems, run_view, runs, status
from bot.texts.message import Message, message
from bot.texts.overview import Overview
from bot.texts.status import DrillReceipt
from bot.views import jobs_of, lines_of_a_check, overview_of, run_or_name, views_of
from store import steps
from store.outbox import Notice
from store.problems import Problem
from store.runs import Run, latest_ended, still_open

RECENT = 20
MARK_FAILED = Flag("--mark-failed", "Fail overdue runs, and raise their alerts.")

Id = Annotated[str | None, typer.Option("--id", metavar="ID", help="Only this run.")]
Limit = Annotated[int, typer.Option(min=0, max=10**6, metavar="N", help="How many to list.")]


@Command(SELF_TEST, (), MenuLine(1, "test a run", comes_first=True), Verb(), open_to_a_hub=True)
async def self_test(app: App, request: Request) -> Result:
    """Run a real supervised command and show the evidence."""
    launch = app.settings.catalogue.launch(permitted(app, request, SELF_TEST))
    return replace(await start(app, request, launch, "tested"), audited=None)


class DrillHeld(Notice, kind="drill"):
    runs: list[int]
    alerts: list[int]
    repeat_alerts: int


@dataclass
class DrillResult(Posted):
    """A chat's message waits to hear which channels have taken the alerts."""

    held: Drill
    taken: dict[str, DrillReceipt]

    async def message(self, app: App) -> Message:
        return status.drill(self.held, app.local_time(), self.taken)

    async def record(self, app: App, shared: bool) -> Record:
        planted = self.held.runs
        failed = [run for run in planted if run.state == "failed"]
        findings = [*map(Finding, planted)]
        report = records.report(app, drill.NAME, self.exit_status, findings, failed, shared)
        channels = [{"name": name, **asdict(receipt)} for name, receipt in self.taken.items()]
        report |= {"channels": channels} if channels else {}
        repeats: Record = {"repeat_alerts": self.held.repeat_alerts}
        return report | records.command_status(not self.exit_status) | repeats


@Command(
    drill.NAME, (), MenuLine(2, "test the alerts", comes_first=True), Verb(), open_to_a_hub=True
)
async def failure_test(app: App, request: Request) -> Result:
    """Plant two failures, and prove that each is caught and raises one alert."""
    if request.is_local and app.settings.notify:
        from bot.delivery import drills  # Late: it loads all of delivery.

        held, taken = await drills.hold_at_the_terminal(app)
    else:
        held, taken = await drill.hold(app.store, request.key), {}
    if request.is_local:
        await overview.stop_all_orphans(app.store)
    notice = DrillHeld([run.number for run in held.runs], held.alerts, held.repeat_alerts)
    return DrillResult(notice, held, taken, exit_status=int(not status.has_passed(held, taken)))


@dataclass
class Status(Live):
    """Of everything."""

    skip: int = 0
    limit: int = RECENT

    async def message(self, app: App) -> Message:
        return status.overview(await overview_of(app), app.local_time(), self.skip)

    async def text(self, app: App, shared: bool) -> str:
        seen, ended = await overview_of(app), await self._ended(app)
        shown = status.at_the_terminal(seen, ended, app.local_time())
        return shown.with_lines(status.UNSERVED if app.is_unserved else None).text

    async def record(self, app: App, shared: bool) -> Record:
        seen = await overview_of(app)
        findings = [*seen.open, *await self._ended(app)]
        own = _status_record(app, seen, findings, seen.wrong_jobs, seen.problems, shared)
        return own | await _of_features(app, "status", shared)

    async def _ended(self, app: App) -> list[Finding]:
        return [*map(Finding, await latest_ended(app.store.read, self.limit))]


@dataclass
class StatusOfOne(Live):
    """Of a run and its job, or of a job that has no run."""

    name: str = ""

    async def message(self, app: App) -> Message:
        (findings, job), time = await self._read(app, await jobs_of(app), True), app.local_time()
        if self.run:
            said = run_view.record(await read_run(app, findings[0].run), findings[0])
        else:
            said = status.never_ran(self.name, can_be_run=not (job and job.job.is_a_line))
            job = job if job and (job.health != "new" or job.problems) else None
        upcoming, action = await app.upcoming(), self.run.action if self.run else self.name
        own = [each for each in upcoming if each.action == action.partition(" ")[0]]
        schedules = status.next_due(own, time), status.paused(upcoming, time)
        return jobs.with_its_job(said, job, time).with_lines(*schedules)

    async def text(self, app: App, shared: bool) -> str:
        seen, time = await overview_of(app), app.local_time()
        findings, job = await self._read(app, seen.jobs, shared)
        if self.run:
            plan = await steps.with_children(app.store.read, self.run.number)
            shown = runs.record(findings[0], time)
            shown = pipelines.with_steps(shown, findings[0].run, plan, in_full=True)
            shown = jobs.with_its_job(shown, job, time)
        else:
            shown = status.never_ran(self.name).with_lines(jobs.entry(job, time) if job else None)
        own = job and job.name
        faults = (problems.entry(p, time) for p in _bearing_on(job, seen) if p.name != own)
        unserved = status.UNSERVED if app.is_unserved else None
        return shown.with_lines(status.paused(seen.upcoming, time), unserved, *faults).text

    async def record(self, app: App, shared: bool) -> Record:
        seen = await overview_of(app)
        findings, job = await self._read(app, seen.jobs, False)
        own = [job] if job else []
        return _status_record(app, seen, findings, own, _bearing_on(job, seen), shared)

    async def _read(
        self, app: App, known: list[JobStatus], shared: bool
    ) -> tuple[list[Finding], JobStatus | None]:
        if (run := self.run) is None:
            return [], next((each for each in known if each.name == self.name), None)
        found = await reconciler.reconcile_one(app.store, run, mark_failed=False)
        found = replace(found, run=app.as_shared_now(found.run)) if shared else found
        # A one-off has no key that its run knows.
        own = (s for s in known if run.job_key == s.job.key or run.number == s.job.last_result_run)
        return [found], next(own, None)


def _bearing_on(job: JobStatus | None, seen: Overview) -> list[Problem]:
    """A job's own problems, and runvigil's, which put all the rest in doubt."""
    return [p for p in seen.problems if p.kind == "fault" or (job and p.name == job.name)]


def _status_record(
    app: App,
    seen: Overview,
    findings: list[Finding],
    known: list[JobStatus],
    wrong: list[Problem],
    shared: bool,
) -> Record:
    report = records.report(app, "status", 0, findings, seen.newly_failed, shared)
    return report | records.problems(app, wrong, shared) | records.jobs(known, shared)


@Command(
    "status",
    [Argument("JOB", completion.JOB, many=True, may_be_built_in=True)],
    MenuLine(3, "what is wrong, what runs", comes_first=True),
    Verb(
        remote_options=("run_id", "open_only", "limit"),
        load=lenient.load,
        shows_broken_settings=True,
    ),
    only_looks=True,
    plain_button=True,
)
async def show_status(
    app: App,
    request: Request,
    *,
    run_id: Id = None,
    open_only: Annotated[bool, typer.Option("--open-only", help="Leave out ended runs.")] = False,
    limit: Limit = RECENT,
) -> Result:
    """Show what is wrong, what runs and the latest results, or one job or run in full.

    Example: `runvigil status backup`
    """
    named: Run | str
    if request.subject is not None and run_id is not None:
        raise Refusal("Both a job and --id were given", "Give one of the two.")
    if run_id is not None:
        named = await find_run(app.store.read, run_id)
    elif request.subject is not None:
        named = await run_or_name(app, request.words[1:])
    else:
        await _refresh(app, request)
        return Status(request.skip, 0 if open_only else limit, label="status")
    if isinstance(named, Run):
        return StatusOfOne(run=named, label="record")
    return StatusOfOne(named, label="idle")


class Checked(Notice, kind="check"):
    checked: int
    runs: list[int]
    """Those that were overdue or have newly failed."""
    stalled: int = 0
    """How many alerts the features have raised."""


@dataclass
class CheckResult(Posted):
    findings: list[Finding]
    stalls: list[str]
    """The texts of the alerts that the features have raised."""
    only: Run | None

    async def text(self, app: App, shared: bool) -> str:
        troubled = _troubled(self.findings)
        if shared:
            troubled = [replace(f, run=app.as_shared_now(f.run)) for f in troubled]
        seen, time = await self._seen(app), app.local_time()
        lines = status.checked_lines(len(self.findings), troubled, seen, time)
        failed = (each.run for each in troubled if each.newly_failed)
        alerts = [records.alert(app, run) or runs.headline(run).text for run in failed]
        theirs = [] if self.only else await lines_of_a_check(app, len(self.stalls))
        return "\n\n".join([message(*lines, *theirs).text, *alerts, *self.stalls])

    async def record(self, app: App, shared: bool) -> Record:
        failed = [each.run for each in self.findings if each.newly_failed]
        report = records.report(
            app, "check", self.exit_status, self.findings, failed, shared, self.stalls
        )
        report |= records.problems(app, (await self._seen(app)).problems, shared)
        return report if self.only else report | await _of_features(app, "check", shared)

    async def _seen(self, app: App) -> Overview:
        seen = await overview_of(app)
        if self.only is None:
            return seen
        its_own = [problem for problem in seen.problems if problem.run == self.only.number]
        return replace(seen, problems=its_own, sections=())


def _troubled(findings: list[Finding]) -> list[Finding]:
    failed = [each for each in findings if each.newly_failed]
    return [*failed, *(each for each in findings if each.suspicion)]


@Command(
    "check",
    [MARK_FAILED],
    MenuLine(4, "examine open runs", comes_first=True),
    Verb(remote_options=("run_id",), load=lenient.load),
    only_looks="without words",
    open_to_a_hub=True,
)
async def check(app: App, request: Request, *, run_id: Id = None) -> Result:
    """Examine open runs. Exit 1 if one is overdue or newly failed.

    Example: `runvigil check --mark-failed`
    """
    if (mark_failed := request.subject is not None) and request.subject != MARK_FAILED.word:
        remedy = f"check takes only {MARK_FAILED.word} after it."
        raise Refusal("Unexpected word", remedy, request.subject)
    only = None if run_id is None else await find_run(app.store.read, run_id)
    if only is None:
        await _refresh(app, request)
    open_runs = [only] if only else await still_open(app.store.read)
    findings = await reconciler.reconcile(app.store, open_runs, mark_failed=mark_failed)
    examined = [] if only else [await view.examine(mark_failed) for view in await views_of(app)]
    if mark_failed and request.is_local:
        await overview.stop_all_orphans(app.store)
    numbers = [each.run.number for each in _troubled(findings)]
    stalls = [alert for each in examined for alert in each.alerts]
    notice = Checked(len(findings), numbers, len(stalls))
    has_failed = bool(numbers) or any(each.found_failure for each in examined)
    return CheckResult(notice, findings, stalls, only, exit_status=int(has_failed))


async def _of_features(app: App, verb: str, shared: bool) -> Record:
    found = [await view.record(verb, shared) for view in await views_of(app)]
    return {key: value for each in found for key, value in each.items()}


async def _refresh(app: App, request: Request) -> None:
    for view in await views_of(app) if request.is_local else ():
        await view.refresh()
