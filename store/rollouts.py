"""One action on many machines, and how it stands on each."""

from dataclasses import dataclass, field
from typing import Any, Literal

from store.database import Reader, Writer

Stage = Literal["going", "completed", "skipped", "failed", "unknown"]


@dataclass(frozen=True, slots=True)
class Rollout:
    key: str
    wish: dict[str, Any]
    targets: dict[str, str | None]
    """In their order, each with the digest that was confirmed for it, if it asks for one."""
    began_at: float
    chat: int | None = None
    topic: int | None = None
    standings: dict[str, list[str]] = field(default_factory=dict)
    """For each machine that has been asked: a stage, and what there is to say of it."""
    is_stopped: bool = False
    ended_at: float | None = None

    def at(self, stage: Stage) -> list[str]:
        return [name for name, (own, _) in self.standings.items() if own == stage]

    @property
    def unasked(self) -> list[str]:
        return [name for name in self.targets if name not in self.standings]

    @property
    def has_passed(self) -> bool:
        """A machine that had nothing to do is no failure, but one must have done the work."""
        done = len(self.at("completed"))
        return done > 0 and done + len(self.at("skipped")) == len(self.targets)

    @property
    def was_skipped(self) -> bool:
        return len(self.at("skipped")) == len(self.targets)


async def add(tx: Writer, rollout: Rollout) -> None:
    await tx.insert("rollouts", rollout, on_conflict="(key) DO NOTHING")


async def get(db: Reader, key: str) -> Rollout | None:
    return await db.one(Rollout, "FROM rollouts WHERE key = ?", key)


async def still_open(db: Reader) -> list[Rollout]:
    return await db.all(Rollout, "FROM rollouts WHERE ended_at IS NULL ORDER BY began_at")


async def stop(tx: Writer, key: str) -> None:
    await tx.change("UPDATE rollouts SET is_stopped = 1 WHERE key = ? AND ended_at IS NULL", key)


async def note_progress(tx: Writer, rollout: Rollout) -> None:
    sql = "UPDATE rollouts SET standings = ?, ended_at = ? WHERE key = ?"
    await tx.change(sql, rollout.standings, rollout.ended_at, rollout.key)
