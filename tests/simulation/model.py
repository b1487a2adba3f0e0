"""What is true, by the manual's rules, from what the workers and the operator really did.

Nothing here imports the product or reads its tables. All that it learns from the product is that a
worker was started, and that a packet reached the hub.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from statistics import median

from tests.simulation.checks import Incident, Truth
from tests.simulation.scenarios import DAY, HOME, MINUTE

GRACE = 5 * MINUTE
TAKES = 10
"""A worker that does not hang."""
BYTES = {"shrinks": 20}
USUAL_BYTES = 900_000
SILENT_AFTER = 20 * MINUTE
CHECKPOINT = 5 * MINUTE


class Spans(list):
    """The [start, end] of each mute, or of each pause."""

    def hold(self, now, until):
        for span in self:
            span[1] = min(span[1], now)
        self.append([now, until])

    def end(self, at):
        return max((end for start, end in self if start <= at < end), default=None)

    def cover(self, start, end):
        while start := self.end(start):
            if start > end:
                return True
        return False


class Host:
    def __init__(self, name, clock, hub=None):
        self.name, self.clock, self.hub = name, clock, hub
        self.jobs = []
        self.mutes = Spans()
        self.awake_since = None
        """None while its service is down."""
        self.stale_since = clock.at if hub else None
        """For a machine, unless its hub has all its news."""

    @property
    def is_up(self):
        return self.awake_since is not None


class Subject:
    """Keeps the truth of one subject: it rings once for as long as anything is wrong with it."""

    can_be_muted = True

    def __init__(self, name, host):
        self.name, self.host, self.clock = name, host, host.clock
        self.truth = Truth()
        self.open = {}
        """By kind, but for "results", which may be failing or flapping."""
        self.mutes = Spans()
        self.has_rung = False
        self.has_ended_well = True
        self._worded_at = self.clock.at
        self._heard_until = -inf
        """The end of its last incident that was not muted throughout."""

    @property
    def all_mutes(self):
        if not self.can_be_muted:
            return Spans()
        return Spans([*self.mutes, *self.host.mutes, *(self.host.hub or self.host).mutes])

    @property
    def is_muted_at_home(self):
        """A machine's own mute cannot call back what its hub has already."""
        mutes = self.host.hub.mutes if self.host.hub and self.can_be_muted else self.all_mutes
        return mutes.end(self.clock.at) is not None and self.can_be_muted

    def was_muted_throughout(self, since):
        return self._heard_until < since or self._heard_until == -inf

    def begin(self, kind, key=None):
        if (incident := self.open.get(key or kind)) is None:
            incident = self.open[key or kind] = Incident(set(), self.clock.at, is_owed=False)
            self.truth.incidents.append(incident)
        incident.kinds.add(kind)
        return incident

    def owe(self, incident, *, insists=False):
        if insists or not self.has_rung:
            self.truth.causes.append(self.clock.at)
        incident.is_owed = self.has_rung = True

    def end(self, key, *, is_set_aside=False, is_good=True, since=None):
        """`since` is for one that was found after it had begun, as after a sleep."""
        if incident := self.open.pop(key, None):
            incident.ended, incident.is_set_aside = self.clock.at, is_set_aside
            span = since or incident.began, incident.ended
            incident.is_owed &= not self.all_mutes.cover(*span)
            if not (self._is_kept_quiet(*span) and self.host.is_up and not self.host.stale_since):
                self._heard_until = max(self._heard_until, incident.ended)
            self.has_rung &= bool(self.open)
            self.has_ended_well = is_good

    def _is_kept_quiet(self, start, end):
        """A machine and its hub each go by their own mutes. The hub's must last until it hears."""
        own = Spans([*self.mutes, *self.host.mutes] if self.can_be_muted else ())
        if own.end(end) or not (self.host.hub and self.can_be_muted):
            return own.cover(start, end)
        return self.host.hub.mutes.cover(start, end)

    def times(self):
        """When time alone may change the truth."""
        return [end for _, end in self.all_mutes]

    def pass_time(self):
        """The end of a mute is cause for a reminder."""
        now, mutes = self.clock.at, self.all_mutes
        ends = {end for start, end in mutes if start < end and self._worded_at < end <= now}
        self.truth.causes += [now] * len(ends) * self._may_be_reminded_of
        self._worded_at = now

    @property
    def _may_be_reminded_of(self):
        """A hub goes by what it last heard."""
        return self.has_rung or bool(self.host.stale_since and self.truth.incidents)

    def be_unmuted(self, target):
        is_ours = target in (self, self.host, self.host.hub)
        if is_ours and self._may_be_reminded_of and self.all_mutes.end(self.clock.at):
            self.truth.causes.append(self.clock.at)

    def be_served(self):
        """The service has had its turn, and knows all that is true now."""

    def sum_up(self):
        self.truth.wrong = {*self.open}
        self.truth.is_muted = self.all_mutes.end(self.clock.at) is not None


@dataclass
class Worker:
    mood: str
    started_at: float
    started_tick: float
    usual_seconds: float
    slow_after: float
    usual_bytes: float | None
    is_by_hand: bool
    output_tick: float
    is_warned: bool = False
    predates_a_dismissal: bool = False


class Job(Subject):
    def __init__(self, plan, host, starts: Counter):
        super().__init__(plan.name, host)
        self.plan = plan
        self.is_removed = False
        self.mood = "passes"
        self.pauses = Spans()
        self.worker = None
        self.waiting = None
        """Why its run that has yet to start was asked for: "hand", "schedule" or "retry"."""
        self._retried_at = 0
        self.attempt = 1
        self.is_by_hand = False
        self._starts, self._permits, self._permit = starts, [], None
        self._results, self._in_a_row, self._is_flapping = [], 0, False
        self._last_result_at, self._last_seconds = -inf, 0
        self._seconds, self._sizes, self._accepted_bytes = [], [], None
        self._next_due = self._due_after(self.clock.at)
        self._owed = []
        """The due times since its last start or result."""
        self._seen = set()
        """Of "late" and "stuck", what the product has had the chance to note."""
        self._late_is_loud, self._late_since = False, None
        self._unattended = None
        """Its latest due time, until the service has seen to it."""
        self._flakes = 0

    @property
    def is_declared(self):
        return not (self.is_removed or self.plan.is_a_line)

    # What the operator does

    def ask(self, key):
        """Return whether it gets a run of its own."""
        if self.worker or self.waiting:
            return False
        self._permits.append((self.clock.at, key))
        self.waiting, self.is_by_hand = "hand", True
        return True

    def dismiss(self):
        if "shrunk" in self.open:
            self._sizes, self._accepted_bytes = [], BYTES["shrinks"]
            if self.worker:
                self.worker.predates_a_dismissal = True
        for key in ("shrunk", "clean-up"):
            self.end(key, is_set_aside=True)
        if not self.plan.every:
            self._set_its_results_aside()

    def unschedule(self):
        self.plan = replace(self.plan, every=None, catches_up=False)
        self._next_due, self._owed = inf, []
        self._end_late(is_set_aside=True)
        self._lapse()

    def remove(self):
        self.unschedule()
        self.is_removed = True
        self._set_all_aside()

    def be_restored(self):
        """No due time is owed any more, and a copy cannot know how it has been muted since."""
        if self.truth.incidents:
            self._heard_until = inf
        if not self.plan.is_a_line:
            self._owed, self._unattended = [], None

    # What its workers do

    def start(self):
        now, tick, plan = self.clock.at, self.clock.tick, self.plan
        if self.waiting == "retry":
            self._permit = f"a retry of {self._permit}"
        elif self._permits:
            self._permit = self._permits.pop()[1]
        self._starts[f"{self.name}, for {self._permit}"] += 1
        self.is_by_hand &= self.waiting is not None
        mood = self.mood
        if mood == "flakes":
            self._flakes += 1
            mood = "fails" if self._flakes % 2 else "passes"
        has_learnt = plan.learns and len(self._seconds) >= 5
        usual = median(self._seconds) if len(self._seconds) >= 3 else self._last_seconds
        usual_bytes = median(self._sizes) if len(self._sizes) >= 5 else self._accepted_bytes
        slow_after = max(MINUTE, 3 * usual) if has_learnt else inf
        usual_bytes = usual_bytes if plan.learns else None
        self.worker = Worker(mood, now, tick, usual, slow_after, usual_bytes, self.is_by_hand, tick)
        self.waiting, self._owed = None, []
        return self.worker

    def speak(self):
        self.worker.output_tick = self.clock.tick

    @property
    def is_quiet(self):
        return self.clock.tick - self.worker.output_tick >= (self.plan.quiet_after or inf)

    @property
    def ends_at_tick(self):
        hangs = self.worker.mood == "hangs"
        return self.worker.started_tick + ((self.plan.timeout or inf) if hangs else TAKES)

    def finish(self, how, is_clean=True):
        """`how` is "passed", "failed", "lost", "skipped" or "cancelled"."""
        worker, self.worker, now = self.worker, None, self.clock.at
        if how == "failed" and self.attempt <= self.plan.retries:
            self.attempt, self.waiting = self.attempt + 1, "retry"
            self._retried_at = now if self.host.is_up else inf  # Until someone has noticed.
            if "stuck" not in self._seen:
                self.end("stuck")
            return
        if how == "skipped" and self.attempt > 1:
            how = "failed"
        self.attempt = 1
        if self.plan.cleans_up and not is_clean and "clean-up" not in self.open:
            self.owe(self.begin("clean-up"), insists=True)
        if how in ("failed", "lost"):
            self._fail(worker.is_by_hand)
        elif how == "passed":
            self._pass(worker)
        if self.plan.cleans_up and is_clean:
            self.end("clean-up")
        if how != "cancelled":
            self._owed = []
            self._end_late()
        self._seen.discard("stuck")
        self.end("stuck", is_good=how != "cancelled")
        if not self.plan.catches_up:  # What came while it ran has joined it.
            self._permits = [each for each in self._permits if each[0] > now - MINUTE]
        if self.is_removed:
            self._set_all_aside()

    def _fail(self, is_by_hand):
        self._note_result(False)
        self._in_a_row, self._last_seconds = self._in_a_row + 1, 0
        incident = self.begin(self._kind_of_its_results, "results")
        incident.failures.append(self.clock.at)
        if self._is_flapping or self._in_a_row >= self.plan.alert_after:
            self.owe(incident, insists=is_by_hand and not self._is_flapping)

    def _pass(self, worker):
        self._note_result(True)
        self._in_a_row, self._last_seconds = 0, self.clock.at - worker.started_at
        self._seconds = [*self._seconds, self._last_seconds][-30:]
        size = BYTES.get(worker.mood, USUAL_BYTES)
        is_small = bool(worker.usual_bytes) and 3 * size < worker.usual_bytes
        if is_small and not worker.predates_a_dismissal:
            self._accepted_bytes = worker.usual_bytes
            self.owe(self.begin("shrunk"))
        if self._is_flapping:
            self.owe(self.begin("flapping", "results"))
        else:
            self.end("results")
        if not is_small:
            self._sizes += [size] * (not worker.predates_a_dismissal)
            self.end("shrunk")

    def _note_result(self, has_passed):
        self._results, self._last_result_at = [*self._results, has_passed][-10:], self.clock.at
        is_steady = self._results[-5:] == [has_passed] * 5
        changes = sum(one != following for one, following in pairwise(self._results))
        self._is_flapping = not is_steady and (self._is_flapping or changes >= 4)

    @property
    def _kind_of_its_results(self):
        return "flapping" if self._is_flapping else "failing"

    def _set_its_results_aside(self):
        if "results" in self.open:
            self._results, self._in_a_row, self._is_flapping = [], 0, False
            self.end("results", is_set_aside=True)

    def _set_all_aside(self):
        for key in ("results", "shrunk", "clean-up"):
            self.end(key, is_set_aside=True)

    # What time does

    def times(self):
        found = [*super().times(), self._next_due, *(end for _, end in self.pauses)]
        if self._owed:
            found += [self._late_at(), (self.host.awake_since or 0) + GRACE]
        if self.worker:
            ticks = [self.ends_at_tick, *self._stuck_at_ticks()]
            found += [self.clock.at + tick - self.clock.tick for tick in ticks]
        return found

    def pass_time(self):
        super().pass_time()
        now = self.clock.at
        while (due := self._next_due) <= now:
            self._next_due = self._due_after(due)
            if self.plan.is_a_line:
                self._owed += [due] * bool(self._permit)  # It is expected once it has come.
                self._permits = [(due, f"the time {due:.0f}")]
            elif not self.pauses.end(due):
                self._owed.append(due)
                self._permits.append((due, f"the time {due:.0f}"))
                self._unattended = due
        self._lapse()

    def _lapse(self):
        if not self.plan.every and self.clock.at - self._last_result_at > DAY:
            self._set_its_results_aside()

    def be_scheduled(self, has_one_place):
        """The service is about to see to the schedules."""
        now = self.clock.at
        if self._unattended and self.plan.every and not (self.worker or self.waiting):
            is_due = self.plan.catches_up or self._unattended > now - MINUTE
            if is_due and not (self.pauses.end(now) or has_one_place):
                self.waiting, self.is_by_hand = "schedule", False
        self._unattended = None

    def judge(self):
        """Open what has become late or stuck. Return whether its worker's warnings have changed."""
        if self._owed and self._late_at() <= self.clock.at:
            self.begin("late")
            self._late_since = self._late_since or self._late_at()
        elif "late" not in self._seen:  # A run has come, its own or one that it may wait for.
            self._end_late()
        if not (worker := self.worker):
            return False
        was, worker.is_warned = worker.is_warned, self.clock.tick >= min(self._stuck_at_ticks())
        if worker.is_warned:
            self.begin("stuck")
        elif was:
            self._seen.discard("stuck")
            self.end("stuck")
        return was != worker.is_warned

    def be_looked_at(self):
        self._retried_at = min(self._retried_at, self.clock.at)
        if stuck := self.open.get("stuck"):
            self._seen.add("stuck")
            self.owe(stuck)

    def be_served(self):
        self.be_looked_at()
        if late := self.open.get("late"):
            self._seen.add("late")
            now = self.clock.at
            is_overdue = bool(self._owed) and self._late_at() <= now
            self._late_is_loud |= is_overdue and now >= self.host.awake_since + GRACE
            late.is_owed = False  # Its alert waits for a run that may end it.
            if self._late_is_loud and (is_overdue or not (self.worker or self.waiting)):
                self.owe(late)

    def _end_late(self, **how):
        self._seen.discard("late")
        self.end("late", since=self._late_since, **how)
        self._late_is_loud, self._late_since = False, None

    def _late_at(self):
        late_at = self._owed[0] + GRACE
        while end := self.pauses.end(late_at):
            late_at = end + GRACE
        if worker := self._in_its_way():
            began_at = self.clock.at - (self.clock.tick - worker.started_tick)  # Less any sleep.
            return max(late_at, began_at + 2 * worker.usual_seconds + GRACE)
        return max(late_at, self._retried_at + GRACE) if self.waiting == "retry" else late_at

    def _in_its_way(self):
        if self.plan.is_a_line:
            return None
        is_paused = not self.is_by_hand and self.pauses.end(self.clock.at)
        if self.worker or not (self.waiting and self.plan.has_a_lock) or is_paused:
            return self.worker
        return next(
            (job.worker for job in self.host.jobs if job.plan.has_a_lock and job.worker), None
        )

    def _stuck_at_ticks(self):
        worker, timeout = self.worker, self.plan.timeout or 0
        near_its_deadline = 0.8 * timeout if timeout >= 10 * MINUTE else inf
        return [
            worker.output_tick + (self.plan.quiet_after or inf),
            worker.started_tick + worker.slow_after + 1 / 64,
            worker.started_tick + near_its_deadline,
        ]

    def _due_after(self, at):
        return (at // self.plan.every + 1) * self.plan.every if self.plan.every else inf

    def sum_up(self):
        super().sum_up()
        self.truth.wrong = {self._kind_of_its_results if k == "results" else k for k in self.open}


class Presence(Subject):
    """Of a machine, at its hub."""

    def __init__(self, machine, hub):
        super().__init__(f"machine {machine}", hub)
        self._heard_at = self.clock.at

    def hear(self):
        self._heard_at = self.clock.at
        self.end("silent")

    def times(self):
        if not self.open:
            return super().times()
        return [*super().times(), self._missed_at(1), self._missed_at(1.25)]

    def _missed_at(self, share):
        """An alert may wait a little for other machines. A hub that was down blames nobody."""
        return max(self._heard_at, self.host.awake_since or inf) + share * SILENT_AFTER

    def pass_time(self):
        super().pass_time()
        if self.clock.at - self._heard_at > SILENT_AFTER / 2:
            self.begin("silent")

    def be_served(self):
        if (silent := self.open.get("silent")) and self.clock.at >= self._missed_at(1):
            was_owed = silent.is_owed
            self.owe(silent)
            silent.is_owed = was_owed or self.clock.at >= self._missed_at(1.25)


class SettingsFile(Subject):
    can_be_muted = False

    def __init__(self, host):
        super().__init__(f"the settings of {host.name}", host)


class Work(Subject):
    """An entry of the ledger."""

    def __init__(self, host):
        super().__init__("work", host)
        self._checkpoint_tick = inf

    def show_evidence(self):
        self._checkpoint_tick = self.clock.tick + CHECKPOINT
        self.end("stalled")

    def times(self):
        return [*super().times(), self.clock.at + self._checkpoint_tick - self.clock.tick]

    def pass_time(self):
        super().pass_time()
        if self.clock.tick >= self._checkpoint_tick:
            self.begin("stalled")

    def be_served(self):
        if stalled := self.open.get("stalled"):
            self.owe(stalled)


class Model:
    def __init__(self, scenario, clock):
        home = Host(HOME, clock)
        self.hosts = {HOME: home} | {name: Host(name, clock, home) for name in scenario.machines}
        self.starts = Counter()
        self.jobs = {p.name: Job(p, self.hosts[p.host], self.starts) for p in scenario.jobs}
        for job in self.jobs.values():
            job.host.jobs.append(job)
        self.presences = {name: Presence(name, home) for name in scenario.machines}
        self.files = {name: SettingsFile(host) for name, host in self.hosts.items()}
        self.work = Work(home)
        parts = self.jobs, self.presences, self.files
        self.subjects = [*(each for part in parts for each in part.values()), self.work]
