"""The commands about jobs: jobs, history with its chart, and the Dismiss button."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from actions.base import clock
from actions.base.phrases import first_few
from actions.base.refusal import Refusal
from actions.catalogue.launch import EXEC
from actions.jobs import control, history
from actions.jobs.listing import JobStatus
from actions.problems.rules import can_be_dismissed
from actions.runs import reconciler
from bot import records
from bot.app import App
from bot.charts.chart import as_png, chart_of
from bot.commands import completion
from bot.commands.contract import Argument, Command, MenuLine, Request, Verb
from bot.commands.results import Answer, Live, Result
from bot.commands.rights import permitted
from bot.commands.status import Limit
from bot.records import Record
from bot.texts import history as history_texts
from bot.texts import jobs, problems
from bot.texts.message import Message, message
from bot.views import jobs_everywhere, jobs_of, overview_of

_LISTED = 100


@dataclass
class JobList(Live):
    skip: int

    async def message(self, app: App) -> Message:
        known, others = await jobs_everywhere(app, most=self.skip + jobs.PAGE)
        return jobs.listing(known, app.local_time(), self.skip, others)

    async def text(self, app: App, shared: bool) -> str:
        (known, _), time = await jobs_everywhere(app), app.local_time()
        return message(jobs.tally(known), *(jobs.entry(status, time) for status in known)).text

    async def record(self, app: App, shared: bool) -> Record:
        known, _ = await jobs_everywhere(app)
        return records.jobs(known, shared)


@Command("jobs", (), MenuLine(15, "each job's health"), Verb(), only_looks=True, plain_button=True)
async def show_jobs(app: App, request: Request) -> Result:
    """List every job with its health, what is wrong first."""
    return JobList(request.skip, label="jobs")


@dataclass
class JobHistory(Live):
    status: JobStatus
    limit: int = _LISTED

    async def message(self, app: App) -> Message:
        if not self.is_upload:
            past = await history.of(app.store.read, self.status.job)
            return history_texts.summary(self.status, past, app.local_time()).fitted()
        return history_texts.picture(*await self.chart(app), app.local_time())

    async def record(self, app: App, shared: bool) -> Record:
        db, job = app.store.read, self.status.job
        past, latest = await history.of(db, job), await history.records(db, job, self.limit)
        findings = await reconciler.reconcile(app.store, latest, mark_failed=False)
        return records.history(app, past, findings, shared)

    async def chart(self, app: App) -> tuple[history.History, bytes]:
        past = await history.of(app.store.read, self.status.job, history.CHARTED)
        return past, await as_png(chart_of(past, app.local_time()))


@dataclass
class WhichHistory(Live):
    known: list[JobStatus]
    asked: list[str]
    skip: int

    async def message(self, app: App) -> Message:
        return history_texts.which(self.known, self.asked, app.local_time(), self.skip)

    @property
    def refusal(self) -> Refusal:
        if not self.known:
            return Refusal("There are no jobs yet", "Add an action to the settings.")
        names = first_few([status.name for status in self.known], 20)
        return Refusal("history needs one job", f"Name one of: {names}.")


@Command(
    "history",
    [Argument("JOB", completion.JOB, many=True)],
    MenuLine(17, "a job's past"),
    Verb(remote_options=("limit",)),
    only_looks=True,
    plain_button=True,
)
async def show_history(
    app: App,
    request: Request,
    *,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a chart there, as a PNG.")
    ] = None,
    limit: Limit = _LISTED,
) -> Result:
    """Show a job's latest results, its success rate and how long it takes.

    Example: `runvigil history backup --chart backup.png`
    """
    known = history.meant(await jobs_of(app), words := request.words[1:])
    if len(known) != 1 or not words:
        return WhichHistory(known, words, request.skip, label="history")
    result = JobHistory(known[0], limit, label="history")
    if chart:
        _, png = await result.chart(app)
        chart.write_bytes(png)
    return result


@Command("chart", only_looks=True, can_be_typed=False, plain_button=True)
async def send_chart(app: App, request: Request) -> Result:
    known = history.meant(await jobs_of(app), words := request.words[1:])
    if len(known) != 1:
        return WhichHistory(known, words, 0, label="chart")
    return JobHistory(known[0], label="chart", is_upload=True)


@Command("dismiss", can_be_typed=False, open_to_a_hub=True)
async def dismiss(app: App, request: Request) -> Result:
    """End the problems that the pressed message showed, which only their owner can judge."""
    _, run, subject = request.words
    overview = await overview_of(app)
    if not (known := [each for each in overview.problems if each.subject == subject]):
        raise Refusal("That no longer counts", "Look at /status.")
    job = next((each.job for each in overview.jobs if each.job.key == subject), None)
    permitted(app, request, job.action if job else EXEC, controls_it=False)
    if not (seen := [each for each in known if (each.run or 0) == int(run)]):
        raise Refusal(f"{known[0].name} has run again since", "Look at its status.")
    await control.dismiss(app.store, seen, job, clock.now().at)
    left = (each.kind for each in known if not (each in seen and can_be_dismissed(each, job)))
    return Answer(problems.dismissed(known[0].name, next(left, None)), label="dismissed")
