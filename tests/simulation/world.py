"""Plays a scenario: it lets time pass for the product and the model alike."""

import random
from collections import Counter
from math import inf

from actions.runs import reconciler
from store import fleet, runs
from store.fleet import Machine
from tests.simulation import events, wires
from tests.simulation.hosts import Host
from tests.simulation.inspection import QUIET, Inspector
from tests.simulation.keepers import Driver, Keeper
from tests.simulation.model import TAKES, Model, Presence
from tests.simulation.scenarios import HOME, MINUTE

AFTERMATH = 6 * MINUTE
"""After the last event, with all mended, for what is still owed to arrive."""
_MOST_TURNS = 500
_ENDS = {"fails": "failed", "hangs": "failed", "dirties": "failed", "skips": "skipped"}


class World:
    def __init__(self, stage, scenario, log=None):
        stage.clear()
        self.stage, self.scenario, self.clock = stage, scenario, stage.clock
        self._log, self._began_at = log, self.clock.at
        self.reached, self._dice = Counter(), scenario.order and random.Random(scenario.order)
        self.model = Model(scenario, self.clock)
        self.names = {job.name: job.name for job in scenario.jobs}
        """What each job is called today."""
        kinds = {event.kind for event in scenario.events}
        self.has_a_ledger, self._has_restores = "start work" in kinds, "restore" in kinds
        self.readers = [wires.BotApi("telegram", self)]
        self.readers += [wires.Reader("mail", self)] if scenario.notifier else []
        lines = (wires.Wire(name, self.clock) for name in scenario.machines)
        self.wires = {wire.name: wire for wire in (*self.readers, *lines)}
        self.hosts = {name: Host(name, self) for name in self.model.hosts}
        self.keepers, self._just_started, self.saved, self.requests = {}, [], {}, {}
        self.inspector = Inspector(self)

    async def play(self):
        try:
            await self._begin()
            for event in self.scenario.events:
                await self.wait(event.after)
                self.log(f"{event.kind} {event.target} {event.value or ''}")
                self.reached[event.kind] += bool(await events.happen(self, event))
                await self.settle()
            await events.mend_everything(self)
            await self.settle()
            await self.wait(AFTERMATH)
            await self.inspector.check(every_view=True)
        finally:
            for keeper in self.keepers.values():
                keeper.close()

    async def _begin(self):
        for host in self.hosts.values():
            await host.open(looks_at_the_store=self._has_restores)
        async with self.hosts[HOME].store.write() as tx:
            for name in self.scenario.machines:
                await fleet.add_machine(tx, Machine(name, name))
        for name in self.hosts:
            await self.start(name)
        await self.settle()
        for _ in range(5 * any(job.learns for job in self.scenario.jobs)):
            for job in self.model.jobs.values():
                if job.plan.learns:
                    await events.run(self, job)
                    await self.settle()
                    await self.wait(TAKES)

    # Time

    async def wait(self, seconds):
        until = self.clock.tick + seconds
        while (now := self.clock.tick) < until:
            loops = [loop for host in self.hosts.values() for loop in host.loops.values()]
            at = self.clock.at
            times = (time for each in self.model.subjects for time in each.times() if time > at)
            rest = min([min(times, default=inf) - at, *(loop.due_tick - now for loop in loops)])
            if rest > QUIET:
                await self.inspector.check()
            self.clock.go_on(min(rest, until - now))
            await self.settle(has_time_passed=True)

    async def settle(self, has_time_passed=False):
        """Until nothing more is due at this instant."""
        if has_time_passed:
            await self._take_in_the_time()
        for _ in range(_MOST_TURNS):
            while self._just_started:
                host, keeper = self._just_started.pop()
                await keeper.go_on(host.app)
            for job in self.model.jobs.values():
                if job.judge():
                    self.hosts[job.host.name].wake_the_judge()
                if job.worker:
                    self.keepers[job.name].set_quiet(job.is_quiet)
            if not await self._turn():
                break
        else:
            self.breach("never rests: the loops go on and on")
        self._note_what_is_served()
        self._note_what_is_stale()
        self.inspector.stop_at_a_breach()

    def _note_what_is_served(self):
        for subject in self.model.subjects:
            if subject.host.is_up:
                subject.be_served()

    async def _take_in_the_time(self):
        for subject in self.model.subjects:
            subject.pass_time()
        self.hosts[HOME].wake("presence", "ledger")
        for job in self.model.jobs.values():
            if job.worker and job.ends_at_tick <= self.clock.tick:
                await self.end(job, _ENDS.get(job.worker.mood, "passed"))
            if any(end == self.clock.at for _, end in job.pauses):  # Both really poll for this.
                self.hosts[job.host.name].wake_the_judge()
                self.hosts[job.host.name].wake("link")
            comes = job.plan.is_a_line and job.plan.every and job.mood != "skips"
            if comes and self.clock.at % job.plan.every == 0:
                await self.hosts[job.host.name].run_a_cron_line(job.plan, self.clock.at)
                self.reached["cron line"] += 1
        self.see_to_the_schedules()

    def see_to_the_schedules(self):
        for job in self.model.jobs.values():
            if job.host.is_up:
                job.be_scheduled(self.scenario.has_one_place)

    async def _turn(self):
        for name, host in self.hosts.items():
            try:
                has_just_begun = self.model.hosts[name].awake_since == self.clock.at
                if await host.turn(None if has_just_begun else self._dice):
                    return True
            except wires.Died as death:
                self.log(f"{name} is killed {death}")
                self.reached[f"killed {death}"] += 1
                if str(death) == wires.IN_A_SEND:
                    self._note_what_is_served()
                await self.stop(name)
                await self.start(name)
                return True
        return False

    # Services, workers and wires

    async def start(self, name):
        self.model.hosts[name].awake_since = self.clock.at
        self.see_to_the_schedules()
        await self.hosts[name].start()
        for host in self.hosts.values():
            host.wake("link")

    async def stop(self, name):
        self.model.hosts[name].awake_since = None
        await self.hosts[name].stop()
        for host in self.hosts.values():
            if host.link and host.link._connection:
                host.link._connection.is_open &= name != HOME
        self._note_what_is_stale()

    def settings_of(self, host):
        scenario, is_home = self.scenario, host == HOME
        jobs = (job for job in self.model.hosts[host].jobs if job.is_declared)
        return self.stage.settings(
            *(host, scenario.notifier if is_home else None, is_home and bool(scenario.machines)),
            *(scenario.has_one_place, tuple((self.names[job.name], job.plan) for job in jobs)),
        )

    def on_start(self, host, run):
        job = self.subject_of(run.line or run.action)
        self.log(f"{run.run_id} starts")
        if job.worker:
            self.breach(f"ran twice: {run.run_id} starts beside another run of its job")
            self.keepers[job.name].close()
        job.start()
        keeper = (Driver if job.plan.cleans_up else Keeper)(host.store, self.clock, run)
        self.keepers[job.name] = keeper
        self._just_started.append((host, keeper))

    async def end(self, job, how):
        keeper, host = self.keepers.pop(job.name), self.hosts[job.host.name]
        self.log(f"{keeper.run.run_id} {how}")
        job.finish(how, await keeper.end(host.app, how, job.worker.mood))
        host.wake_the_judge(str(keeper.run.number) if how != "lost" else "*")
        if job.plan.is_a_line and how != "lost":  # Its `exec` is there to record it.
            run = await runs.by_number(host.store.read, keeper.run.number)
            await reconciler.reconcile_one(host.store, run, mark_failed=True)
        self.reached[f"run {how}"] += 1
        self.reached["retry"] += job.waiting == "retry"

    def dial(self, machine):
        return wires.Line(self.wires[machine], self.hosts[HOME], self.model.presences[machine].hear)

    def _note_what_is_stale(self):
        for name in self.scenario.machines:
            host, own = self.hosts[name], self.model.hosts[name]
            has_a_line = host.link and host.link.works and host.link._connection.is_open
            is_fresh = has_a_line and not (self.wires[name].is_cut or self.wires[name].failures)
            is_fresh = is_fresh and host.loops["delivery"].due_tick > self.clock.tick + QUIET
            own.stale_since = None if is_fresh else own.stale_since or self.clock.at

    def lag_of(self, subject):
        """How old a word of it may be. The all-clear of a machine waits a little for others."""
        if isinstance(subject, Presence):
            return 30
        # At a start, an all-clear that has waited goes before the first look at the due times.
        now, late, host = self.clock.at, subject.open.get("late"), subject.host
        may_be_on_its_way = host.awake_since == now or host.hub
        is_unseen = late and may_be_on_its_way and not late.is_owed
        mutes = [*subject.mutes, *host.mutes] if host.hub else []  # These keep news from the hub.
        muted_since = min((start for start, end in mutes if start <= now < end), default=now)
        return now - min(host.stale_since or now, late.began if is_unseen else now, muted_since)

    def subject_of(self, key, host=HOME):
        """By the product's key or name. None for a fault of a line, which the model leaves out."""
        key = key.removeprefix("!")
        if key.startswith("machine "):
            return self.model.presences[key.removeprefix("machine ")]
        if key.partition(":")[0] in self.hosts:
            host, _, key = key.partition(":")
        if key.endswith("the settings file"):
            return self.model.files[host]
        if key.startswith("work "):
            return self.model.work
        return self.model.jobs.get(key.removeprefix("line:").removesuffix("-renamed"))

    def log(self, what):
        if self._log:
            self._log(f"{self.clock.at - self._began_at:9.2f}  {what}")

    def breach(self, what):
        self.inspector.breaches.append(what)
