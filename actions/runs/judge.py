"""The judge: a pure function of a record, the evidence in its folder and the time."""

from dataclasses import dataclass, field, replace

from actions.base.clock import Moment
from actions.base.durations import MINUTE, worded
from actions.base.phrases import failure_reason, status_reason
from actions.catalogue.launch import EXEC
from actions.keeper.files import TROUBLE_TIMEOUT
from actions.problems.warnings import NearDeadline, OutputLost, Quiet, RunWarning, Slow, warnings_of
from actions.runs.admission import FOR_A_PLACE
from actions.runs.folder import DriverVerdict, KeeperHeartbeat, Progress, Result, WorkerStatus
from store.cause import SKIPPED, Cause
from store.runs import Ending, Heartbeat, Run

START_WITHIN = 60
OVERDUE_SLACK = 5
WARN_OF_DEADLINES_FROM = 10 * MINUTE
EXTEND_STEP = 15 * MINUTE


@dataclass(frozen=True, slots=True)
class FolderEvidence:
    """What a run's folder shows.

    A keeper has `claimed` the run, and holds it while it is `locked`.
    """

    fault: str | None = None
    """What is wrong with the folder itself."""
    claimed: bool = False
    locked: bool = False
    cancel_asked: bool = False
    was_told: bool = False
    heartbeat: KeeperHeartbeat | None = None
    result: Result | None = None
    progress: Progress | None = None
    verdict: DriverVerdict | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the judge concludes of a run."""

    heartbeat: Heartbeat | None = None
    warnings: list[RunWarning] = field(default_factory=list)
    ending: Ending | None = None
    """An end that the evidence states. Any reader records it."""
    suspicion: Ending | None = None
    """An end inferred from what is missing. Only those who were asked to judge record it."""
    was_told: bool = False
    """The run's alert was sent from a database that has since been lost."""


def judge(run: Run, evidence: FolderEvidence, now: Moment) -> Verdict:
    verdict = _judge(run, evidence, now)
    return replace(verdict, was_told=True) if evidence.was_told else verdict


def _judge(run: Run, evidence: FolderEvidence, now: Moment) -> Verdict:
    heartbeat = evidence.heartbeat
    worker = heartbeat.worker if heartbeat else None
    latest = _heartbeat_of(worker, evidence.progress) if worker else None
    warnings = _warnings(run, worker, now) if worker else warnings_of(run)
    if evidence.result:
        result = evidence.result
        if evidence.verdict and evidence.progress and evidence.progress.report.is_settled:
            result = result.model_copy(update={"cause": Cause.EXIT})
        return Verdict(
            latest, warnings, _with_usage(_stated_ending(result, evidence.verdict, worker), result)
        )
    # The request was read before the claim, and a keeper looks for it after its own claim.
    if evidence.cancel_asked and not evidence.claimed:
        return Verdict(latest, warnings, Ending("cancelled", Cause.CANCELLED, now.at))
    doubt = _suspicion_by_timestamps(run, now) if run.imported else _suspicion(run, evidence, now)
    if doubt is None:
        return Verdict(latest, warnings)
    cause, reason = doubt
    may_live_on = run.boot == now.boot and not run.imported and cause != Cause.WAIT_LIMIT
    suspicion = Ending("failed", cause, now.at, reason, has_orphans=may_live_on)
    return Verdict(latest, warnings_of(run), suspicion=suspicion)


def _with_usage(ended: Ending, result: Result) -> Ending:
    """Add the resource usage. A kill for memory overrides any other cause of a failure."""
    if result.out_of_memory and result.cause == Cause.EXIT and ended.state == "failed":
        ended = replace(ended, cause=Cause.OUT_OF_MEMORY, reason="out of memory", quote=None)
    return replace(
        ended, cpu_seconds=result.cpu_seconds, peak_memory_bytes=result.peak_memory_bytes
    )


def _stated_ending(
    result: Result, verdict: DriverVerdict | None, worker: WorkerStatus | None
) -> Ending:
    """The ending that the keeper's result and the driver's verdict state."""
    lacks_a_verdict = verdict is None and worker is not None and worker.is_a_driver
    status = verdict.status if verdict else None if lacks_a_verdict else result.status
    ended = Ending("failed", result.cause, result.at, exit_code=status)
    match result.cause:
        case Cause.CANCELLED:
            return replace(ended, state="cancelled")
        case Cause.DEADLINE:
            how_far = verdict.reason if verdict and verdict.cause == Cause.DEADLINE else None
            passed = _passed(worker.allowed if worker else None)
            return replace(ended, reason=f"{how_far}: {passed}" if how_far else passed)
        case Cause.TERMINATED:
            return replace(ended, reason="stopped from outside: its keeper was sent a signal")
        case Cause.SHUTDOWN:
            return replace(ended, reason=Cause.SHUTDOWN.value)
        case Cause.LAUNCH:
            return replace(ended, reason=result.detail)
    if result.is_a_skip or (verdict and verdict.reason == SKIPPED):
        return replace(ended, state="cancelled", cause=Cause.CANCELLED, reason=SKIPPED)
    if lacks_a_verdict:
        return _without_a_verdict(ended, result.status)
    if verdict:
        ended = replace(ended, artifact=verdict.artifact, artifact_matched=verdict.artifact_matched)
        if verdict.cause == Cause.CANCELLED:
            return replace(ended, state="cancelled", cause=verdict.cause)
        if verdict.reason:
            reason = ": ".join(filter(None, [verdict.reason, verdict.quote]))
            ended = replace(ended, quote=verdict.quote, quote_withheld=verdict.quote_withheld)
            return replace(ended, cause=verdict.cause, reason=reason)
    if (verdict.passed or status == 0) if verdict else result.exited_well:
        return _completed(ended, verdict)
    return replace(ended, reason=failure_reason(status))


def _completed(ended: Ending, verdict: DriverVerdict | None) -> Ending:
    if verdict:
        ended = replace(ended, proof_bytes=verdict.proof_bytes, shared_files=len(verdict.shared))
    return replace(ended, state="completed")


def _without_a_verdict(ended: Ending, drivers_status: int | None) -> Ending:
    """The ending of a run whose driver left no verdict.

    A driver exits 0 only if all is well. Any other status is its own, and not the worker's.
    """
    if drivers_status == 0:
        return replace(ended, state="completed")
    how = f"was {status_reason(drivers_status)}" if (drivers_status or 0) < 0 else "stopped short"
    return replace(ended, cause=Cause.DRIVER, reason=f"its driver {how}, and left no verdict")


def _suspicion(run: Run, evidence: FolderEvidence, now: Moment) -> tuple[Cause, str] | None:
    """Why a run that has no result should be failed, if it should."""
    # The service can launch a registered action at any time. The others need whoever asked.
    has_a_launcher = run.boot == now.boot if run.parent else run.action != EXEC
    if run.waiting_for and has_a_launcher and not (evidence.fault or evidence.claimed):
        return _waited_too_long(run) if run.has_waited_too_long(now.boot, now.tick) else None
    heartbeat = evidence.heartbeat
    worker = heartbeat.worker if heartbeat else None
    if worker and worker.is_shutting_down and not evidence.locked:
        return Cause.SHUTDOWN, "stopped by a shutdown, which did not wait for its end"
    if run.boot != now.boot:
        return Cause.RESTARTED, "machine restarted during the run"
    if evidence.fault:
        return Cause.LOST, f"its run folder {evidence.fault}"
    deadline = worker.started_tick + worker.allowed if worker and worker.allowed else float("inf")
    keeper_gone = not evidence.locked and (evidence.claimed or run.state == "started")
    # Whichever came first is the cause: a keeper that died in time did not miss its deadline.
    if keeper_gone and not (heartbeat and heartbeat.tick > deadline):
        return Cause.LOST, "its keeper is gone and left no result"
    overdue_at = deadline + run.stop_grace + run.clean_up_time + OVERDUE_SLACK
    if worker and (keeper_gone or now.tick > overdue_at):
        return Cause.DEADLINE, f"{_passed(worker.allowed)} with no result"
    # A torn heartbeat under a live keeper says nothing either way, and its next beat fixes it.
    has_not_started = run.state == "triggered" and not worker and (heartbeat or not evidence.locked)
    # A driver goes on trying to launch its child for as long as it waits out any trouble.
    allowed = START_WITHIN + (TROUBLE_TIMEOUT if run.parent and not evidence.claimed else 0)
    if has_not_started and now.tick - run.triggered_tick > allowed:
        return _never_started(allowed)
    if heartbeat and worker and now.tick - heartbeat.tick > run.stale_after:
        return _stale(now.tick - heartbeat.tick)
    return None


def _suspicion_by_timestamps(run: Run, now: Moment) -> tuple[Cause, str] | None:
    """The same for an imported record, which has no keeper and only its own timestamps."""
    if run.state == "triggered":
        grace = (run.imported or {}).get("trigger_grace_seconds") or START_WITHIN
        return _never_started(grace) if now.at - run.triggered_at > grace else None
    if run.deadline_at and now.at > run.deadline_at:
        return Cause.DEADLINE, f"{_passed(run.timeout_seconds)} with no result"
    age = now.at - (run.heartbeat_at or run.started_at or run.triggered_at)
    return _stale(age) if age > run.stale_after else None


def _waited_too_long(run: Run) -> tuple[Cause, str]:
    limit = f"its wait_limit of {worded(run.wait_limit or 0)}"
    if run.behind or run.waiting_for in FOR_A_PLACE:
        return Cause.WAIT_LIMIT, f"passed {limit}, waiting for {run.waiting_for}"
    return Cause.WAIT_LIMIT, f"passed {limit}: no service was there to start it"


def _never_started(grace: float) -> tuple[Cause, str]:
    return Cause.NEVER_STARTED, f"never started within {grace:g} s"


def _stale(age: float) -> tuple[Cause, str]:
    return Cause.STALE_HEARTBEAT, f"its heartbeat went stale: none for {worded(age)}"


def _passed(allowed: float | None) -> str:
    return f"passed its {worded(allowed)} deadline" if allowed else "passed its deadline"


def _heartbeat_of(worker: WorkerStatus, progress: Progress | None) -> Heartbeat | None:
    if worker.is_a_driver and progress is None:
        return None  # The driver has started, and what it drives may yet fail to.
    times = worker.started_at, worker.heartbeat_at, worker.output_at, worker.deadline_at
    if progress is None:
        return Heartbeat(worker.pid, *times)
    return Heartbeat(progress.pid or worker.pid, *times, progress.report)


def _warnings(run: Run, worker: WorkerStatus, now: Moment) -> list[RunWarning]:
    warnings: list[RunWarning] = []
    if worker.quiet:
        warnings.append(Quiet(worker.silences, worker.quiet))
    if worker.output_fault:
        warnings.append(OutputLost(worker.output_fault))
    if run.slow_after and not worker.is_held and now.tick - worker.started_tick > run.slow_after:
        warnings.append(Slow(round(run.slow_after)))
    timeout, allowed = run.timeout_seconds, worker.allowed
    if timeout and allowed and timeout >= WARN_OF_DEADLINES_FROM:
        last_stretch = (timeout if allowed == timeout else EXTEND_STEP) / 5
        if now.tick - worker.started_tick >= allowed - last_stretch:
            warnings.append(NearDeadline(round(allowed)))
    return warnings
