"""Queries for the runs that have worked on runvigil's own branches."""

from store.database import THESE, Reader, Writer
from store.runs import Run

_ON_OURS = "FROM runs INDEXED BY runs_on_own_branches WHERE branch GLOB 'runvigil/*'"


async def runs_on(db: Reader, branch: str) -> list[Run]:
    return await db.all(Run, f"{_ON_OURS} AND branch = ? ORDER BY number", branch)


async def with_their_own(db: Reader) -> list[Run]:
    """The runs with a branch that has not been discarded. A pipeline comes before its steps."""
    return await db.all(
        Run,
        f"{_ON_OURS} AND json_extract(details, '$.branch') IS NOT NULL"
        " AND json_extract(details, '$.is_discarded') IS NULL ORDER BY number",
    )


async def children(db: Reader, parent: int) -> list[Run]:
    return await db.all(Run, "FROM runs WHERE parent = ? ORDER BY number", parent)


async def mark_discarded(tx: Writer, numbers: list[int]) -> None:
    await tx.change(
        "UPDATE runs SET details ="
        " json_set(details, '$.is_discarded', json('true'), '$.resumable', json('false'))"
        f" WHERE number IN {THESE}",
        numbers,
    )
