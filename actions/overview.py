"""What is wrong now, with what no service may have been there to record."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from actions.base import clock
from actions.catalogue.catalogue import SELF_TEST
from actions.health import mutes
from actions.jobs import survey
from actions.jobs.survey import Watched
from actions.problems import recording, rules
from actions.runs import alarms, reconciler
from actions.runs.reconciler import Finding
from store import runs
from store.database import Store
from store.problems import Problem
from store.runs import Run


async def problems(
    store: Store,
    watched: Watched,
    findings: Sequence[Finding],
    of_features: Sequence[Problem] = (),
) -> list[Problem]:
    """Each with the end of its mute, and the most pressing first."""
    db, now = store.read, clock.now().at
    found = await survey.current(db, watched, now)
    found += [alarm.as_a_problem for alarm in alarms.raised(store.folder).values()]
    for finding in findings:
        if finding.suspicion and not (run := finding.run).is_a_drill:
            found = [each for each in found if (each.run, each.kind) != (run.number, "stuck")]
            found += [rules.overdue(*await recording.subject_of(db, run), run, finding.suspicion)]
    muted = await mutes.read(db)

    def with_its_mute(problem: Problem) -> Problem:
        ours = None if problem.kind == "fault" else muted.until(problem.subject, now)
        return replace(problem, muted_until=max(ours or 0, problem.muted_until or 0) or None)

    listed = map(with_its_mute, [*found, *of_features])
    return sorted(listed, key=_urgency)


def _urgency(problem: Problem) -> tuple[bool, bool, int, float, str]:
    """runvigil's own trouble comes first, since it puts all the rest in doubt."""
    is_muted = bool(problem.muted_until)
    return is_muted, not problem.casts_doubt, problem.rank, -problem.since, problem.name


def stage_of(state: str, waiting_for: str | None, is_overdue: bool) -> str:
    """The word under which status counts an open run."""
    if is_overdue:
        return "overdue"
    return "running" if state == "started" else "waiting" if waiting_for else "starting"


async def stop_all_orphans(store: Store) -> None:
    """For a terminal verb that has failed a run: there may be no service to do it."""
    await asyncio.gather(
        *(reconciler.stop_orphans(store, run) for run in await runs.live(store.read))
    )


def self_test_passed(run: Run) -> bool:
    """The whole chain has shown itself: a start, a heartbeat, output and a result."""
    signs = run.heartbeat_at is not None and run.output_at is not None
    return run.action == SELF_TEST and run.state == "completed" and signs
