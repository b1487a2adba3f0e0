"""/log, and the buttons that send a run's whole transcript, its diff, its answer or its plan."""

import asyncio

from actions.agents import account
from actions.agents.account import DocumentName
from actions.base.refusal import Refusal
from actions.runs import output
from actions.runs.lookup import find_run
from bot.agents import notices
from bot.app import App
from bot.chat.parsing import as_declared
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.delivery.compose import Draft, reader
from bot.delivery.run_reader import read_run
from bot.texts import replies
from bot.texts import runs as run_texts
from bot.texts.message import Message
from store import runs
from store.outbox import Notice
from store.runs import Run

DOCUMENT_LIMIT = 48_000_000


class LastOutput(Notice, kind="log"):
    pass


class WholeTranscript(Notice, kind="transcript"):
    pass


@Command("log", MenuLine(30, "a run's output"), most_words=1, plain_button=True, only_looks=True)
async def _log(app: App, ask: Ask) -> Reply:
    return Reply(LastOutput(), await _meant(app, ask))


@Command("transcript", most_words=1, can_be_typed=False, plain_button=True, only_looks=True)
async def _transcript(app: App, ask: Ask) -> Reply:
    return Reply(WholeTranscript() if ask.subject else LastOutput(), await _meant(app, ask))


async def _meant(app: App, ask: Ask) -> Run:
    """Without an id, the newest run under way, or else the one that ended last."""
    if ask.subject:
        return await app.named_run(as_declared(ask.subject))
    db = app.store.read
    under_way = [run for run in await runs.still_open(db) if not run.waiting_for]
    candidates = under_way[-1:] or await runs.latest_ended(db, 1)
    if not candidates:
        raise Refusal("There are no runs yet", "Start one first: see /help.")
    return candidates[0]


@reader(WholeTranscript, is_upload=True)
async def _word(d: Draft, _: WholeTranscript) -> Message:
    if d.run.share_output == "file":
        content = await asyncio.to_thread(output.whole, d.app.folder(d.run), DOCUMENT_LIMIT)
        if content:
            return replies.transcript(d.run, content)
    return await _last_output(d)


async def _last_output(d: Draft) -> Message:
    output = (await read_run(d.app, d.run)).output
    return run_texts.pruned(d.run) if d.run.is_pruned else replies.log(d.run, output)


reader(LastOutput)(lambda d, n: _last_output(d))


class DocumentAsked(Notice, kind="document"):
    name: DocumentName


@Command("document", most_words=2, can_be_typed=False, plain_button=True, only_looks=True)
async def _document(app: App, ask: Ask) -> Reply:
    for name in account.NAMES:
        if ask.words[2:] == [name]:
            return Reply(DocumentAsked(name), await find_run(app.store.read, ask.words[1]))
    raise Refusal("That button is not one of mine", "Type the command: see /help.")


@reader(DocumentAsked, is_upload=True)
async def _word_document(d: Draft, asked: DocumentAsked) -> Message:
    return await notices.document(d.app, d.run, asked.name)
