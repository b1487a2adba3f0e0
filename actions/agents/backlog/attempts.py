"""The latest attempt at each task, kept even after its run is pruned, and a task's alert."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from actions.agents.backlog.tasks import Task
from store import codec, marks, runs
from store.database import Reader, Writer
from store.outbox import Notice
from store.report import Caution
from store.runs import Run


@dataclass(frozen=True, slots=True)
class Attempt:
    digest: str
    """The digest of the task's text."""
    run: int
    run_id: str
    artifact: str | None = None
    """Set once it is proved."""
    cautions: Sequence[Caution] = ()


async def note(
    tx: Writer, task: Task, run: Run, artifact: str | None = None, cautions: Sequence[Caution] = ()
) -> None:
    attempt = Attempt(_digest(task), run.number, run.run_id, artifact, cautions)
    await marks.put(tx, _kind(run.action), task.name, attempt)


async def latest(db: Reader, action: str, task: Task) -> Attempt | None:
    """The latest attempt at a task, or None if its file has changed since."""
    if task.fault or not (stored := await marks.get(db, _kind(action), task.name)):
        return None
    attempt = codec.load(Attempt, stored)
    return attempt if attempt.digest == _digest(task) else None


async def completed(db: Reader, action: str, task: Task) -> Attempt | None:
    """The attempt that did the task, if any. Its run may have been stopped after its proof."""
    if (attempt := await latest(db, action, task)) is None or attempt.artifact is None:
        return None
    run = await runs.by_number(db, attempt.run)
    return attempt if run is None or run.state == "completed" else None


async def has_any(db: Reader, action: str) -> bool:
    return bool(await marks.of_kind(db, _kind(action)))


def _kind(action: str) -> str:
    return f"task of {action}"


def _digest(task: Task) -> str:
    return hashlib.sha256(task.text.strip().encode(errors="replace")).hexdigest()


class TaskFailed(Notice, kind="task_failed"):
    """The alert about one task's run. The backlog goes on."""
