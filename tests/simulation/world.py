"""Plays a scenario: it lets time pass for the product and the model alike, and compares them."""

import random
from collections import Counter
from math import inf

from actions.runs import reconciler
from bot.metrics.measuring import figures
from store import machines, runs
from store.machines import Machine
from tests.simulation import checks, events, wires
from tests.simulation.checks import View
from tests.simulation.hosts import Host
from tests.simulation.keepers import Driver, Keeper
from tests.simulation.model import TAKES, Job, Model, Presence
from tests.simulation.scenarios import HOME, MINUTE

QUIET = 12
"""A moment is quiet if nothing is to happen for this long, which outlasts pacing and backoff."""
FALLS_BACK_AFTER = 2 * MINUTE
AFTERMATH = 6 * MINUTE
"""After the last event, with all mended, for what is still owed to arrive."""
_MOST_TURNS = 500


class Breach(Exception):
    pass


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
        self._unheard_since = {}
        self._breaches, self._checks = [], 0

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
            await self._check(every_view=True)
        finally:
            for keeper in self.keepers.values():
                keeper.close()

    async def _begin(self):
        for host in self.hosts.values():
            await host.open(looks_at_the_store=self._has_restores)
        async with self.hosts[HOME].store.write() as tx:
            for name in self.scenario.machines:
                await machines.add(tx, Machine(name, name))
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
                await self._check()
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
        if self._breaches:
            raise Breach(self._breaches[0])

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
                hows = {
                    "fails": "failed",
                    "hangs": "failed",
                    "dirties": "failed",
                    "skips": "skipped",
                }
                await self.end(job, hows.get(job.worker.mood, "passed"))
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
        now, late = self.clock.at, subject.open.get("late")
        if isinstance(subject, Presence):
            return 30
        # At a start, an all-clear that has waited goes before the first look at the due times.
        is_unseen = late and subject.host.awake_since == now and not late.is_owed
        return now - min(subject.host.stale_since or now, late.began if is_unseen else now)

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

    # The checks

    def log(self, what):
        if self._log:
            self._log(f"{self.clock.at - self._began_at:9.2f}  {what}")

    def breach(self, what):
        self._breaches.append(what)

    async def _check(self, every_view=False):
        self._checks += 1
        for subject in self.model.subjects:
            subject.sum_up()
            self.reached.update(f"wrong: {kind}" for kind in subject.truth.wrong)
        for name, host in self.hosts.items():
            if host.loops:
                await self.check_the_views(name, every_view)
        for subject in self.model.subjects:  # What it was told may be out of date, as in a mute.
            subject.truth.is_muted |= subject.host.stale_since is not None
        truths = {subject.name: subject.truth for subject in self.model.subjects}
        for reader in self.readers:
            rests = 5 * MINUTE if reader.name == "mail" else 10
            is_resting = reader.failed_at + rests > self.clock.tick
            reader.record.is_reachable = self.model.hosts[HOME].is_up and not (
                reader.is_cut or is_resting
            )
            reader.record.is_a_fallback = (reader.name, self.scenario.notifier) == (
                "mail",
                "fallback",
            )
        channels = [reader.record for reader in self.readers]
        history = {name: truth.failures for name, truth in truths.items()}
        self._breaches += checks.breaches(truths, channels, [], history, self.model.starts)
        self._breaches += self._the_fallback_steps_in(truths, *channels)
        self._breaches += _what_has_passed_was_told(truths, channels)
        self.reached["quiet moment"] += 1
        if self._breaches:
            raise Breach(self._breaches[0])

    def _the_fallback_steps_in(self, truths, telegram, mail=None):
        """With an alert that Telegram has not had for all of the fallback's delay."""
        if not (mail and mail.is_a_fallback and mail.is_reachable):
            self._unheard_since = {}
            return
        now, before, self._unheard_since = self.clock.tick, self._unheard_since, {}
        for name, truth in truths.items():
            is_owed = any(each.is_owed and each.ended == inf for each in truth.incidents)
            last = [word for channel in (telegram, mail) for word in channel.about(name)[-1:]]
            if is_owed and not truth.is_muted and all(word.closes for word in last):
                since = self._unheard_since[name] = before.get(name, now)
                self.reached["waits for the fallback"] += 1
                if now - max(since, self._tick_of_its_start) > FALLS_BACK_AFTER + QUIET:
                    yield f"silence: neither Telegram nor its fallback has heard of {name}"

    @property
    def _tick_of_its_start(self):
        return self.clock.tick - (self.clock.at - self.model.hosts[HOME].awake_since)

    async def check_the_views(self, name, every_view):
        """The status each time, and the list of jobs and the metrics by turns."""
        app, own = self.hosts[name].app, self.model.hosts[name]
        shown = [each for each in self.model.subjects if self._is_shown(each, own)]
        jobs = {each.name: each for each in shown if isinstance(each, Job) and not each.is_removed}
        truths = {each.name: each.truth for each in shown}
        jobs_truths = {key: truths[key] for key in jobs}

        def view(title, pairs, of, has_kinds=True):
            wrong = {}
            for key, kind in pairs:
                if (subject := self.subject_of(key, name)) and subject.name in of:
                    wrong.setdefault(subject.name, set()).add(kind)
            self._breaches += checks.green_is_true(
                of, [View(f"{title} of {name}", wrong, has_kinds)]
            )

        seen = await app.overview()
        view("the status", ((each.subject, each.kind) for each in seen.problems), truths)
        statuses = seen.jobs
        if every_view or self._checks % 4 == 1 or (self.scenario.machines and name == HOME):
            statuses, _ = await app.jobs_everywhere()
            view("the jobs", ((s.name, p.kind) for s in statuses for p in s.problems), jobs_truths)
        view("the health", ((s.name, "?") for s in statuses if s.is_wrong), jobs_truths, False)
        if every_view or self._checks % 4 == 3:
            healthy = (await figures(app)).healthy.items()
            view(
                "the metrics", ((key, "?") for key, well in healthy if not well), jobs_truths, False
            )
        history = Counter()
        for status in statuses:
            if (job := self.subject_of(status.name)) and job.name in jobs:
                history[job.name] += status.job.failed
                self._check_its_holds(job, status)
        self._breaches += checks.every_failure_is_counted(jobs_truths, [], history)

    def _is_shown(self, subject, host):
        if subject.host is host:
            return host.is_up or subject is not self.model.files[host.name]
        return host.name == HOME and host.is_up and not subject.host.stale_since

    def _check_its_holds(self, job, status):
        now = self.clock.at
        is_muted = bool(job.mutes.end(now) or job.host.mutes.end(now))
        is_paused = bool(job.plan.every and job.pauses.end(now))
        if (is_muted, is_paused) != ((status.muted_until or 0) > now, status.paused):
            self.breach(f"hidden hold: {job.name} is muted, paused: {is_muted}, {is_paused}")


def _what_has_passed_was_told(truths, channels):
    """Also where it had no failure to count."""
    for channel in (each for each in channels if each.is_reachable and not each.is_a_fallback):
        for name, truth in truths.items():
            owed = [
                each.began for each in truth.incidents if each.is_owed and not each.is_set_aside
            ]
            heard_at = max((word.at for word in channel.about(name)), default=0)
            if not (truth.wrong or truth.is_muted) and heard_at < max(owed, default=0):
                yield f"silence: {channel.name} never heard of the last trouble of {name}"
