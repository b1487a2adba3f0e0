"""The verb history."""

from pathlib import Path
from typing import Annotated

import typer

from actions.base.listing import first_few
from actions.base.refusal import Refusal
from actions.jobs import history
from actions.jobs.listing import JobStatus
from actions.runs import reconciler
from bot import records
from bot.app import App
from bot.charts.chart import as_png, chart_of
from bot.cli import completion
from bot.cli.elsewhere import on_a_machine
from bot.cli.status import Limit
from bot.cli.verb import Json, with_app
from bot.texts import history as texts

verbs = typer.Typer()

_LISTED = 100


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


verbs.command("history")(with_app(show_history))
