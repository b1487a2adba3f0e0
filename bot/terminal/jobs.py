"""Verbs about jobs: jobs, history, dismiss and forget."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from actions.base import clock
from actions.base.phrases import first_few
from actions.base.refusal import Refusal
from actions.jobs import control, history, listing
from actions.jobs.listing import JobStatus
from actions.problems.rules import can_be_dismissed
from actions.runs import reconciler
from bot import records
from bot.app import App
from bot.charts.chart import as_png, chart_of
from bot.terminal import completion, panels
from bot.terminal.elsewhere import on_a_machine
from bot.terminal.status import Limit
from bot.terminal.verb import Json, note_in_audit, with_app
from bot.texts import history as texts
from bot.texts import jobs
from bot.texts.message import message
from store.jobs import Job
from store.problems import Problem

verbs = typer.Typer()
_LISTED = 100


async def show_jobs(app: App, as_json: Json = False) -> int:
    """List every job with its health, what is wrong first."""
    known, _ = await app.jobs_everywhere()
    if as_json:
        records.show({"jobs": [records.job(s) for s in known if s.job.kind != "one-off"]})
    else:
        view = app.local_time()
        print(message(jobs.tally(known), *(jobs.entry(status, view) for status in known)).text)
    return 0


async def dismiss(
    app: App,
    job: Annotated[list[str], typer.Argument(metavar="JOB", autocompletion=completion.JOB)],
) -> int:
    """Accept a smaller size, a clean-up that you did by hand, or the failure of a run by hand.

    Example: `runvigil dismiss backup db`
    """
    seen, asked = await app.overview(), " ".join(job)
    own = [each for each in seen.problems if each.name == asked and each.kind == "fault"]
    meant = [] if own else listing.named(seen.jobs, job)
    chosen: list[tuple[Sequence[Problem], Job | None]] = [
        (own, None),
        *((status.problems, status.job) for status in meant),
    ]
    chosen = [(found, of) for found, of in chosen if any(can_be_dismissed(p, of) for p in found)]
    if not chosen:
        remedy = "Only a smaller size, a clean-up or a failure by hand can be. Mute it, or fix it."
        raise Refusal("That has nothing to dismiss", remedy, asked)
    for found, of in chosen:
        await control.dismiss(app.store, found, of, clock.now().at)
        await note_in_audit(app, f"dismiss {found[0].name}", "dismissed")
        print(f"Dismissed: {found[0].name}")
    return 0


async def forget(
    app: App, name: Annotated[str, typer.Argument(metavar="LINE", autocompletion=completion.LINE)]
) -> int:
    """Forget a cron line that you have removed, so that it is neither late nor failing.

    Example: `runvigil forget sync.sh`
    """
    status, *_ = listing.named(await app.jobs(), [name])
    await control.forget(app.store, status, clock.now().at)
    await note_in_audit(app, f"forget {status.name}", "forgotten")
    print(f"{status.name} is forgotten. If it comes again, it is a new job.")
    return 0


async def show_history(
    app: App,
    job: Annotated[
        list[str] | None, typer.Argument(metavar="JOB", autocompletion=completion.JOB)
    ] = None,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a chart there, as a PNG.")
    ] = None,
    limit: Limit = _LISTED,
    as_json: Json = False,
) -> int:
    """Show a job's latest results, its success rate and how long it takes.

    Example: `runvigil history backup --chart backup.png`
    """
    flags = {"chart": bool(chart), "limit": limit != _LISTED, "as_json": as_json}
    if (exit_status := await on_a_machine(app, "history", *job or (), **flags)) is not None:
        return exit_status
    db, view = app.store.read, app.local_time()
    status = _the_one(history.meant(await app.jobs(), job or []), job)
    if chart:
        charted = await history.of(db, status.job, history.CHARTED)
        chart.write_bytes(await as_png(chart_of(charted, view)))
    past = await history.of(db, status.job)
    if as_json:
        latest = await history.records(db, status.job, limit)
        findings = await reconciler.reconcile(app.store, latest, mark_failed=False)
        records.show(records.history(app, past, findings))
    else:
        print(texts.summary(status, past, view).fitted().text)
    return 0


def _the_one(found: list[JobStatus], words: list[str] | None) -> JobStatus:
    if not found:
        raise Refusal("There are no jobs yet", "Add an action to the settings.")
    if len(found) > 1 or not words:
        names = first_few([status.name for status in found], 20)
        raise Refusal("history needs one job", f"Name one of: {names}.")
    return found[0]


verbs.command("jobs")(with_app(show_jobs))
verbs.command("dismiss", rich_help_panel=panels.MAINTENANCE)(with_app(dismiss))
verbs.command("forget", rich_help_panel=panels.MAINTENANCE)(with_app(forget))
verbs.command("history")(with_app(show_history))
