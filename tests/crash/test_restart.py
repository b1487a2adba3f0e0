"""The real service, killed at the moments that matter and started again."""

import asyncio
import os
import signal
import sqlite3
from contextlib import closing

from actions.catalogue.launch import Request
from actions.runs import launcher
from bot.service.wiring import open_service
from bot.settings import loading
from store.database import open_store
from store.errors import StoreBusy
from tests.rig.machine import is_running, until, wait_for


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


def test_a_run_that_exits_3_while_the_bot_is_dead_raises_one_alert(machine, api):
    machine.action("job", f"{until('go')}; exit 3")
    service = machine.serve()
    machine.ask("/run job", "job-1")
    wait_for(machine.workers)
    machine.drain()
    service.kill()
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    seen = len(api.messages)
    machine.serve()
    api.wait_message("job-1 failed: exit 3", after=seen)
    machine.drain()
    assert len(api.messages) == seen + 1
    assert machine.rows("SELECT state, exit_code FROM runs") == [("failed", 3)]


def test_an_update_that_was_never_confirmed_starts_one_run(machine, api):
    for name in ("marked", "unmarked"):
        machine.action(name, f"echo {name} >> ran", "overlap = true")
    updates = api.say("/run marked"), api.say("/run unmarked")
    service = machine.serve()
    wait_for(lambda: len(lines(machine.home / "ran")) == 2)
    machine.drain()
    service.kill()
    service.wait()
    # As if it had died before confirming either, and before writing down the second as handled.
    machine.rows("DELETE FROM handled_updates WHERE update_id = ?", updates[1])
    for update in reversed(updates):
        api.redeliver(update)
    machine.serve()
    machine.drain()
    assert machine.run_ids() == ["marked-1", "unmarked-2"]
    assert sorted(lines(machine.home / "ran")) == ["marked", "unmarked"]


async def test_a_starting_service_launches_what_was_committed_and_forgotten(machine, api, app):
    for name in ("forgotten", "taken", "old"):
        machine.action(name, f"echo {name} >> ran; {until('go')}")
    catalogue = loading.load(machine.file).catalogue
    await app.runner.trigger(catalogue.launch("forgotten"), Request("chat"))
    taken = (await app.runner.start(catalogue.launch("taken"), Request("chat"))).run
    await app.runner.trigger(catalogue.launch("old"), Request("chat"))
    machine.rows("UPDATE runs SET triggered_tick = triggered_tick - 61 WHERE action = 'old'")
    machine.serve()
    api.wait_message("old-3 failed: never started")
    wait_for(lambda: len(lines(machine.home / "ran")) == 2)

    heartbeat = launcher.observe(app.folder(taken)).heartbeat
    os.kill(heartbeat.keeper, signal.SIGKILL)
    api.wait_message("taken-2 failed: its keeper is gone")
    wait_for(lambda: not is_running(heartbeat.worker.pid))
    machine.touch("go")
    assert machine.ended("forgotten-1")["state"] == "completed"
    assert sorted(lines(machine.home / "ran")) == ["forgotten", "taken"]
    assert machine.json("failure-test")["command_status"] == "passed"


async def test_a_database_that_stays_locked_is_told_of_once(machine, api, app, monkeypatch):
    monkeypatch.setattr("store.database.LOCK_TIMEOUT", 0.01)
    stop = asyncio.Event()
    async with open_service(app.settings) as service:
        with closing(sqlite3.connect(machine.state / "runvigil.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            serving = asyncio.create_task(service.run(stop))
            api.say("/status no-such-run")
            await asyncio.to_thread(api.wait_message, "database is locked")
        await asyncio.to_thread(api.wait_message, "no-such-run")
        stop.set()
        await serving
    assert len(api.matching("database is locked")) == 1


async def test_writers_in_line_for_a_locked_database_share_one_timeout(tmp_path, monkeypatch):
    async def write():
        async with store.write():
            pass

    monkeypatch.setattr("store.database.LOCK_TIMEOUT", 0.05)
    async with open_store(tmp_path) as store:
        with closing(sqlite3.connect(tmp_path / "runvigil.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            errors = await asyncio.gather(*(write() for _ in range(5)), return_exceptions=True)
        assert [type(error) for error in errors] == [StoreBusy] * 5
        assert sum(isinstance(error.__cause__, sqlite3.Error) for error in errors) == 1
        await write()
