"""When a job has a problem, and how that ends. Pure: the time is an argument.

Each rule takes the open problems that it is about, and returns them as they now are, with new ones.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from actions.base.durations import MINUTE
from actions.base.phrases import size_in_words
from actions.health import rules as health
from actions.health import usual
from actions.problems.warnings import NearDeadline, OutputLost, Quiet, Slow, warnings_of
from store.jobs import Job
from store.problems import Problem
from store.runs import BY_HAND, Ending, Run
from store.steps import StepRuns

LATE, STUCK, SHRUNK, TRANSCRIPT = "late", "stuck", "shrunk", "transcript"
"""The keys of the problems that a job has only one of."""
WHY_STUCK = "limit", "deadline", "quiet", "slow"
"""The most pressing first."""

DISMISSED, LAPSED = "It was dismissed.", "It no longer counts, after a day."

_PAST_ITS_LIMIT_AFTER = 5 * MINUTE
"""An agent that still runs this long after its next try has got through."""


@dataclass(frozen=True, slots=True)
class Overdue:
    """A due time that has had no run."""

    due_at: float
    late_at: float
    rings_from: float
    """A service that has only just come back may yet catch up."""
    why: str | None
    in_its_way: Run | None = None


def by_its_results(
    job: Job, known: Sequence[Problem], now: float, result: Run | None = None
) -> Iterator[Problem]:
    """`result` is the run that has just been counted, if one has."""
    kind, key = health.by_results(job), f"results {job.incident_since}"
    old = next((each for each in known if each.key.startswith("results")), None)
    is_wrong = kind in ("failing", "flapping") and not health.has_lapsed(job, now)
    if old and kind == "ok":
        passed = old.ended(job.last_result_at or now, "recovered")
        passed = passed.with_cautions(job.last_cautions)
        yield replace(passed, run=job.last_result_run, run_id=_id_of_its_result(job, result))
    elif old and not (is_wrong and old.key == key):
        why = DISMISSED if job.is_dismissed else LAPSED
        yield old.ended(now, why, is_set_aside=True)
    if not is_wrong:
        return
    if not (old and old.key == key):
        old = Problem(job.key, job.name, "failing", job.incident_since or now, key=key)
    is_an_answer = result is not None and result.origin in BY_HAND and kind == "failing"
    is_new = old.run != job.last_result_run
    yield replace(
        old,
        name=job.name,
        kind="flapping" if kind == "flapping" else "failing",
        reason=job.last_reason,
        run=job.last_result_run,
        run_id=_id_of_its_result(job, result) if is_new else old.run_id,
        raised_by=old.raised_by
        if old.kind == kind and old.raised_by and old.is_worth_an_alert and not is_an_answer
        else job.last_result_run,
        failures=job.incident_failures,
        alert_after=job.alert_after if kind == "failing" else 0,
        insists=old.insists + (is_an_answer and job.failures >= job.alert_after),
        facts={"in_a_row": job.failures, "results": job.results},
    )


def _id_of_its_result(job: Job, result: Run | None) -> str | None:
    """Its last run may be a later one, which has no result."""
    is_its_last = job.kind == "one-off" or f"{job.last_run_id}".endswith(f"-{job.last_result_run}")
    return result.run_id if result else job.last_run_id if is_its_last else None


def late(
    job: Job, known: Sequence[Problem], overdue: Overdue | None, going: Run | None, now: float
) -> Iterator[Problem]:
    """`going` is the job's open run, which holds the alert back. Only a result ends lateness."""
    old = _keyed(known, LATE)
    if overdue and overdue.late_at <= now:
        new = Problem(job.key, job.name, "late", overdue.late_at, key=LATE, is_quiet=True)
        old = _of(old or replace(new, facts={"due_at": overdue.due_at}), overdue.in_its_way)
        is_quiet = old.is_quiet and now < overdue.rings_from
        facts = old.facts | {"cause": overdue.why or old.facts.get("cause")}
        yield replace(old, reason=overdue.why, is_quiet=is_quiet, is_held=False, facts=facts)
    elif old and going:
        yield replace(_of(old, going), reason=f"{going.run_id} has no result yet", is_held=True)
    elif old and old.run:
        yield replace(_of(old, None), reason=f"{old.run_id} gave no result", is_held=False)


def no_longer_late(job: Job, known: Sequence[Problem], result: Run) -> Iterator[Problem]:
    """A cron line is still late after a run by hand, or one that began before its time."""
    is_still_missing = job.late_at is not None and job.late_at <= (result.completed_at or 0)
    if (old := _keyed(known, LATE)) and not is_still_missing:
        how = {"completed": "passed", "failed": "failed"}.get(result.state, "had nothing to do")
        old = replace(old, reason=old.facts.get("cause"))
        yield _ended_by(old, result, f"has come again, and {how}")


def shrunk(job: Job, known: Sequence[Problem], success: Run) -> Iterator[Problem]:
    old = _keyed(known, SHRUNK)
    if success.number <= job.sizes_from:  # It began before a smaller size was accepted.
        success = replace(success, usual_bytes=success.usual_bytes and job.usual_bytes)
    if usual.is_small(success):
        size, before = success.proof_bytes or 0, success.usual_bytes or 0
        old = old or Problem(job.key, job.name, "shrunk", success.completed_at or 0, key=SHRUNK)
        reason = f"{size_in_words(size)}, usually {size_in_words(before)}"
        yield replace(_of(old, success), reason=reason, facts={"bytes": size})
    elif old:
        how = "passed, at its usual size" if success.usual_bytes else "passed"
        yield _ended_by(old, success, how)


def clean_ups(
    subject: str, name: str, known: Sequence[Problem], pipeline: Run, plan: StepRuns
) -> Iterator[Problem]:
    """Open a problem for each clean-up left undone by an ended pipeline whose steps had begun."""
    found = {}
    for step, child in plan if any(child for _, child in plan) else ():
        if step.is_a_clean_up and not (child and (child.state == "completed" or child.was_skipped)):
            choices = (child or pipeline).choices
            key, at = " ".join(["clean-up", step.name, *choices]), pipeline.completed_at or 0
            old = _keyed(known, key) or Problem(subject, name, "clean-up", at, key=key, insists=1)
            facts = {"action": step.name, "choices": choices}
            found[key] = replace(_of(old, pipeline), reason=_undone(step.name, child), facts=facts)
    yield from found.values()


def _undone(name: str, child: Run | None) -> str:
    if child and child.state == "failed":
        return f"{child.run_id} failed: {child.own_reason}"
    return f"{child.run_id} did not finish" if child and child.started_at else f"{name} did not run"


def cleaned_up(known: Sequence[Problem], success: Run) -> Iterator[Problem]:
    """End the clean-ups that this success has done, whether in a pipeline or by itself.

    A clean-up that never ran is recorded with all its pipeline's choices, so a subset matches.
    """
    for old in known:
        ours, owed = [*success.choices], [*old.facts["choices"]]
        is_the_same = ours == owed or Counter(ours) < Counter(owed)
        if old.facts["action"] == success.action and is_the_same:
            yield _ended_by(old, success, "passed, so the clean-up is done")


def of_an_open_run(subject: str, name: str, run: Run, now: float) -> Iterator[Problem]:
    def stuck(why: str, reason: str, **facts: object) -> Problem:
        found = Problem(subject, name, "stuck", now, reason, STUCK, facts={"why": why, **facts})
        return _of(found, run)

    limit = None if run.parent else run.report.limit  # A child's limit is its parent's too.
    if (
        limit
        and limit.retry_at
        and (run.heartbeat_at or 0) < limit.retry_at + _PAST_ITS_LIMIT_AFTER
    ):
        yield stuck("limit", f"waits for {limit.agent}: {limit.cause}", retry_at=limit.retry_at)
    for warning in warnings_of(run):
        match warning:
            case NearDeadline():
                yield stuck("deadline", "is near its deadline")
            case Quiet():
                yield stuck("quiet", "is quiet", uses_cpu=warning.cpu == "busy")
            case Slow() if run.report.question is None:  # Otherwise its operator is the slow one.
                yield stuck("slow", "is slow")
            case OutputLost(why):
                reason = f"could not write its transcript: {why}"
                yield _of(Problem(subject, name, "fault", now, reason, TRANSCRIPT), run)


def overdue(subject: str, name: str, run: Run, suspicion: Ending) -> Problem:
    """For a view: a run that the judge would fail, and has not yet."""
    since, reason = run.heartbeat_at or run.triggered_at, f"overdue: {suspicion.reason}"
    return _of(Problem(subject, name, "stuck", since, reason, facts={"is_overdue": True}), run)


def no_longer_warned(old: Problem, latest: Run | None, goes_on: bool, now: float) -> Problem:
    """`latest` is the last attempt of its run, and `goes_on` says that the whole is still open.

    A hang that ends in a retry or in its pipeline's failure is one incident with what follows.
    """
    if latest is None:
        return old.ended(now, "Its run is no longer on record.", is_set_aside=True)
    if latest.is_open and latest.number == old.run:
        hows = {"quiet": "has output again", "deadline": "has more time"}
        return _ended_by(old, latest, hows.get(old.facts.get("why", ""), "goes on"), now)
    if goes_on and latest.state != "completed" and old.kind == "stuck":
        return replace(old, reason="was stuck and has ended, with more to come", facts={})
    hows = {"completed": "has completed", "failed": "has failed"}
    return _ended_by(old, latest, hows.get(latest.state, "was cancelled"), now)


def set_aside(known: Iterable[Problem], why: str, now: float) -> Iterator[Problem]:
    """End the problems of a job that has gone. A run of it that is still going stays stuck."""
    ours = (each for each in known if each.key not in (STUCK, TRANSCRIPT))
    return (each.ended(now, why, is_set_aside=True) for each in ours)


def can_be_dismissed(problem: Problem, job: Job | None) -> bool:
    """The failure of a job that recurs cannot be dismissed: only a pass ends it."""
    if problem.kind in ("failing", "flapping"):
        return job is not None and not job.recurs
    return problem.kind in ("shrunk", "clean-up") or "can_be_dismissed" in problem.facts


def _keyed(known: Sequence[Problem], key: str) -> Problem | None:
    return next((each for each in known if each.key == key), None)


def _of(problem: Problem, run: Run | None) -> Problem:
    return replace(problem, run=run.number if run else None, run_id=run.run_id if run else None)


def _ended_by(problem: Problem, run: Run, how: str, now: float = 0) -> Problem:
    ended = _of(problem.ended(run.completed_at or now, how), run).with_cautions(run.passed_with)
    is_good = run.is_open or run.state == "completed" or run.was_skipped
    return ended if is_good else replace(ended, facts=problem.facts | {"is_no_good_news": True})
