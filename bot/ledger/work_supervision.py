"""Adds to `work` the verbs that supervise: supervise, look and promise."""

import sys
from typing import Annotated, get_args

import typer

from actions.base.durations import MINUTE
from actions.ledger import asks, commands, dispatcher, rounds
from actions.ledger.change import find
from actions.ledger.talk import Pledge
from actions.runs import service_lock
from bot import records
from bot.app import App
from bot.ledger import nudges
from bot.ledger.settings import WorkSettings
from bot.ledger.work import EntryId, required, show, text_option, verbs
from bot.terminal import panels
from bot.terminal.verb import Json, duration_option, with_app
from bot.texts import status
from store import ledger
from store.ledger import Mode, ProgressKind

EVERY = 10 * MINUTE


async def supervise(
    app: App,
    entry_id: Annotated[str | None, typer.Argument(metavar="ID", help="The ledger entry.")] = None,
    more_progress: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="KIND")] = None,
    mode: Annotated[str | None, text_option("When to check.", "every|eta|hybrid")] = None,
    progress: Annotated[
        list[str] | None, text_option(f"What counts: {', '.join(get_args(ProgressKind))}.", "KIND…")
    ] = None,
    escalate_after: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Stagnant checks to bear.")
    ] = None,
    every: Annotated[float | None, duration_option("Between checks: 10m by default.")] = None,
    nudge: Annotated[str | None, text_option("The action that gets nudges.", "ACTION")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the supervision.")] = False,
    as_json: Json = False,
) -> int:
    """Have the service check an entry for progress, nudge its agent, and tell you if that fails.

    Example: `runvigil work supervise docs --mode hybrid --progress file --escalate-after 3`
    """
    if stop:
        [target] = required({"the target (ID)": entry_id})
        return await show(app, await commands.stop_supervising(app.ledger, target), as_json)
    words = " ".join([*progress, *(more_progress or ())] if progress else ()).replace(",", " ")
    target, when, _, threshold = required(
        {
            "the target (ID)": entry_id,
            "the mode (--mode)": mode,
            "what counts as progress (--progress)": words,
            "the threshold (--escalate-after)": escalate_after,
        }
    )
    kinds = [
        asks.one_of(word, get_args(ProgressKind), "kind of progress") for word in words.split()
    ]
    when = asks.one_of(when, get_args(Mode), "mode")
    entry = await commands.supervise(
        app.ledger, target, when, kinds, threshold, every or EVERY, nudge
    )
    if not service_lock.is_served(app.store.folder):
        print(status.WORK_UNSERVED.text, file=sys.stderr)
    return await show(app, entry, as_json)


async def look(app: App, entry_id: EntryId, as_json: Json = False) -> int:
    """Make one check now. It counts, and nudges, like one of the service's."""
    found = await rounds.look(app.ledger, entry_id)
    entry, settings = await find(app.store.read, entry_id), app.settings
    own = [
        dispatch
        for dispatch in await ledger.dispatches(app.store.read)
        if dispatch.entry == entry.number
    ]
    await dispatcher.run(app.ledger, app.word_dispatch, own)
    line = nudges.nudge(
        entry.id, found.at, found.code, found.finding, settings.of(WorkSettings).work, settings.zone
    )
    if as_json:
        records.show({"code": found.code, "line": line, "evidence": found.evidence})
    else:
        print(line, *found.evidence, sep="\n")
    return 0


async def promise(
    app: App,
    entry_id: EntryId,
    goal: Annotated[str | None, text_option("The next step.")] = None,
    deliverable: Annotated[str | None, text_option("What will show that it is done.")] = None,
    eta: Annotated[float | None, duration_option("10m by default, and 20m at most.")] = None,
    reason: Annotated[str | None, text_option("Why it takes longer than the default.")] = None,
    as_json: Json = False,
) -> int:
    """Promise a deliverable. There are no nudges until it is due."""
    goal, deliverable = required({"--goal": goal, "--deliverable": deliverable})
    entry = await commands.promise(app.ledger, entry_id, Pledge(goal, deliverable, eta, reason))
    return await show(app, entry, as_json)


for _verb in (supervise, look, promise):
    verbs.command(_verb.__name__, rich_help_panel=panels.SUPERVISION)(with_app(_verb))
