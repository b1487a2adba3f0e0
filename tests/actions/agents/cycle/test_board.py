import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.agents.cycle.board import (
    BATCH_OVER,
    Batch,
    Board,
    Diagnosed,
    GapsFound,
    PartFailed,
    Worker,
)
from actions.agents.report import OpenGap
from bot.agents import texts
from bot.delivery.compose import NotYet, compose
from bot.texts.message import units
from store import outbox
from store.report import Report
from store.steps import Step
from tests.rig.cautions import UNDONE
from tests.rig.records import a_run


@pytest.fixture
def board():
    """Three workers, two at a time, that began a minute ago."""
    then = time.time() - 60
    board = Board(title="job-1", subject="board", began_at=then, phase_since=then)
    board.expected, board.side_by_side = 3, 2
    for number in (1, 2, 3):
        board.start(f"part {number}", "a-model", then)
    return board


async def worded(app):
    return [await compose(app, each, None, True) for each in await outbox.pending(app.store.read)]


async def test_successes_are_batched_over_30_seconds(app, board):
    async with app.store.write() as tx:
        await board.succeed(tx, "part 1", board.began_at + 20)
        await board.succeed(tx, "part 2", board.began_at + 40)
        await board.succeed(tx, "part 3", board.began_at + 20 + BATCH_OVER)
    first, second = await worded(app)
    assert first.text == (
        "📊 job-1: 2/3 done (67%) · about 30 s left\n"
        "✅ part 1 · a-model · 20 s\n"
        "✅ part 2 · a-model · 40 s"
    )
    assert isinstance(second, NotYet)


async def test_a_failure_passes_a_waiting_batch_and_a_new_phase_closes_it(app, board):
    async with app.store.write() as tx:
        await board.succeed(tx, "part 1", time.time())
        await board.fail(tx, "part 2", time.time(), reason="/run deploy", tail=[])
    failure, batch = await worded(app)
    assert "part 2 failed: /run deploy" in failure.text
    assert "still running: part 3" in failure.text
    assert isinstance(batch, NotYet)
    async with app.store.write() as tx:
        await board.enter(tx, "REVIEWING", time.time())
    _, batch, phase = await worded(app)
    assert "1/3 done" in batch.text
    assert "reviewing" in phase.text


@given(st.text(min_size=1).map(lambda text: text * 40), st.integers(1, 40))
def test_no_progress_message_is_too_long_or_loses_its_title(text, count):
    title, worker = "t" * 64, Worker(name=text, about=text, model=text, started_at=0, seconds=1)
    for message in (
        texts.batch(Batch(title, 1, count, [worker] * count, 9, is_closed=True)),
        texts.gap(GapsFound(title, [OpenGap(1, "security", text, text)] * count, loop=1)),
        texts.diagnosis(Diagnosed(title, "part 1", text, "runs/1/answer.md")),
        texts.part_failed(PartFailed(title, worker, [text] * count, text), None, [text] * 5),
    ):
        assert units(message.fitted().text) < 500
        assert "t" * 64 in message.fitted().text


async def test_a_worker_that_starts_again_stays_in_its_batch(app, board):
    async with app.store.write() as tx:
        await board.succeed(tx, "part 1", board.began_at + 5)
        board.start("part 1", None, time.time())
        await board.flush(tx)
    [batch] = await worded(app)
    assert "part 1 · a-model · 5 s" in batch.text


def test_a_part_with_a_caution_is_not_green_in_its_batch():
    workers = [Worker(name=f"part {n}", started_at=0, seconds=9) for n in (1, 2)]
    parts = [(Step(1, 1, "part 1"), a_run(2, state="completed", report=Report(cautions=[UNDONE])))]
    said = texts.batch(Batch("job-1", 2, 2, workers, 0, True), a_run(), parts)
    assert said.text.splitlines()[1:] == ["⚠️ part 1 · 9 s (not-done)", "✅ part 2 · 9 s"]
