"""Stands in for time, threads and the disk, so that a scenario is quick and always the same."""

import asyncio
import gc
import os
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from math import ceil
from pathlib import Path
from unittest.mock import patch

from actions.base import clock, owner_paths
from actions.fleet import membership
from actions.jobs import survey
from actions.runs import orphans, restores
from bot.delivery import delivery
from bot.service import judging
from bot.settings import loading
from store import schema
from store.database import Reader, Store, Writer
from tests.simulation.model import SILENT_AFTER
from tests.simulation.scenarios import HOME

NEVER_IDLE = 1e9
"""For each loop's longest rest. A loop that needed to poll for a change would be found out."""


class Clock:
    def __init__(self):
        self.reset()

    def reset(self):
        self.at, self.tick, self.boots = 1_800_000_000.0 + 560, 1000.0, 0

    def go_on(self, seconds):
        """In steps that a float holds exactly."""
        seconds = ceil(seconds * 64) / 64
        self.at += seconds
        self.tick += seconds


class Database:
    """SQLite in memory, called in place. It is emptied for each scenario, and keeps its plans."""

    def __init__(self):
        self.connection = sqlite3.connect(
            ":memory:", isolation_level=None, detect_types=sqlite3.PARSE_DECLTYPES,
            cached_statements=1000,
        )  # fmt: skip
        for migration in schema.MIGRATIONS:
            self.connection.executescript(migration.read_text())
        tables = self.connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = [name for (name,) in tables][::-1]
        self.connection.execute("PRAGMA foreign_keys = ON")

    def empty(self):
        """As an installation is after its first start, which has nothing to catch up on."""
        for table in self._tables:
            self.connection.execute(f"DELETE FROM {table}")

    def save(self):
        self.connection.backup(copy := sqlite3.connect(":memory:"))
        return copy

    def restore(self, copy):
        copy.backup(self.connection)
        copy.close()

    async def execute_fetchall(self, sql, values=()):
        return self.connection.execute(sql, values).fetchall()

    async def rollback(self):
        self.connection.rollback()


class StoreInMemory(Store):
    """The real queries and transactions. Run folders are real too."""

    folder = Path()
    was_replaced = was_lost = False

    def __init__(self, folder, database):
        self.folder = folder
        self.read, self._writer = Reader(database), Writer(database, database.connection)
        self.around_a_write = nullcontext
        self.on_commit = self.on_wakeup = lambda *_: None
        self._turn, self._lock_timeouts = asyncio.Lock(), 0

    def wake_the_service(self, hint="*"):
        self.on_wakeup(hint)


class Stage:
    """What all the scenarios of one process share."""

    def __init__(self, folder):
        self.folder, self.clock = folder, Clock()
        self.database = cache(self._database)
        self.settings = cache(self._settings)
        self._action = cache(self._action)
        self._without_actions = cache(self._without_actions)
        self.run = asyncio.Runner().run

    def clear(self):
        self.clock.reset()
        for left in (*self.folder.glob("*/runs"), self.folder / ".local"):
            shutil.rmtree(left, ignore_errors=True)

    def _database(self, host):
        (self.folder / host).mkdir()
        if host != HOME:
            membership.write(self.folder / host, membership.Membership(host, "", 0, "", ""))
        return Database()

    def _settings(self, host, notifier, is_a_hub, has_one_place, jobs):
        """`jobs` has each plan, with the name that it goes by today."""
        actions = {}
        for name, plan in jobs:
            actions |= self._action(name, plan)
        bare = self._without_actions(host, notifier, is_a_hub, has_one_place)
        return bare.model_copy(update={"actions": actions})

    def _without_actions(self, host, notifier, is_a_hub, has_one_place):
        content = {"max_running": 1} if has_one_place else {}
        if notifier:
            content["notify"] = {"mail": {"url": "json://played.invalid", "when": notifier}}
        if is_a_hub:
            content["fleet"] = {"listen": "127.0.0.1:4650", "silent_after": SILENT_AFTER}
        return self._validated(host, content)

    def _action(self, name, plan):
        patient = {"heartbeat": "10d", "stale_after": "100d", "wait_limit": "never"}
        patient |= {"timeout": "never", "warn_unusual": False}
        own = patient | {
            "alert_after": plan.alert_after,
            "retries": plan.retries,
            "timeout": plan.timeout or "never",
            "quiet_after": plan.quiet_after,
            "lock": "disk" if plan.has_a_lock else None,
            "schedule": plan.every and f"*/{plan.every // 60} * * * *",
            "catch_up": plan.catches_up or None,
            "warn_unusual": plan.learns,
        }
        actions = {name: {key: value for key, value in own.items() if value is not None}}
        if plan.cleans_up:
            work, tidy = f"{plan.name}-work", f"{plan.name}-tidy"
            actions[name] |= {"steps": [work], "always": [tidy]}
            actions |= {step: patient | {"command": ["true", step]} for step in (work, tidy)}
        else:
            actions[name]["command"] = ["true", plan.name]
        return self._validated(HOME, {"actions": actions}).actions

    def _validated(self, host, content):
        content = content | {"state_dir": str(self.folder / host), "timezone": "UTC"}
        if host == HOME:
            content["telegram"] = {"operators": [1]}
        return loading.validated(self.folder / "runvigil.toml", content, {}, {})


@contextmanager
def staged():
    """For as long as it lasts, this process has the stage's time, and starts no thread."""
    quick = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=quick))).resolve()
        stage = Stage(folder)
        stack.callback(stage.run.__self__.close)
        stack.enter_context(patch.dict(os.environ, HOME=str(folder), PATH=os.defpath, clear=True))
        for owner, name, stand_in in (
            (time, "time", lambda: stage.clock.at),
            (time, "monotonic", lambda: stage.clock.tick),
            (clock, "_boot", lambda: f"boot {stage.clock.boots}"),
            (asyncio, "to_thread", _in_place),
            (owner_paths, "_started", _done_at_once),
            (orphans, "stop", _no_process_is_left),
            (restores, "reattach", lambda _: []),
            (survey, "LOOK_EVERY", NEVER_IDLE),
            (delivery, "IDLE", NEVER_IDLE),
            (judging, "TICK", NEVER_IDLE),
            (judging, "IDLE_TICK", NEVER_IDLE),
        ):
            stack.enter_context(patch.object(owner, name, stand_in))
        gc.freeze()
        stack.callback(gc.unfreeze)
        yield stage


async def _in_place(function, *args, **named):
    return function(*args, **named)


def _done_at_once(function, *args):
    done = Future()
    done.set_result(function(*args))
    return done


async def _no_process_is_left(folder, run):
    return
