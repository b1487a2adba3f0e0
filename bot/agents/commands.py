"""The buttons that send the diff, the answer or the plan of an agent's run."""

from dataclasses import dataclass, field

from actions.agents import account
from actions.agents.account import DocumentName
from actions.base.refusal import Refusal
from actions.runs.lookup import find_run
from bot.agents import notices
from bot.app import App
from bot.commands.contract import Command, Request
from bot.commands.results import Live, Result
from bot.texts.message import Message
from store.runs import Run


@dataclass
class RunDocument(Live):
    run: Run = field()
    name: DocumentName

    async def message(self, app: App) -> Message:
        return await notices.document(app, self.run, self.name)


@Command("document", only_looks=True, can_be_typed=False, plain_button=True)
async def document(app: App, request: Request) -> Result:
    for name in account.NAMES:
        if request.words[2:] == [name]:
            run = await find_run(app.store.read, request.words[1])
            return RunDocument(run, name, label="document", is_upload=True)
    raise Refusal("That button is not one of mine", "Type the command: see /help.")
