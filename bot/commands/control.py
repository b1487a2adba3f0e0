"""The commands that control a run: cancel, extend, answer, and discard for its branches."""

from dataclasses import dataclass, replace

from actions.base.owner_paths import with_timeout
from actions.keeper import files
from actions.results import cleaning
from actions.runs import launcher, lookup, questions, waiting
from actions.runs.notices import Card
from bot.app import App
from bot.commands import panels
from bot.commands.contract import Argument, Command, MenuLine, Request, Verb
from bot.commands.results import CONFIRM_WITHIN, Answer, Question, Result, RunResult, remark
from bot.commands.rights import controlled_run
from bot.commands.starting import RUN_ID
from bot.commands.status import Status
from bot.settings import last_good, lenient
from bot.settings.model import Settings
from bot.texts import replies, results
from bot.texts.message import line, message
from bot.views import sections_of
from store import runs


def _ask_its_keeper(settings: Settings, words: list[str]) -> str | None:
    """The run to be stopped may be the very one that has left the database no room."""
    if (kept := lookup.living_run(settings.state_dir, words[1])) is None:
        return None
    run_id, folder = kept
    launcher.ask(folder, files.CANCEL)
    return f"{run_id} was asked to stop, but its end cannot be shown."


@Command(
    "cancel",
    [RUN_ID],
    MenuLine(40, "stop a run"),
    Verb(load=lenient.load, without_a_store=_ask_its_keeper),
    open_to_a_hub=True,
    plain_button=True,
)
async def cancel(app: App, request: Request) -> Result:
    """Stop a run and all that it started, and return when it has ended.

    Example: `runvigil cancel backup-41`
    """
    if request.subject is None:
        return await _which_to_cancel(app, request)
    run = await controlled_run(app, request)
    if run.is_open:
        await app.runner.cancel(run, request.who)
    return RunResult(run, "stopped", Card(while_open="stopping") if run.is_open else Card("ended"))


async def _which_to_cancel(app: App, request: Request) -> Result:
    if open_runs := await runs.still_open(app.store.read):
        return Question(replies.which_run(open_runs, "cancel", request.skip), label="which_run")
    if any(section.runs for section in await sections_of(app)):  # Status has a button for each.
        return Status(words=["status"], label="status")
    return remark("no runs")


@Command("extend", can_be_typed=False, open_to_a_hub=True)
async def extend(app: App, request: Request) -> Result:
    run = await controlled_run(app, request)
    if run.is_open:
        await app.runner.extend(run, request.who, request.key)
    return RunResult(run, card=Card(while_open="extending") if run.is_open else Card("ended"))


@dataclass
class Answered(Answer):
    told: str = ""

    async def text(self, app: App, shared: bool) -> str:
        return self.told


@Command(
    "answer",
    [RUN_ID, Argument("ANSWER", required=True)],
    verb=Verb(panels.AGENTS, has_json=False, load=last_good.as_written),
    can_be_typed=False,
    open_to_a_hub=True,
)
async def answer(app: App, request: Request) -> Result:
    """Answer the question that a run is waiting on. An agent's options go by number.

    Example: `runvigil answer handoff-7 yes`
    """
    run, word = await controlled_run(app, request), request.words[-1]
    # A button names its question. A terminal means the one that is open.
    if (question := request.words[2] if request.words[3:] else None) is None:
        run = await questions.asker(app.store.read, await waiting.look(app.runner, run))
        run = await waiting.look(app.runner, run)
    catalogue = app.settings.catalogue
    await with_timeout(questions.answer, app.folder(run), run, word, catalogue, question)
    # The question has rung, and whoever answered it is looking.
    said, audited = replace(replies.note("answered"), silent=True), f"answer {run.run_id} {word}"
    told = f"{run.run_id} has its answer: {word}"
    return Answered(said, told=told, audited=(audited, "answered"), leaves_buttons=True)


@Command("discard", can_be_typed=False, open_to_a_hub=True)
async def discard(app: App, request: Request) -> Result:
    """Remove a run's branches and worktrees, and unmerged work only once that is confirmed."""
    run = await controlled_run(app, request)
    found = await cleaning.survey(app.store, await cleaning.branches_of(app.store.read, run))
    things = results.things(found)
    if found.would_lose_work and request.approves != found.digest:
        loss = results.loss(found)
        asked = results.discard_question(run, things, loss, found.digest, CONFIRM_WITHIN)
        return Question(asked, run=run, label="discard_asked")
    await cleaning.remove(app.store, found)
    return Answer(results.discarded(run, things), run=run, label="discarded")


@Command("keep", can_be_typed=False, open_to_a_hub=True)
async def keep(app: App, request: Request) -> Result:
    return Answer(message(line("Nothing was removed.")), label="kept")
