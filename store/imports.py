"""Later news of an imported run, which has no keeper to bring it."""

from store.database import Writer
from store.runs import OPEN, Run

_NEWS = (
    *("state", "cause", "pid", "exit_code", "failure_reason", "artifact", "imported"),
    *("started_at", "heartbeat_at", "deadline_at", "completed_at"),
)


async def catch_up(tx: Writer, run: Run) -> None:
    await tx.change(
        f"UPDATE runs SET {', '.join(f'{column} = ?' for column in _NEWS)}"
        f" WHERE number = ? AND origin = 'import' AND {OPEN}",
        *(getattr(run, column) for column in _NEWS),
        run.number,
    )
