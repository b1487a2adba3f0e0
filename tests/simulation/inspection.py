"""Holds the product's views, and what its channels were told, against the model's truth."""

from collections import Counter
from math import inf

from bot.metrics.measuring import figures
from bot.views import jobs_everywhere, overview_of
from tests.simulation import checks
from tests.simulation.checks import View
from tests.simulation.model import Job
from tests.simulation.scenarios import HOME, MINUTE

QUIET = 12
"""A moment is quiet if nothing is to happen for this long, which outlasts pacing and backoff."""
FALLS_BACK_AFTER = 2 * MINUTE


class Breach(Exception):
    pass


class Inspector:
    def __init__(self, world):
        self._world = world
        self._model, self._clock, self._scenario = world.model, world.clock, world.scenario
        self.breaches = []
        self._checks = 0
        self._unheard_since = {}

    async def check(self, every_view=False):
        self._checks += 1
        for subject in self._model.subjects:
            subject.sum_up()
            self._world.reached.update(f"wrong: {kind}" for kind in subject.truth.wrong)
        for name, host in self._world.hosts.items():
            if host.loops:
                await self.check_the_views(name, every_view)
        for subject in self._model.subjects:  # What it was told may be out of date, as in a mute.
            subject.truth.is_muted |= subject.host.stale_since is not None
        truths = {subject.name: subject.truth for subject in self._model.subjects}
        for reader in self._world.readers:
            rests = 5 * MINUTE if reader.name == "mail" else 10
            is_resting = reader.failed_at + rests > self._clock.tick
            reader.record.is_reachable = self._model.hosts[HOME].is_up and not (
                reader.is_cut or is_resting
            )
            reader.record.is_a_fallback = (reader.name, self._scenario.notifier) == (
                "mail",
                "fallback",
            )
        channels = [reader.record for reader in self._world.readers]
        history = {name: truth.failures for name, truth in truths.items()}
        self.breaches += checks.breaches(truths, channels, [], history, self._model.starts)
        self.breaches += self._the_fallback_steps_in(truths, *channels)
        self.breaches += _what_has_passed_was_told(truths, channels)
        self._world.reached["quiet moment"] += 1
        self.stop_at_a_breach()

    def stop_at_a_breach(self):
        if self.breaches:
            raise Breach(self.breaches[0])

    def _the_fallback_steps_in(self, truths, telegram, mail=None):
        """With an alert that Telegram has not had for all of the fallback's delay."""
        if not (mail and mail.is_a_fallback and mail.is_reachable):
            self._unheard_since = {}
            return
        now, before, self._unheard_since = self._clock.tick, self._unheard_since, {}
        for name, truth in truths.items():
            is_owed = any(each.is_owed and each.ended == inf for each in truth.incidents)
            last = [word for channel in (telegram, mail) for word in channel.about(name)[-1:]]
            if is_owed and not truth.is_muted and all(word.closes for word in last):
                since = self._unheard_since[name] = before.get(name, now)
                self._world.reached["waits for the fallback"] += 1
                if now - max(since, self._tick_of_its_start) > FALLS_BACK_AFTER + QUIET:
                    yield f"silence: neither Telegram nor its fallback has heard of {name}"

    @property
    def _tick_of_its_start(self):
        return self._clock.tick - (self._clock.at - self._model.hosts[HOME].awake_since)

    async def check_the_views(self, name, every_view):
        """The status each time, and the list of jobs and the metrics by turns."""
        app, own = self._world.hosts[name].app, self._model.hosts[name]
        shown = [each for each in self._model.subjects if self._is_shown(each, own)]
        jobs = {each.name: each for each in shown if isinstance(each, Job) and not each.is_removed}
        truths = {each.name: each.truth for each in shown}
        jobs_truths = {key: truths[key] for key in jobs}

        def view(title, pairs, of, has_kinds=True):
            wrong = {}
            for key, kind in pairs:
                if (subject := self._world.subject_of(key, name)) and subject.name in of:
                    wrong.setdefault(subject.name, set()).add(kind)
            self.breaches += checks.green_is_true(
                of, [View(f"{title} of {name}", wrong, has_kinds)]
            )

        seen = await overview_of(app)
        view("the status", ((each.subject, each.kind) for each in seen.problems), truths)
        statuses = seen.jobs
        if every_view or self._checks % 4 == 1 or (self._scenario.machines and name == HOME):
            statuses, _ = await jobs_everywhere(app)
            view("the jobs", ((s.name, p.kind) for s in statuses for p in s.problems), jobs_truths)
        view("the health", ((s.name, "?") for s in statuses if s.is_wrong), jobs_truths, False)
        if every_view or self._checks % 4 == 3:
            healthy = (await figures(app)).healthy.items()
            view(
                "the metrics", ((key, "?") for key, well in healthy if not well), jobs_truths, False
            )
        history = Counter()
        for status in statuses:
            if (job := self._world.subject_of(status.name)) and job.name in jobs:
                history[job.name] += status.job.failed
                self._check_its_holds(job, status)
        self.breaches += checks.every_failure_is_counted(jobs_truths, [], history)

    def _is_shown(self, subject, host):
        if subject.host is host:
            return host.is_up or subject is not self._model.files[host.name]
        return host.name == HOME and host.is_up and not subject.host.stale_since

    def _check_its_holds(self, job, status):
        now = self._clock.at
        is_muted = bool(job.mutes.end(now) or job.host.mutes.end(now))
        is_paused = bool(job.plan.every and job.pauses.end(now))
        if (is_muted, is_paused) != ((status.muted_until or 0) > now, status.paused):
            self.breaches.append(f"hidden hold: {job.name} has {is_muted=}, {is_paused=}")


def _what_has_passed_was_told(truths, channels):
    """Also where it had no failure to count."""
    for channel in (each for each in channels if each.is_reachable and not each.is_a_fallback):
        for name, truth in truths.items():
            owed = [
                each.began for each in truth.incidents if each.is_owed and not each.is_set_aside
            ]
            words = channel.about(name)[-1:]  # An alert that still stands covers what came later.
            heard_at = max((word.at if word.closes else inf for word in words), default=0)
            if not (truth.wrong or truth.is_muted) and heard_at < max(owed, default=0):
                yield f"silence: {channel.name} never heard of the last trouble of {name}"
