"""A scenario is plain data: some jobs, some channels and a list of events. A seed draws one."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise

MINUTE, DAY = 60, 86_400
HOME = "home"
"""The host that faces Telegram. With machines, it is their hub."""
MACHINES = "web1", "web2"
NAMES = "alpha", "bravo", "charlie"
MOODS = "passes", "fails", "hangs", "flakes", "skips", "shrinks", "dirties"
"""What a job's workers do from now on. One that dirties passes, and fails its clean-up."""
_NEAR = -70, -5, 0, 5, 12, 45, 130, 410
_LASTS = 20, 70, 190, 430, 800, 1450


@dataclass(frozen=True)
class JobPlan:
    name: str
    host: str = HOME
    every: int | None = 10 * MINUTE
    alert_after: int = 1
    retries: int = 0
    timeout: int | None = None
    quiet_after: int | None = None
    has_a_lock: bool = False
    catches_up: bool = False
    learns: bool = False
    """It warns of what is unusual, and begins with five successes."""
    cleans_up: bool = False
    """It is a pipeline of one step, with another that always runs."""
    is_a_line: bool = False
    """Cron starts it, through `exec --expect`. In place of skipping, it does not come."""


@dataclass(frozen=True)
class Event:
    after: int
    """Seconds since the one before."""
    kind: str
    target: str | None = None
    """A job, a host or a wire. For a mute, a host stands for all that it has."""
    value: object = None


@dataclass(frozen=True)
class Scenario:
    jobs: tuple[JobPlan, ...]
    events: tuple[Event, ...]
    notifier: str | None = None
    """When the channel "mail" is told: "always", or as a "fallback"."""
    machines: tuple[str, ...] = ()
    has_one_place: bool = False
    order: int | None = None
    """The seed of the order in which loops take their turns, unless it is the usual one."""

    def __str__(self):
        plain = JobPlan("")
        setting = (f"{k}={v}" for k, v in vars(self).items() if v and k not in ("jobs", "events"))
        lines = [" ".join(["scenario", *setting])]
        for job in self.jobs:
            own = (f"{k}={v}" for k, v in vars(job).items() if v != getattr(plain, k))
            lines.append(" ".join(["job", *own]))
        for event in self.events:
            words = (str(each) for each in (event.target, event.value) if each is not None)
            lines.append(" ".join([f"+{event.after}s", event.kind, *words]))
        return "\n".join(lines)

    def simpler(self):
        """Each scenario that is one step simpler, the largest steps first."""
        events = self.events
        for size in sorted({len(events) // 2, len(events) // 4, 1} - {0}, reverse=True):
            for start in range(0, len(events), size):
                yield replace(self, events=events[:start] + events[start + size :])
        for place, (one, following) in enumerate(pairwise(events)):
            joined = replace(following, after=one.after + following.after)
            yield replace(self, events=(*events[:place], joined, *events[place + 2 :]))
        for job in self.jobs:
            others = tuple(each for each in self.jobs if each is not job)
            yield replace(
                self, jobs=others, events=tuple(e for e in events if e.target != job.name)
            )
            for key, plain in vars(JobPlan(job.name, every=job.every)).items():
                if getattr(job, key) != plain and not (job.is_a_line and key == "timeout"):
                    yield replace(self, jobs=(*others, replace(job, **{key: plain})))
        if self.notifier:
            yield replace(self, notifier=None)
        if self.order:
            yield replace(self, order=None)
        if self.has_one_place:
            yield replace(self, has_one_place=False)
        needed = {job.host for job in self.jobs} | {event.target for event in events}
        if (machines := tuple(m for m in self.machines if m in needed)) != self.machines:
            yield replace(self, machines=machines)


def draw(seed):
    """Each scenario has only a few kinds of trouble, so that these meet often."""
    dice = random.Random(seed)
    machines = MACHINES[: dice.choices([0, 1, 2], [15, 4, 1])[0]]
    has_one_place = not machines and dice.random() < 0.06
    count = max(dice.choices([1, 2, 3], [6, 3, 1])[0], 2 * has_one_place)
    is_locked = count > 1 and dice.random() < 0.5
    jobs = tuple(_job(dice, name, machines, is_locked, has_one_place) for name in NAMES[:count])
    notifier = dice.choice([None, "always", "fallback"])
    setting = Scenario(jobs, (), notifier, machines, has_one_place)
    troubles = dice.sample(sorted(_TROUBLES), 3) + ["links"] * bool(machines)
    timed, at = [], 0
    for _ in range(dice.choice([1, 1, 2, 3])):
        lasts = dice.choice([20, 190, 430, 800, 1450])
        timed += [(at + delay, *event) for delay, *event in _mood(dice, setting, lasts)]
        for _ in range(dice.randint(1, 3)):  # Around its start, in its middle, or around its end.
            begins = max(0, at + dice.choice([0, 0, lasts // 2, lasts]) + dice.choice(_NEAR))
            trouble = _TROUBLES[dice.choice(troubles)](dice, setting, dice.choice(_LASTS))
            timed += [(begins + delay, *event) for delay, *event in trouble]
        at += dice.choice([0, 45, lasts, lasts + 130])
    for kind in ("die after a commit", "delete the messages"):
        if dice.random() < 0.15:
            timed.append((dice.choice(timed)[0], kind, dice.choice([HOME, *machines])))
    timed.sort(key=lambda each: each[0])
    times = [0, *(each[0] for each in timed)]
    events = (Event(at - before, *rest) for before, (at, *rest) in zip(times, timed, strict=False))
    scenario = replace(setting, events=tuple(events), order=dice.choice([None, seed]))
    if (job := jobs[0]).every and not has_one_place and dice.random() < 0.15:
        line = JobPlan(job.name, job.host, job.every, job.alert_after, timeout=4 * MINUTE)
        return replace(scenario, jobs=(replace(line, is_a_line=True), *jobs[1:]))
    return scenario


def _job(dice, name, machines, is_locked, has_one_place):
    job = JobPlan(
        name,
        host=dice.choice([HOME, *machines * 4]),
        every=dice.choice([None, 10 * MINUTE, 10 * MINUTE, 20 * MINUTE]),
        alert_after=dice.choice([1, 1, 1, 2, 3]),
    )
    if not has_one_place and dice.random() < 0.15:
        return replace(job, cleans_up=True, has_a_lock=is_locked)
    job = replace(
        job,
        timeout=dice.choice([None, None, 4 * MINUTE, 12 * MINUTE]),
        quiet_after=dice.choice([None, None, 150]),
        learns=dice.random() < 0.12,
    )
    if has_one_place:
        return job
    catches_up = bool(job.every) and dice.random() < 0.2
    return replace(job, retries=dice.choice([0, 0, 1]), has_a_lock=is_locked, catches_up=catches_up)


# Each of these returns (delay, kind, target, value) for the events of one trouble.


def _mood(dice, setting, lasts):
    job = dice.choice(setting.jobs)
    moods = ["fails"] * 3 + ["hangs"] * 2 + ["flakes"] + ["skips"] * (not job.cleans_up)
    mood = dice.choice(moods + ["shrinks"] * 5 * job.learns + ["dirties"] * 5 * job.cleans_up)
    runs = 5 if mood == "flakes" else dice.choice([0, 0, 1, 2] if job.every else [1, 1, 2, 3])
    events = [(0, "mood", job.name, mood), *((15 * n, "run", job.name) for n in range(runs))]
    if remedy := dice.choice(_REMEDIES.get(mood, ("dismiss", None, None, None))):
        events += [(lasts + 50, remedy, job.name)]
    if dice.random() < 0.7:
        events += [(lasts + 61, "mood", job.name, "passes")]
        events += [(lasts + 62, "run", job.name)] * (not job.every or dice.random() < 0.4)
    return events


def _of_a_job(*kinds):
    return lambda dice, setting, _: [(0, dice.choice(kinds), dice.choice(setting.jobs).name)]


def _hold(begins, ends):
    def events(dice, setting, lasts):
        job = dice.choice(setting.jobs)
        target = dice.choice([job.name, job.name, job.host, HOME]) if begins == "mute" else job.name
        if dice.random() < 0.7:
            return [(0, begins, target, lasts)]
        return [(0, begins, target, 2 * lasts), (lasts, ends, target)]

    return events


def _wire(dice, setting):
    mail = ["mail"] * bool(setting.notifier)
    return dice.choice(["telegram", "telegram", *mail, *setting.machines])


def _outage(dice, setting, lasts):
    wire = _wire(dice, setting)
    return [(0, "cut", wire), (lasts, "mend", wire)]


def _links(dice, setting, lasts):
    """Long enough for machines to fall silent, and to come back apart."""
    if dice.random() < 0.6:
        return _outage(dice, setting, lasts)
    cuts = [(0, "cut", name) for name in setting.machines]
    return cuts + [(1500 + lasts * n, "mend", name) for n, name in enumerate(setting.machines)]


def _mishap(dice, setting, _):
    return [(0, dice.choice(["lose an answer", "die in a send"]), _wire(dice, setting))]


def _downtime(dice, setting, lasts):
    host = dice.choice([HOME, *setting.machines])
    lasts = dice.choice([0, lasts, lasts])
    looks = [(lasts * 3 // 4, "look", host)] * dice.randint(0, 1)
    return [(0, "stop", host), *looks, (lasts, "start", host)]


def _sleep(dice, setting, lasts):
    kind, value = dice.choice([("sleep", lasts)] * 3 + [("sleep", DAY + lasts), ("reboot", None)])
    return [] if setting.machines else [(0, kind, HOME, value)]


def _slip(dice, setting, lasts):
    host = dice.choice([HOME, *setting.machines])
    return [(0, "break the settings", host), (lasts, "fix the settings", host)]


def _restore(dice, setting, lasts):
    host = dice.choice([HOME, *setting.machines])
    return [(0, "save", host), (lasts, "restore", host)]


def _work(dice, setting, lasts):
    return [(0, "start work", HOME), (lasts, "show evidence", HOME)]


_REMEDIES = {
    "hangs": ("cancel", "release", "release", "speak", "lose the keeper", None),
    "shrinks": ("dismiss", None),
    "dirties": ("dismiss", None),
}
_TROUBLES = {
    "request": _of_a_job("run", "run", "repeat the request"),
    "rescue": _of_a_job("cancel", "release", "speak", "lose the keeper"),
    "dismissal": _of_a_job("dismiss"),
    "reload": _of_a_job("rename", "rename", "remove", "unschedule"),
    "mute": _hold("mute", "unmute"),
    "more mutes": _hold("mute", "unmute"),
    "pause": _hold("pause", "unpause"),
    "outage": _outage,
    "links": _links,
    "mishap": _mishap,
    "downtime": _downtime,
    "sleep": _sleep,
    "slip": _slip,
    "restore": _restore,
    "work": _work,
}
