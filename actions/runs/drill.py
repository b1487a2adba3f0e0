"""failure-test: plants two doomed runs and lets the real judge, store and outbox deal with them."""

import uuid
from dataclasses import dataclass, replace

from actions.base import clock
from actions.keeper import files
from actions.runs import reconciler
from actions.runs.folder import KeeperHeartbeat, RunFolder, WorkerStatus
from actions.runs.freezing import new_folder
from actions.runs.judge import START_WITHIN
from actions.runs.notices import RunFailed
from store import outbox, runs
from store.cause import Cause
from store.database import Store, Writer
from store.runs import Run

NAME = "failure-test"

_PLANTED = (Cause.NEVER_STARTED, Cause.DEADLINE)
_TIMEOUT = 60.0
_AGE = START_WITHIN + _TIMEOUT


@dataclass(frozen=True, slots=True)
class Drill:
    runs: list[Run]
    alerts: list[int]
    """For each run, how many alerts the store holds after the first check."""
    repeat_alerts: int

    @property
    def passed(self) -> bool:
        return (
            tuple(run.cause for run in self.runs if run.state == "failed") == _PLANTED
            and self.alerts == [1, 1]
            and self.repeat_alerts == 0
        )


async def hold(store: Store, request: str | None = None) -> Drill:
    """Run the drill.

    Its outcome is read from the store, since the service may judge the runs first.
    """
    request = request or uuid.uuid4().hex
    async with store.write() as tx:
        planted = [await _plant(tx, store, cause, f"{request} {cause}") for cause in _PLANTED]
    await reconciler.reconcile(store, planted, mark_failed=True)
    first = [await _count_alerts(store, run) for run in planted]
    # Our records still say "open", as those of a second judge in a race would.
    findings = await reconciler.reconcile(store, planted, mark_failed=True)
    second = [await _count_alerts(store, run) for run in planted]
    return Drill([finding.run for finding in findings], first, sum(second) - sum(first))


async def _count_alerts(store: Store, run: Run) -> int:
    alerts = await outbox.about(store.read, outbox.subject_of(run.number), RunFailed)
    return sum(alert.revision for alert in alerts)


async def _plant(tx: Writer, store: Store, cause: Cause, request: str) -> Run:
    if earlier := await runs.by_request(tx, request):
        return earlier
    number, folder = await new_folder(tx, store, NAME)
    now = clock.now()
    then = replace(now, at=now.at - _AGE, tick=now.tick - _AGE)
    if cause == Cause.DEADLINE:
        _leave_a_late_heartbeat(folder, then, now)
    run = Run(
        number,
        run_id=f"{NAME}-{number}",
        action=NAME,
        origin="drill",
        request=request,
        command="",
        recovery="nothing, this failure was planted",
        boot=then.boot,
        triggered_at=then.at,
        triggered_tick=then.tick,
        timeout_seconds=_TIMEOUT,
        heartbeat_interval_seconds=_TIMEOUT,
        stale_after=2 * _AGE,
        stop_grace=1,
    )
    await runs.add(tx, run)
    return run


def _leave_a_late_heartbeat(folder: RunFolder, started: clock.Moment, now: clock.Moment) -> None:
    worker = WorkerStatus(
        pid=None,
        started_at=started.at,
        started_tick=started.tick,
        heartbeat_at=now.at,
        allowed=_TIMEOUT,
        deadline_at=started.at + _TIMEOUT,
    )
    folder.write(files.HEARTBEAT, KeeperHeartbeat(keeper=None, tick=now.tick, worker=worker))
