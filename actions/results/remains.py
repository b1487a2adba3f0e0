"""The branches and worktrees that are a run's own, by the records. It does not look at git."""

from dataclasses import dataclass, field

from actions.catalogue.launch import resume_key
from actions.driver.worktree import BRANCHES
from store import branches, runs
from store.database import Reader
from store.runs import Run


@dataclass(slots=True)
class Remains:
    run: Run
    runs: list[Run] = field(default_factory=list)
    """It, the runs that it resumes or that resume it, those that it offered, and all below them."""
    branches: set[str] = field(default_factory=set)
    in_use_by: Run | None = None


def has_some(run: Run) -> bool:
    report = run.report
    return bool(report.branch) and not (run.is_open or report.is_discarded or report.offered_by)


async def every(db: Reader) -> list[Remains]:
    found: dict[int, Remains] = {}
    seen: set[int] = set()
    for run in await branches.with_their_own(db):
        if run.number not in seen and not run.report.offered_by:
            found[run.number] = remains = await of(db, run)
            seen |= {each.number for each in remains.runs}
    return [*found.values()]


async def of(db: Reader, run: Run) -> Remains:
    remains = Remains(run)
    await _gather(db, run, remains)
    users = [each for name in remains.branches for each in await branches.runs_on(db, name)]
    resumed = [await runs.by_request(db, resume_key(each)) for each in remains.runs]
    parent = await runs.by_number(db, run.parent or 0)
    related = [*remains.runs, *users, *resumed, parent if parent and parent.report.branch else None]
    remains.in_use_by = next((r for r in related if r and (r.is_open or r.has_orphans)), None)
    return remains


async def is_superseded(db: Reader, run: Run) -> bool:
    """Once a branch has been deleted, a later run may make another of that name."""
    own = run.report
    return any(
        other.number > run.number
        and (other.report.branch, other.report.repository) == (own.branch, own.repository)
        and other.report.worktree != own.worktree
        and not other.report.offered_by
        for other in await branches.runs_on(db, own.branch or "")
    )


async def _gather(db: Reader, run: Run, remains: Remains) -> None:
    on_it = await branches.runs_on(db, run.report.branch or "")
    attempts = [each for each in on_it if each.report.worktree == run.report.worktree]
    numbers = {each.number for each in attempts}
    remains.runs += [*attempts, *(each for each in on_it if each.report.offered_by in numbers)]
    if run.report.branch and not (run.report.is_discarded or await is_superseded(db, run)):
        remains.branches.add(run.report.branch)
    for attempt in attempts:
        for child in await branches.children(db, attempt.number):
            if child.report.branch and child not in remains.runs:
                await _gather(db, child, remains)
            elif child.branch and child.branch.startswith(f"{BRANCHES}{attempt.run_id}-"):
                remains.runs.append(child)
                remains.branches.add(child.branch)
