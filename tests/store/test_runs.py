import asyncio
from dataclasses import replace
from sqlite3 import IntegrityError

import pytest

from actions.runs.notices import Card
from store import outbox, runs
from store.cause import Cause
from store.database import open_store
from store.outbox import StoredNotice
from store.runs import Ending, Heartbeat
from tests.rig.records import a_run

SIGNS = Heartbeat(pid=7, started_at=1001, heartbeat_at=1002, output_at=None, deadline_at=1901)


async def add(store, *records):
    async with store.write() as tx:
        for run in records:
            await runs.add(tx, run)


async def history(store):
    return [event.kind for event in await runs.events(store.read, 1)]


async def test_a_record_comes_back_as_it_went_in(store):
    run = a_run(
        choices=["1", "'; DROP TABLE runs; --"], imported={"n": 1}, has_orphans=True, role="7"
    )
    await add(store, run)
    assert await runs.by_id(store.read, "JOB-1") == run


async def test_a_start_is_noted_once_however_many_heartbeats_follow(store):
    await add(store, a_run())
    async with store.write() as tx:
        await runs.take_heartbeat(tx, a_run(), SIGNS)
        await runs.take_heartbeat(tx, a_run(), replace(SIGNS, heartbeat_at=1012))
    assert await history(store) == ["triggered", "started"]
    assert (await runs.by_number(store.read, 1)).heartbeat_at == 1012


@pytest.mark.parametrize("state", ["completed", "failed", "cancelled"])
async def test_nothing_changes_a_run_that_has_ended(store, state):
    await add(store, a_run())
    async with store.write() as tx:
        assert await runs.end(tx, 1, Ending(state, "exit", 1005))
        ended = await runs.by_number(tx, 1)
        assert not await runs.end(tx, 1, Ending("failed", "lost", 1006))
        assert not await runs.take_heartbeat(tx, a_run(), SIGNS)
        assert not await runs.swap_warnings(tx, ended, ["quiet:1 idle"])
        with pytest.raises(IntegrityError, match="a final state never changes"):
            await tx.change("UPDATE runs SET state = 'started'")
    assert await runs.by_number(store.read, 1) == ended
    assert await history(store) == ["triggered", state]


async def test_of_many_connections_that_end_a_run_one_wins(store):
    async def end(reason):
        async with open_store(store.folder) as own, own.write() as tx:
            return await runs.end(tx, 1, Ending("failed", Cause.EXIT, 1005, reason))

    await add(store, a_run())
    won = await asyncio.gather(*(end(str(racer)) for racer in range(8)))
    assert sum(won) == 1
    assert (await runs.by_number(store.read, 1)).failure_reason == str(won.index(True))


@pytest.mark.parametrize("same", ["run_id", "request", "exclusive_key"])
async def test_the_database_itself_refuses_a_twin(store, same):
    await add(store, a_run(1, **{same: "taken"}))
    with pytest.raises(IntegrityError, match=same):
        await add(store, a_run(2, **{same: "taken"}))


async def test_an_exclusive_key_is_held_until_the_orphans_are_stopped(store):
    await add(store, a_run(1, exclusive_key="job"))
    async with store.write() as tx:
        await runs.end(tx, 1, Ending("failed", "lost", 1005, has_orphans=True))
    with pytest.raises(IntegrityError):
        await add(store, a_run(2, exclusive_key="job"))
    async with store.write() as tx:
        await runs.clear_orphans(tx, 1)
    await add(store, a_run(2, exclusive_key="job"))
    assert (await runs.holding(store.read, "job")).number == 2


async def test_a_number_is_not_given_again_after_its_run_is_pruned(store):
    await add(store, a_run(41))
    async with store.write() as tx:
        await tx.change("DELETE FROM runs")
    assert await runs.last_number(store.read) == 41


async def test_there_is_one_notice_for_a_subject_kind_and_episode(store):
    notice = StoredNotice("run:1", "question", 1000, episode="1")
    async with store.write() as tx:
        posted = [await outbox.post(tx, n) for n in (notice, notice, replace(notice, episode="2"))]
    assert [notice_id is not None for notice_id in posted] == [True, False, True]


async def test_a_revision_made_during_a_send_stays_pending(store):
    async with store.write() as tx:
        await outbox.post(tx, StoredNotice("run:1", "card", 1000))
        [being_sent] = await outbox.pending(tx)
        await outbox.revise(tx, "run:1", Card)
        await outbox.mark_sent(tx, being_sent, 111, 5)
    assert [(n.revision, n.message_id) for n in await outbox.pending(store.read)] == [(2, 5)]
