import asyncio
import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from store import database, runs, schema, wakeup
from store.database import open_store
from store.errors import StoreBusy, StoreError
from store.files import DATABASE
from tests.rig.records import a_run


def connect(folder):
    return closing(sqlite3.connect(folder / DATABASE, isolation_level=None))


async def add_one(folder):
    async with open_store(folder) as store, store.write() as tx:
        await runs.add(tx, a_run(await runs.last_number(tx) + 1))


async def add_and_fail(tx, number):
    await runs.add(tx, a_run(number))
    raise ValueError("half way")


async def test_commits_are_durable_and_the_folder_is_private(store):
    async with store.write() as tx:
        pragmas = [await tx.value(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")]
    assert pragmas == ["wal", 2]
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("attempt", range(5))
def test_many_may_be_the_first_to_open_it(tmp_path, attempt):
    together = Barrier(12)

    def first_opener(_):
        together.wait()
        asyncio.run(add_one(tmp_path / "state"))

    with ThreadPoolExecutor(together.parties) as pool:
        list(pool.map(first_opener, range(together.parties)))
    with connect(tmp_path / "state") as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (together.parties,)


@pytest.mark.parametrize("journal", ["wal", "delete"])
async def test_a_newer_database_is_refused_untouched(tmp_path, journal):
    await add_one(tmp_path)
    with connect(tmp_path) as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA user_version = 999")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(StoreError, match=r"newer runvigil.*Upgrade"):
        await add_one(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


async def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / DATABASE).write_text("not a database\n" * 100)
    with pytest.raises(StoreError, match="damaged"):
        await add_one(tmp_path)
    assert (tmp_path / DATABASE).read_text() == "not a database\n" * 100


async def test_a_migration_is_applied_whole_or_not_at_all(tmp_path, monkeypatch):
    await add_one(tmp_path)
    later = tmp_path / "later.sql"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
    later.write_text("ALTER TABLE runs ADD colour TEXT; not SQL")
    with pytest.raises(sqlite3.OperationalError):
        await add_one(tmp_path)
    later.write_text("ALTER TABLE runs ADD colour TEXT")
    await add_one(tmp_path)
    async with open_store(tmp_path) as store:
        assert await runs.live(store.read) == [a_run(1), a_run(2)]


async def test_a_transaction_that_raises_leaves_nothing(store):
    with pytest.raises(ValueError, match="half way"):
        async with store.write() as tx:
            await add_and_fail(tx, 1)
    assert await runs.live(store.read) == await runs.events(store.read, 1) == []


async def test_a_savepoint_undoes_only_its_own_part(store):
    async with store.write() as tx:
        await runs.add(tx, a_run(1))
        with pytest.raises(ValueError, match="half way"):
            async with tx.savepoint():
                await add_and_fail(tx, 2)
        await runs.add(tx, a_run(3))
    assert [run.number for run in await runs.live(store.read)] == [1, 3]


async def test_an_open_transaction_is_unseen_and_cancelling_it_frees_the_lock(store):
    async def stall():
        async with store.write() as tx:
            await runs.add(tx, a_run())
            written.set()
            await asyncio.Future()

    written = asyncio.Event()
    writer = asyncio.create_task(stall())
    await written.wait()
    assert await runs.live(store.read) == []
    writer.cancel()
    await add_one(store.folder)
    assert await runs.live(store.read) == [a_run(1)]


async def test_a_locked_database_can_be_read_and_says_that_it_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT", 0.01)
    await add_one(tmp_path)
    with connect(tmp_path) as other:
        other.execute("BEGIN IMMEDIATE")
        async with open_store(tmp_path) as store:
            assert len(await runs.live(store.read)) == 1
        with pytest.raises(StoreBusy, match="Try again"):
            await add_one(tmp_path)


async def test_a_commit_rings_the_bell_even_one_restored_as_a_plain_file(store):
    path = store.folder / wakeup.SERVICE_WAKEUP
    path.touch()
    ear = wakeup.listen(str(path))
    await add_one(store.folder)
    assert path.is_fifo()
    assert wakeup.hints(ear) == {"*"}
    os.close(ear)
