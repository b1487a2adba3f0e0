"""The judge alone. The run is triggered and started at tick 0, with 15 minutes allowed."""

from dataclasses import replace

import pytest

from actions.base.clock import Moment
from actions.base.durations import DAY, HOUR
from actions.runs.folder import DriverVerdict, KeeperHeartbeat, Result, WorkerStatus
from actions.runs.judge import FolderEvidence, judge
from tests.rig.records import a_run

TRIGGERED = a_run()
STARTED = a_run(state="started")


def at(tick, *, clock_moved=0, boot="this boot"):
    return Moment(1000 + tick + clock_moved, tick, boot)


def beating(tick, allowed=900, **changes):
    worker = WorkerStatus(
        pid=7,
        started_at=1000,
        started_tick=0,
        heartbeat_at=1000 + tick,
        allowed=allowed,
        deadline_at=allowed and 1000 + allowed,
    )
    heartbeat = KeeperHeartbeat(keeper=6, tick=tick, worker=worker)
    return replace(FolderEvidence(claimed=True, locked=True, heartbeat=heartbeat), **changes)


def finished(cause="exit", status=0, **changes):
    return beating(30, locked=False, result=Result(cause=cause, status=status, at=1030), **changes)


HEALTHY = {
    "about to start": (TRIGGERED, FolderEvidence(), at(60)),
    "started while nobody looked": (TRIGGERED, beating(500), at(505)),
    "slept for 8 h": (STARTED, beating(20), at(25, clock_moved=8 * HOUR)),
    "slept before it started": (TRIGGERED, FolderEvidence(), at(1, clock_moved=8 * HOUR)),
    "clock set back": (STARTED, beating(20), at(25, clock_moved=-DAY)),
    "disk stalled for a minute": (STARTED, beating(20), at(20 + 10 + 60)),
    "being stopped at its deadline": (STARTED, beating(900), at(910)),
    "extended": (STARTED, beating(1000, allowed=1800), at(1005)),
    "no deadline": (STARTED, beating(DAY, allowed=None), at(DAY + 5)),
    "pulse torn under a live keeper": (STARTED, beating(20, heartbeat=None), at(25)),
    "pulse torn before anybody looked": (TRIGGERED, beating(500, heartbeat=None), at(505)),
    "asked to stop": (STARTED, beating(20, cancel_asked=True), at(25)),
}
DOOMED = {
    "no keeper came": (TRIGGERED, FolderEvidence(), at(61), "never started"),
    "keeper hung before the start": (
        TRIGGERED,
        FolderEvidence(claimed=True, locked=True, heartbeat=KeeperHeartbeat(keeper=6, tick=0)),
        at(61),
        "never started",
    ),
    "past its deadline": (STARTED, beating(905), at(911), "deadline"),
    "clock set back a day": (STARTED, beating(905), at(911, clock_moved=-DAY), "deadline"),
    "keeper died": (STARTED, beating(20, locked=False), at(21), "lost"),
    "keeper died, seen a day later": (STARTED, beating(20, locked=False), at(DAY), "lost"),
    "keeper died in the grace": (STARTED, beating(902, locked=False), at(903), "deadline"),
    "keeper died, heartbeat torn": (TRIGGERED, FolderEvidence(claimed=True), at(1), "lost"),
    "pulse deleted": (STARTED, FolderEvidence(), at(21), "lost"),
    "folder missing": (STARTED, FolderEvidence(fault="is missing"), at(21), "lost"),
    "heartbeat stale": (STARTED, beating(20), at(321), "stale heartbeat"),
    "rebooted": (STARTED, beating(20, locked=False), at(5, boot="next"), "restarted"),
    "rebooted before the start": (TRIGGERED, FolderEvidence(), at(5, boot="next"), "restarted"),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_run_is_left_alone(case):
    verdict = judge(*HEALTHY[case])
    assert (verdict.ending, verdict.suspicion) == (None, None)


@pytest.mark.parametrize("case", DOOMED)
def test_what_is_missing_raises_a_suspicion_that_names_the_cause(case):
    *facts, cause = DOOMED[case]
    verdict = judge(*facts)
    assert verdict.ending is None
    assert (verdict.suspicion.state, verdict.suspicion.cause) == ("failed", cause)
    assert verdict.suspicion.has_orphans == (cause != "restarted")


@pytest.mark.parametrize("now", [at(31), at(DAY), at(5, boot="next")])
@pytest.mark.parametrize("run", [TRIGGERED, STARTED])
def test_a_written_result_wins_over_every_suspicion(run, now):
    verdict = judge(run, finished(cancel_asked=True), now)
    assert (verdict.ending.state, verdict.ending.at, verdict.suspicion) == ("completed", 1030, None)


@pytest.mark.parametrize(
    ("evidence", "state", "reason"),
    [
        (finished(status=3), "failed", "exit 3"),
        (finished(status=-9), "failed", "killed by SIGKILL"),
        (finished("deadline"), "failed", "passed its 15 min deadline"),
        (finished("terminated"), "failed", "stopped from outside: its keeper was sent a signal"),
        (finished("cancelled"), "cancelled", None),
        (finished(verdict=DriverVerdict(reason="no proof", status=0)), "failed", "no proof"),
        (FolderEvidence(cancel_asked=True), "cancelled", None),
    ],
)
def test_only_a_plain_exit_0_is_completed(evidence, state, reason):
    ending = judge(TRIGGERED, evidence, at(31)).ending
    assert (ending.state, ending.reason) == (state, reason)


@pytest.mark.parametrize(
    ("cause", "status", "state", "reason"),
    [
        ("exit", -9, "failed", "out of memory"),
        ("exit", 137, "failed", "out of memory"),
        ("exit", 0, "completed", None),
        ("cancelled", -9, "cancelled", None),
        ("stopped by a shutdown", 0, "failed", "stopped by a shutdown"),
    ],
)
def test_a_kill_for_memory_explains_only_a_failure_of_the_worker(cause, status, state, reason):
    result = Result(cause=cause, status=status, at=1030, out_of_memory=True)
    ending = judge(STARTED, beating(30, locked=False, result=result), at(31)).ending
    assert (ending.state, ending.reason) == (state, reason)


def test_a_shutdown_that_did_not_wait_for_the_result_is_still_named():
    heartbeat = beating(20).heartbeat
    worker = heartbeat.worker.model_copy(update={"is_shutting_down": True})
    evidence = beating(20, locked=False, heartbeat=heartbeat.model_copy(update={"worker": worker}))
    assert judge(STARTED, evidence, at(5, boot="next")).suspicion.cause == "stopped by a shutdown"
