"""What rings is a change of a job's health. Every failure is counted, whether it rings or not.

A notice that later news overtakes before it is sent is folded into that news, so the last word
about a job is always true.
"""

from dataclasses import replace

from actions.health import mutes, registry, rules
from actions.health.mutes import EVERYTHING
from actions.health.rules import WRONG
from store import jobs, outbox, runs
from store.database import Store, Writer
from store.jobs import Health, Job
from store.outbox import Notice, subject_of
from store.runs import BY_HAND, Run


class RunFailed(Notice, kind="failure"):
    failures: int = 1
    """In a row."""
    since: float = 0
    latest: str | None = None
    """The id of the latest run, if that is not the one that raised the alert."""
    earlier: int = 0
    """Failures of the same incident before those in a row."""
    after_a_mute: bool = False


class Recovered(Notice, kind="recovered"):
    failures: int
    since: float
    was: Health = "failing"
    reason: str | None = None
    """Of the last failure, if its alert was never sent."""


class JobInTrouble(Notice, kind="job_trouble"):
    """It flaps or is late. Or it fails, and the run that failed has been pruned."""

    key: str
    name: str
    health: Health
    failures: int = 0
    since: float = 0
    results: str = ""
    reason: str | None = None


async def count(
    tx: Writer, run: Run, now: float, *, is_news: bool = True, needs_a_person: bool = False
) -> bool:
    """Take in a run that has ended. Return whether it belongs to a job.

    A failure that `needs_a_person` has an alert of its own, whatever `alert_after` says.
    """
    await jobs.mark_counted(tx, run.number)
    if (job := await registry.job_of(tx, run)) is None:
        return False
    job = rules.after(job, run)
    if job.kind == "one-off" and run.state != "failed":
        if run.state == "completed":
            await jobs.drop(tx, job.key)
        return True
    if run.state != "cancelled" or job.told == "late":
        insists = needs_a_person and run.state == "failed"
        job = await _tell(tx, job, now, run, insists=insists) if is_news else as_if_told(job, now)
    await jobs.put(tx, job)
    return True


async def look(store: Store, now: float) -> float:
    """Tell what only time brings about: a late line, a mute's end. Return when to come back."""
    muted, expected = await mutes.read(store.read), await jobs.expected(store.read)
    ended = [target for target, end in muted.ends.items() if end <= now]
    late = [
        job.key
        for job in expected
        if rules.health_of(job, now) == "late" != job.told and not muted.until(job, now)
    ]
    if ended or late:
        async with store.write() as tx:
            ends = (await mutes.read(tx)).ends
            await unmute(tx, [target for target in ended if ends.get(target, now + 1) <= now], now)
            for key in late:
                if job := await jobs.get(tx, key):
                    await jobs.put(tx, await _tell(tx, job, now))
    times = [*muted.ends.values(), *(job.late_at or 0 for job in expected)]
    return min((time for time in times if time > now), default=float("inf"))


async def unmute(tx: Writer, targets: list[str], now: float) -> None:
    """What is still wrong is told again, and so is what has come right since its alert."""
    for target in targets:
        await mutes.drop(tx, target)
    for job in await jobs.everything(tx) if targets else ():
        if {EVERYTHING, *mutes.targets_of(job)}.intersection(targets):
            told = await _tell(tx, job, now, after_a_mute=True)
            if told != job:
                await jobs.put(tx, told)


async def _tell(
    tx: Writer,
    job: Job,
    now: float,
    run: Run | None = None,
    *,
    after_a_mute: bool = False,
    insists: bool = False,
) -> Job:
    # A failure that is found more than a day late has not lapsed: nobody has heard of it yet.
    as_of = run.completed_at or now if run and not job.recurs else now
    word = _word_for(replace(job, alert_after=1) if insists else job, as_of)
    is_muted = (await mutes.read(tx)).until(job, now)
    is_an_answer = run is not None and (insists or run.origin in BY_HAND) and word == "failing"
    if word == job.told and not ((is_an_answer or after_a_mute) and word in WRONG and not is_muted):
        if run and word in WRONG:
            await _revise(tx, job, word)
        return job if word in WRONG or job.failures else _closed(job)
    if is_muted:
        return job
    if rules.has_lapsed(job, as_of):
        return _closed(job)
    job, has_folded_an_alert = await _fold(tx, job)
    notice, about = await _notice(tx, job, word, after_a_mute, has_folded_an_alert)
    if run and run.state == "cancelled":  # A late line has come, and given no result.
        notice = _in_trouble(job, word)
    subject = subject_of(about) if about and not isinstance(notice, JobInTrouble) else "job"
    episode = "" if run and about == run.number and subject != "job" else f"{job.key} {now}"
    is_alert = word in WRONG or has_folded_an_alert
    stored = notice.addressed(subject, now, episode, run=about, alert=is_alert)
    stored = replace(stored, incident=job.key)
    job = replace(job, told=word, notice=await outbox.post(tx, stored), notice_answers=is_an_answer)
    return job if word in WRONG else _closed(job)


def _word_for(job: Job, now: float) -> Health:
    health = rules.health_of(job, now)
    is_held = health == "failing" and job.failures < job.alert_after and job.told == "ok"
    return health if health in WRONG and not is_held else "ok"


def as_if_told(job: Job, now: float) -> Job:
    word = _word_for(replace(job, late_at=None), now)
    return replace(job, told=word) if word in WRONG or job.failures else _closed(job)


def _closed(job: Job) -> Job:
    return replace(job, told="ok", incident_failures=0, incident_since=None)


async def _fold(tx: Writer, job: Job) -> tuple[Job, bool]:
    """Withdraw its last notice, if that still waits. Return too whether it was an alert."""
    last = await outbox.by_id(tx, job.notice)
    if last is None or last.sent_revision or job.notice_answers:
        return job, False
    await outbox.mark_sent(tx, last, None, None)
    if last.kind == Recovered.kind:  # Nobody has heard of the recovery, so the incident goes on.
        over = Recovered.read(last)
        failures = job.incident_failures + over.failures
        job = replace(job, incident_failures=failures, incident_since=over.since)
    return job, last.alert


async def _notice(
    tx: Writer, job: Job, word: Health, after_a_mute: bool, is_the_first_word: bool
) -> tuple[Notice, int | None]:
    run = await runs.by_number(tx, job.last_result_run or 0)
    if word == "ok" and run:
        reason = job.last_reason if is_the_first_word and job.incident_failures else None
        since = job.incident_since or job.due_at or 0
        return Recovered(job.incident_failures, since, job.told, reason), run.number
    if word == "failing" and run:
        return replace(_failed(job), after_a_mute=after_a_mute), run.number
    return _in_trouble(job, word), run.number if run and word != "late" else None


async def _revise(tx: Writer, job: Job, word: Health) -> None:
    """An alert that went out in a digest has no message to edit. Its all-clear has the count."""
    last = await outbox.by_id(tx, job.notice)
    if last is None or (last.sent_revision and last.message_id is None):
        return
    notice: Notice = _in_trouble(job, word)
    if last.kind == RunFailed.kind:
        latest = await runs.by_number(tx, job.last_result_run or 0)
        notice = replace(_failed(job), latest=latest.run_id if latest else None)
    await outbox.revise(tx, last.subject, notice, last.episode)


def _failed(job: Job) -> RunFailed:
    earlier = max(0, job.incident_failures - job.failures)
    return RunFailed(job.failures, job.incident_since or 0, earlier=earlier)


def _in_trouble(job: Job, word: Health) -> JobInTrouble:
    since = job.due_at if word == "late" else job.incident_since
    facts = job.incident_failures, since or 0, job.results, job.last_reason
    return JobInTrouble(job.key, job.name, word, *facts)
