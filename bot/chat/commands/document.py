"""The Diff, Answer and Plan buttons."""

import asyncio

from actions.base.refusal import Refusal
from actions.results import documents
from actions.results.documents import DocumentName
from actions.runs.lookup import find_run
from bot.app import App
from bot.chat.registry import Command
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import results
from bot.texts.message import Message
from store.outbox import Notice


class DocumentAsked(Notice, kind="document"):
    name: DocumentName


@Command("document", most_words=2, can_be_typed=False, plain_button=True, only_looks=True)
async def _document(app: App, ask: Ask) -> Reply:
    for name in documents.NAMES:
        if ask.words[2:] == [name]:
            return Reply(DocumentAsked(name), await find_run(app.store.read, ask.words[1]))
    raise Refusal("That button is not one of mine", "Type the command: see /help.")


@wording(DocumentAsked, is_upload=True)
async def _word(d: Draft, asked: DocumentAsked) -> Message:
    def read() -> bytes:
        return documents.content(asked.name, d.app.folder(d.run), d.said("file"))

    if d.run.share_output == "file" and (content := await asyncio.to_thread(read)):
        return results.document(d.run, asked.name, content)
    return results.not_sent(d.run, asked.name)
