"""A cycle's progress and the notices that tell it, for our driver and for the bridge.

Telling is only a row in the outbox, so no cycle ever waits for the network.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from actions.agents.report import OpenGap
from store import outbox
from store.database import Writer
from store.outbox import Notice

Phase = Literal["IDLE", "PLANNING", "WORKING", "REVIEWING", "COMPLETE"]

BATCH_OVER = 30.0
"""Delivery holds a batch of successes this long, and later ones join it meanwhile."""

_WHAT_WAS_TOLD = ("phase", "phase_since", "batch", "batch_episode", "batch_since", "told")


@dataclass(kw_only=True)
class Worker:
    name: str
    about: str | None = None
    """Its title or summary: a model's or an outsider's words, if they may be shared."""
    model: str | None = None
    state: Literal["running", "done", "failed"] = "running"
    started_at: float
    seconds: float | None = None


class BoardNotice(Notice):
    title: str


class PhaseEntered(BoardNotice, kind="cycle_phase"):
    phase: Phase
    after: Phase
    took: float
    in_all: float
    failed: list[str] = field(default_factory=list)
    running: list[str] = field(default_factory=list)


class Batch(BoardNotice, kind="cycle_batch"):
    done: int
    total: int
    workers: list[Worker]
    time_left: float
    is_closed: bool


class PartFailed(BoardNotice, kind="cycle_part_failed"):
    worker: Worker
    running: list[str]
    reason: str | None = None
    tail: list[str] | None = None
    child: int | None = None
    """The number of a run that has the reason and the tail."""


class ProofFailed(BoardNotice, kind="cycle_proof_failed"):
    reason: str | None
    assertion: list[str] | None = None
    repair: int | None = None
    """The number of the repair that follows, if one does."""
    repairs: int = 0


class GapsFound(BoardNotice, kind="cycle_gap"):
    gaps: list[OpenGap]
    loop: int
    loops: int = 1
    """How many there may be before the operator is asked."""


class Diagnosed(BoardNotice, kind="cycle_diagnosis"):
    of: str
    text: str | None
    file: str
    is_minor: bool = False
    """A repair follows, so nobody need wake up for it."""


class Board(BaseModel):
    model_config = ConfigDict(defer_build=True)

    title: str
    subject: str
    """The subject of the board's notices. No two boards share one."""
    run: int | None = None
    chat: int | None = None
    topic: int | None = None
    phase: Phase = "IDLE"
    began_at: float
    phase_since: float
    expected: int = 0
    """How many workers there will be, if that is known before they start."""
    done_before: int = 0
    skipped: int = 0
    side_by_side: int | None = None
    workers: dict[str, Worker] = Field(default_factory=dict)
    batch: list[Worker] = Field(default_factory=list)
    batch_episode: str = ""
    batch_since: float = 0
    told: int = 0

    def named(self, state: str) -> list[str]:
        return [name for name, worker in self.workers.items() if worker.state == state]

    def undoing(self) -> Callable[[], None]:
        """Return a function that restores what the board now remembers of its notices."""
        told = {name: copy(getattr(self, name)) for name in _WHAT_WAS_TOLD}
        return lambda: vars(self).update(told)

    async def enter(self, tx: Writer, phase: Phase, now: float) -> None:
        await self.flush(tx)
        times = now - self.phase_since, now - self.began_at
        left = self.named("failed"), self.named("running")
        entered = PhaseEntered(self.title, phase, self.phase, *times, *left)
        self.phase, self.phase_since = phase, now
        await self.tell(tx, entered, now)

    def start(self, name: str, model: str | None, now: float, about: str | None = None) -> None:
        self.workers[name] = Worker(name=name, about=about, model=model, started_at=now)

    async def succeed(self, tx: Writer, name: str, now: float) -> None:
        self._end(name, "done", now)
        if self.batch and 0 <= now - self.batch_since < BATCH_OVER:
            self.batch.append(self.workers[name])
            await self._revise_the_batch(tx, is_closed=False)
        else:
            self.batch, self.batch_since = [self.workers[name]], now
            self.batch_episode = await self.tell(tx, self._batch_notice(is_closed=False), now)

    async def fail(
        self,
        tx: Writer,
        name: str,
        now: float,
        reason: str | None = None,
        tail: list[str] | None = None,
        child: int | None = None,
    ) -> None:
        self._end(name, "failed", now)
        running = self.named("running")
        failed = PartFailed(self.title, self.workers[name], running, reason, tail, child)
        await self.tell(tx, failed, now, alert=True)

    async def flush(self, tx: Writer) -> None:
        if self.batch:
            await self._revise_the_batch(tx, is_closed=True)
            self.batch = []

    async def tell(self, tx: Writer, notice: BoardNotice, now: float, alert: bool = False) -> str:
        self.told += 1
        stored = notice.addressed(
            self.subject,
            now,
            str(self.told),
            run=self.run,
            chat=self.chat,
            topic=self.topic,
            alert=alert,
        )
        await outbox.post(tx, stored)
        return stored.episode

    def _end(self, name: str, state: Literal["done", "failed"], now: float) -> None:
        worker = self.workers[name]
        worker.state, worker.seconds = state, now - worker.started_at

    async def _revise_the_batch(self, tx: Writer, is_closed: bool) -> None:
        await outbox.revise(tx, self.subject, self._batch_notice(is_closed), self.batch_episode)

    def _batch_notice(self, is_closed: bool) -> Batch:
        done = [self.workers[name].seconds or 0 for name in self.named("done")]
        total = max(self.expected, len(self.workers))
        left = total - self.done_before - self.skipped - len(done) - len(self.named("failed"))
        rounds = math.ceil(left / (self.side_by_side or max(1, left)))
        time_left = rounds * sum(done) / len(done) if done else 0
        return Batch(
            self.title, self.done_before + len(done), total, self.batch, time_left, is_closed
        )
