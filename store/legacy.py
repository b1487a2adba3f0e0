"""Runs that were imported from the older runner's records."""

from store.database import Writer
from store.runs import OPEN, Run

_UPDATED = (
    *("state", "cause", "pid", "exit_code", "failure_reason", "artifact", "imported"),
    *("started_at", "heartbeat_at", "deadline_at", "completed_at"),
)


async def update_open_run(tx: Writer, run: Run) -> None:
    """Take over what a later import of the same record says, unless the run has ended."""
    await tx.change(
        f"UPDATE runs SET {', '.join(f'{column} = ?' for column in _UPDATED)}"
        f" WHERE number = ? AND origin = 'import' AND {OPEN}",
        *(getattr(run, column) for column in _UPDATED),
        run.number,
    )
