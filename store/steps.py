"""The steps of a parent run, such as a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

from store import runs
from store.database import Reader, Writer
from store.runs import Run


@dataclass(frozen=True, slots=True)
class Step:
    run: int
    position: int
    name: str
    child: int | None = None
    commit_id: str | None = None
    """The head of the run's own branch once this step was proved and committed."""
    is_a_clean_up: bool = False


StepRun = tuple[Step, Run | None]
"""A step, and its run once it has one."""
StepRuns = Sequence[StepRun]


async def put(tx: Writer, step: Step) -> None:
    await tx.change("DELETE FROM steps WHERE run = ? AND position = ?", step.run, step.position)
    await tx.insert("steps", step)


async def pass_on(tx: Writer, failed: Run, retry: Run) -> None:
    """Give a failed run's step to its retry."""
    sql = "UPDATE steps SET child = ? WHERE run = ? AND child = ?"
    await tx.change(sql, retry.number, failed.parent, failed.number)


async def of(db: Reader, run: int) -> list[Step]:
    return await db.all(Step, "FROM steps WHERE run = ? ORDER BY position", run)


async def with_children(db: Reader, run: int) -> list[StepRun]:
    return [(step, await _child_of(db, step)) for step in await of(db, run)]


async def _child_of(db: Reader, step: Step) -> Run | None:
    latest = await runs.by_number(db, step.child or 0)
    return latest and await runs.deciding_attempt(db, latest)
