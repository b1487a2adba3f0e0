"""log, and the button that sends a run's whole transcript."""

import asyncio
from dataclasses import dataclass, field
from typing import Annotated

import typer

from actions.base.refusal import Refusal
from actions.runs import output
from bot.app import App
from bot.commands.contract import Command, MenuLine, Request, Verb
from bot.commands.results import Live, Result
from bot.commands.starting import RUN_ID
from bot.delivery.run_reader import read_run
from bot.settings import lenient
from bot.texts import replies
from bot.texts import runs as run_texts
from bot.texts.message import Message
from store import runs
from store.runs import Run

DOCUMENT_LIMIT = 48_000_000


@dataclass
class Transcript(Live):
    """A chat gets what the run shares. The terminal prints all of it, and may `follow` it."""

    run: Run = field()
    follow: bool = False

    async def message(self, app: App) -> Message:
        run = app.as_shared_now(self.run)
        is_sent_whole = self.is_upload and run.share_output == "file"
        if is_sent_whole and (
            content := await asyncio.to_thread(output.whole, app.folder(run), DOCUMENT_LIMIT)
        ):
            return replies.transcript(run, content)
        if run.is_pruned:
            return run_texts.pruned(run)
        return replies.log(run, (await read_run(app, run)).output)


@Command(
    "log",
    [RUN_ID],
    MenuLine(30, "a run's output"),
    Verb(has_json=False, load=lenient.load),
    only_looks=True,
    plain_button=True,
)
async def log(
    app: App,
    request: Request,
    *,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the run ends.")] = False,
) -> Result:
    """Print a run's transcript, unmasked.

    Example: `runvigil log backup-41 --follow`
    """
    run = await _meant(app, request)
    if request.chat is None and not app.folder(run).transcript.is_file():
        fate = run_texts.PRUNED if run.is_pruned else "is gone"
        raise Refusal(f"The transcript of {run.run_id} {fate}", "Its record is still in status.")
    return Transcript(run, follow, label="log")


@Command("transcript", only_looks=True, can_be_typed=False, plain_button=True)
async def transcript(app: App, request: Request) -> Result:
    run, is_named = await _meant(app, request), request.subject is not None
    return Transcript(run, label="transcript" if is_named else "log", is_upload=is_named)


async def _meant(app: App, request: Request) -> Run:
    """Without an id, the newest run under way, or else the one that ended last."""
    if request.subject is not None:
        return await app.named_run(request.subject)
    db = app.store.read
    under_way = [run for run in await runs.still_open(db) if not run.waiting_for]
    candidates = under_way[-1:] or await runs.latest_ended(db, 1)
    if not candidates:
        raise Refusal("There are no runs yet", "Start one first: see /help.")
    return candidates[0]
