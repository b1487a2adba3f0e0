"""The notices, alerts and questions of agents' runs, and what agents add to a run's messages."""

import asyncio
from dataclasses import replace

from actions.agents import account
from actions.agents.account import DocumentName
from actions.agents.backlog.attempts import TaskFailed
from actions.agents.cycle import board
from actions.problems.news import News
from bot.agents import texts
from bot.app import App
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.delivery.run_reader import read_run
from bot.texts import runs as run_texts
from bot.texts.message import Message
from bot.texts.run_view import RunView
from store import runs, steps
from store.cause import CHANGED_NOTHING
from store.report import Question
from store.runs import Run, Sharing


@reader(board.Batch)
async def _batch(d: Draft, batch: board.Batch) -> Composed:
    wait = d.notice.created_at + board.BATCH_OVER - d.time.now
    is_gathering = not batch.is_closed and 0 < wait <= board.BATCH_OVER
    if is_gathering:
        return NotYet(wait)
    parts = await steps.with_children(d.app.store.read, d.about.number) if d.about else []
    return texts.batch(batch, d.about, parts)


@reader(board.PartFailed)
async def _part_failed(d: Draft, failed: board.PartFailed) -> Composed:
    child = await runs.by_number(d.app.store.read, failed.child or 0)
    if child is None:
        return texts.part_failed(failed, None, failed.tail or [])
    return texts.part_failed(failed, d.app.as_shared_now(child), d.app.shared_tail(child))


@reader(TaskFailed)
async def _task_failed(d: Draft, _: TaskFailed) -> Composed:
    view = await read_run(d.app, d.run)
    return view.with_steps(view.with_offers(run_texts.alert(d.run, d.time, view.output)))


@reader(board.PhaseEntered)
def _phase(d: Draft, entered: board.PhaseEntered) -> Composed:
    return texts.phase(entered, has_a_result=d.about is not None)


async def _at_a_limit(d: Draft, news: News) -> Message | None:
    met = d.run.report.limit
    return texts.limit(d.run, met, d.time) if met else None


async def _gap_question(d: Draft, asked: Question) -> Message:
    return texts.gap_question(d.run, asked, d.time)


async def _agent_question(d: Draft, asked: Question) -> Message:
    parent = await runs.by_number(d.app.store.read, d.run.parent or 0)
    return texts.question(d.run, asked, parent, d.time)


ALERTS = {"limit": _at_a_limit}
QUESTIONS = {"gap": _gap_question, "agent": _agent_question}


async def add_to_run(app: App, view: RunView) -> RunView:
    """Add a backlog's digest, or what the run's agents have said and the buttons that send it."""
    run, said = view.run, await _answers(app, view, "tail", "file")
    if run.own_reason == CHANGED_NOTHING:
        view = replace(view, output=account.last_words(said))
    if run.report.is_a_batch:
        tasks = [(step, task and app.as_shared_now(task)) for step, task in view.steps]
        return replace(view, steps=tasks, layout=texts.digest)
    if run.share_output == "file" and not (run.is_open or run.is_pruned or run.imported):
        names = account.documents_of(app.folder(run), await _answers(app, view, "file"))
        view = replace(view, documents=[texts.document_button(run, each) for each in names])
    return replace(view, remarks=texts.remarks(said))


async def document(app: App, run: Run, name: DocumentName) -> Message:
    """The message that carries a run's diff, answer or plan, or says why it cannot."""
    view = await read_run(app, run)
    if (run := view.run).share_output == "file":
        said = await _answers(app, view, "file")
        if content := await asyncio.to_thread(account.document, name, app.folder(run), said):
            return texts.document(run, name, content)
    return texts.not_sent(run, name)


async def _answers(app: App, view: RunView, *sharing: Sharing) -> list[account.RunAnswer]:
    """The answers of the run and of those below it, as far as they share their output so."""
    run = view.run
    if run.share_output not in sharing:
        return []
    below = [] if run.is_open else await account.speakers(app.store.read, run, view.steps)
    speakers = [(run.action, run), *below]
    allowed = [s for s in speakers if app.as_shared_now(s[1]).share_output in sharing]
    return account.answers_of(app.store.folder, allowed)
