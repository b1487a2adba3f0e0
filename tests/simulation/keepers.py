"""Plays the keepers, and a pipeline's driver. They leave the files that the real ones would."""

import fcntl
import json
from dataclasses import replace

from actions.catalogue.launch import Request
from actions.keeper import files
from actions.runs import reconciler
from actions.runs.folder import RunFolder
from actions.runs.runner import Runner
from store import runs, steps
from store.cause import Cause
from store.steps import Step
from tests.simulation.model import BYTES, USUAL_BYTES


class Launcher:
    """In the place of the one that starts processes."""

    def __init__(self, on_start):
        self._on_start = on_start

    async def start(self, run, environment, is_piped=False):
        self._on_start(run)
        return ""

    def start_spare(self):
        return

    reap = close = start_spare


class Keeper:
    def __init__(self, store, clock, run):
        self.run, self._store, self._clock = run, store, clock
        self._folder = RunFolder.of(store.folder, run.number).path
        self._heartbeat = (self._folder / files.HEARTBEAT).open("wb", buffering=0)
        fcntl.flock(self._heartbeat, fcntl.LOCK_EX)
        allowed = run.timeout_seconds
        self._worker = {
            "pid": None,
            "started_at": clock.at,
            "started_tick": clock.tick,
            "allowed": allowed,
            "deadline_at": allowed and clock.at + allowed,
            "silences": 0,
            "quiet": None,
        }
        self._beat()

    async def go_on(self, app):
        """After its start, and outside the call that has made it."""

    def set_quiet(self, is_quiet):
        if is_quiet != bool(self._worker["quiet"]):
            self._worker["silences"] += is_quiet
            self._worker["quiet"] = "idle" if is_quiet else None
            self._beat()

    async def end(self, app, how, mood):
        """Return whether all is cleaned up."""
        self.leave(how, BYTES.get(mood, USUAL_BYTES), at_its_deadline=mood == "hangs")
        return True

    def leave(self, how, size=None, at_its_deadline=False):
        result = {"cause": Cause.EXIT, "status": int(how != "passed"), "at": self._clock.at}
        if how == "cancelled":
            result |= {"cause": Cause.CANCELLED, "status": -15}
        elif how == "failed" and at_its_deadline:
            result |= {"cause": Cause.DEADLINE, "status": -15}
        elif how == "passed":
            self._write(files.VERDICT, {"passed": True, "status": 0, "proof_bytes": size})
        if how != "lost":
            self._write(files.RESULT, result | {"is_a_skip": how == "skipped"})
        self.close()

    def close(self):
        self._heartbeat.close()

    def _beat(self):
        worker = self._worker | {"heartbeat_at": self._clock.at}
        beat = json.dumps({"keeper": None, "tick": self._clock.tick, "worker": worker})
        self._heartbeat.seek(0)
        self._heartbeat.write(beat.encode().ljust(400))
        self._store.wake_the_service(str(self.run.number))

    def _write(self, name, content):
        (self._folder / name).write_text(json.dumps(content))


class Driver(Keeper):
    """Of a pipeline with one step and one clean-up. Both are runs, through the real admission."""

    _child = None

    async def go_on(self, app):
        self._launches = app.settings.catalogue.launch(await self._name()).steps
        self._plan = [
            Step(self.run.number, place, launch.name, is_a_clean_up=place == 1)
            for place, launch in enumerate(self._launches)
        ]
        async with self._store.write() as tx:
            for step in self._plan:
                await steps.put(tx, step)
        await self._begin(app, 0)

    async def end(self, app, how, mood):
        is_dirty = mood == "dirties"
        if how == "lost":
            self._child.leave(how)
        else:
            await self._end_the_step("passed" if is_dirty and how == "failed" else how)
            await self._begin(app, 1)
            await self._end_the_step("failed" if is_dirty else "passed")
        self.leave(how)
        return not (is_dirty or how == "lost")

    def close(self):
        super().close()
        if self._child:
            self._child.close()

    async def _name(self):
        return (await runs.by_number(self._store.read, self.run.number)).action

    async def _begin(self, app, place):
        def on_start(run):
            self._child = Keeper(self._store, self._clock, run)

        runner, number = Runner(self._store, app.settings.limits), self.run.number
        runner.launcher = Launcher(on_start)
        request = Request("step", f"step {number} {place}", parent=number, queues=True)
        await runner.start(self._launches[place], replace(request, step=self._plan[place]))

    async def _end_the_step(self, how):
        self._child.leave(how)
        child = await runs.by_number(self._store.read, self._child.run.number)
        await reconciler.reconcile_one(self._store, child, mark_failed=True)
