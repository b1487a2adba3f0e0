"""Words the notices of a cycle, whether our driver runs it or the bridge reports it."""

from actions.agents.backlog.attempts import TaskFailed
from actions.agents.cycle import board
from actions.problems.news import News
from bot.agents import cycle_texts, wait_texts
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.delivery.run_reader import read_run
from bot.texts import runs as run_texts
from bot.texts.message import Message
from store import runs
from store.report import Question


@reader(board.Batch)
def _batch(d: Draft, batch: board.Batch) -> Composed:
    wait = d.notice.created_at + board.BATCH_OVER - d.time.now
    is_gathering = not batch.is_closed and 0 < wait <= board.BATCH_OVER
    return NotYet(wait) if is_gathering else cycle_texts.batch(batch)


@reader(board.PartFailed)
async def _part_failed(d: Draft, failed: board.PartFailed) -> Composed:
    child = await runs.by_number(d.app.store.read, failed.child or 0)
    if child is None:
        return cycle_texts.part_failed(failed, None, failed.tail or [])
    return cycle_texts.part_failed(failed, d.app.as_shared_now(child), d.app.shared_tail(child))


@reader(TaskFailed)
async def _task_failed(d: Draft, _: TaskFailed) -> Composed:
    view = await read_run(d.app, d.run)
    return view.with_steps(view.with_offers(run_texts.alert(d.run, d.time, view.output)))


@reader(board.PhaseEntered)
def _phase(d: Draft, entered: board.PhaseEntered) -> Composed:
    return cycle_texts.phase(entered, has_a_result=d.about is not None)


async def _at_a_limit(d: Draft, news: News) -> Message | None:
    met = d.run.report.limit
    return wait_texts.limit(d.run, met, d.time) if met else None


async def _gap_question(d: Draft, asked: Question) -> Message:
    return cycle_texts.gap_question(d.run, asked, d.time)


async def _agent_question(d: Draft, asked: Question) -> Message:
    parent = await runs.by_number(d.app.store.read, d.run.parent or 0)
    return wait_texts.question(d.run, asked, parent, d.time)


ALERTS = {"limit": _at_a_limit}
QUESTIONS = {"gap": _gap_question, "agent": _agent_question}
