"""The terminal's own verbs for upkeep: audit, dismiss, forget and `state save`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from actions.base import clock
from actions.base.refusal import Refusal
from actions.jobs import control, listing
from actions.problems.rules import can_be_dismissed
from actions.runs import backup
from bot import records
from bot.app import App
from bot.commands import completion, panels
from bot.commands.status import Limit
from bot.settings import lenient
from bot.terminal.verb import Json, note_in_audit, with_app
from bot.texts import status as texts
from bot.texts.times import rfc3339
from bot.views import jobs_of, overview_of
from store import audit
from store.jobs import Job
from store.problems import Problem

verbs = typer.Typer()


async def dismiss(
    app: App,
    job: Annotated[list[str], typer.Argument(metavar="JOB", autocompletion=completion.JOB)],
) -> int:
    """Accept a smaller size, a clean-up that you did by hand, or the failure of a run by hand.

    Example: `runvigil dismiss backup db`
    """
    seen, asked = await overview_of(app), " ".join(job)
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
    status, *_ = listing.named(await jobs_of(app), [name])
    await control.forget(app.store, status, clock.now().at)
    await note_in_audit(app, f"forget {status.name}", "forgotten")
    print(f"{status.name} is forgotten. If it comes again, it is a new job.")
    return 0


async def show_audit(app: App, limit: Limit = 100, as_json: Json = False) -> int:
    """List who asked for what, and who was refused."""
    entries = list(reversed(await audit.latest(app.store.read, limit)))
    if as_json:
        records.show({"entries": [asdict(entry) | {"at": rfc3339(entry.at)} for entry in entries]})
    else:
        print(texts.audit(entries, app.local_time()))
    return 0


async def save(app: App, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> int:
    """Write a consistent copy of the database and the run folders, as a gzipped tar archive.

    Keep it private: it holds unmasked transcripts and any fleet credentials.

    Example: `runvigil state save ~/runvigil-state.tar.gz`
    """
    await backup.save(app.store, file.absolute())
    held = "unmasked transcripts and any fleet credentials"
    print(f"Saved to {file}. It holds {held}, so keep it private.")
    return 0


state = typer.Typer(help="Keep a copy of the state folder.")
state.command("save")(with_app(save, load=lenient.load))

verbs.command("audit", rich_help_panel=panels.MAINTENANCE)(with_app(show_audit, load=lenient.load))
verbs.command("dismiss", rich_help_panel=panels.MAINTENANCE)(with_app(dismiss))
verbs.command("forget", rich_help_panel=panels.MAINTENANCE)(with_app(forget))
verbs.add_typer(state, name="state", rich_help_panel=panels.MAINTENANCE)
