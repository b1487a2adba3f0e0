"""Verbs about jobs: jobs, dismiss and forget."""

from typing import Annotated

import typer

from actions.base import clock
from actions.base.refusal import Refusal
from actions.jobs import control, listing
from bot import records
from bot.app import App
from bot.cli import completion, panels
from bot.cli.verb import Json, note_in_audit, with_app
from bot.texts import jobs
from bot.texts.message import message

verbs = typer.Typer()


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
    if not (wrong := [each for each in listing.named(await app.jobs(), job) if each.problems]):
        raise Refusal("That job has no problem", "Look at status.", " ".join(job))
    for status in wrong:
        await control.dismiss(app.store, status.problems, status.job, clock.now().at)
        await note_in_audit(app, f"dismiss {status.name}", "dismissed")
        print(f"Dismissed: {status.name}")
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


verbs.command("jobs")(with_app(show_jobs))
verbs.command("dismiss", rich_help_panel=panels.MAINTENANCE)(with_app(dismiss))
verbs.command("forget", rich_help_panel=panels.MAINTENANCE)(with_app(forget))
