"""Mutes: runs go on and are counted, and their jobs' news waits."""

from collections.abc import Mapping
from dataclasses import dataclass

from actions.health import timed_marks
from actions.health.timed_marks import MUTE
from store.database import Reader, Writer
from store.jobs import Job

EVERYTHING = "*"


@dataclass(frozen=True, slots=True)
class Mutes:
    ends: Mapping[str, float]
    """By what is muted: everything, an action with all its choices, or a job's key."""

    def until(self, job: Job | None, now: float) -> float | None:
        """With no job: whether everything is muted."""
        targets = [EVERYTHING, *targets_of(job)] if job else [EVERYTHING]
        latest = max(self.ends.get(target, 0) for target in targets)
        return latest if latest > now else None


def targets_of(job: Job) -> list[str]:
    return [job.key, job.action] if job.kind == "action" else [job.key]


async def read(db: Reader) -> Mutes:
    stored = await timed_marks.read(db, MUTE)
    return Mutes({target: end - set_back for target, (end, set_back) in stored.items()})


async def put(tx: Writer, target: str, until: float) -> None:
    await timed_marks.put(tx, MUTE, target, until)


async def drop(tx: Writer, target: str) -> None:
    await timed_marks.drop(tx, MUTE, target)


async def rename(tx: Writer, new_names: Mapping[str, str]) -> None:
    """A target begins with its action's name."""
    targets = {}
    for target in (await read(tx)).ends:
        action, space, choices = target.partition(" ")
        if action in new_names:
            targets[target] = new_names[action] + space + choices
    await timed_marks.copy(tx, MUTE, targets)
    for target in targets.keys() - targets.values():
        await drop(tx, target)
