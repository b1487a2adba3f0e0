"""Decides what a change of a run is worth telling, inside the transaction that makes the change."""

from dataclasses import replace
from typing import Literal

from actions.base.clock import HOUR, MINUTE
from actions.runs.warnings import Quiet, RunWarning, warnings_of
from store import outbox, runs, streaks
from store.database import Writer
from store.outbox import Notice, StoredNotice
from store.runs import Heartbeat, Run
from store.streaks import Streak

A_MOMENT = 3.0
"""A run this short is still on its requester's screen, so editing its card is enough."""
REMIND_AFTER = 23 * HOUR
"""Short of a day, so that a daily job that fails a little sooner than yesterday still reminds."""


class Card(Notice, kind="card"):
    """The answer to a request about a run, edited as the run goes."""

    remark: Literal["overlap", "ended", "resumed"] | None = None
    while_open: Literal["stopping", "extending"] | None = None


class RunEnded(Notice, kind="result"):
    """For the chat that asked for the run."""


class RunFailed(Notice, kind="failure"):
    failures: int = 1
    since: float = 0
    latest: str | None = None
    """The id of the streak's latest run, if that is not the one that raised the alert."""


class Recovered(Notice, kind="recovered"):
    failures: int
    since: float


class Spoke(Notice, kind="spoke"):
    """Its episode is that of the silence that has ended."""


class QuestionAsked(Notice, kind="question"):
    """Its episode is the question's id."""


def subject_of(number: int) -> str:
    return f"run:{number}"


def about(run: Run, notice: Notice, at: float, episode: str = "") -> StoredNotice:
    return notice.addressed(subject_of(run.number), at, episode, run=run.number)


async def tell_heartbeat(tx: Writer, before: Run, heartbeat: Heartbeat) -> None:
    if before.started_at is None or _stage(before) != _stage(heartbeat):
        await outbox.revise(tx, subject_of(before.number), Card)


async def tell_warnings(tx: Writer, before: Run, warnings: list[RunWarning], at: float) -> None:
    for warning in warnings:
        await outbox.post(tx, about(before, warning, at, warning.episode))
    for warning in warnings_of(before):
        if isinstance(warning, Quiet) and warning not in warnings:
            await outbox.post(tx, about(before, Spoke(), at, warning.episode))


async def tell_ending(tx: Writer, run: Run, at: float) -> None:
    await outbox.revise(tx, subject_of(run.number), Card)
    if run.chat is not None and at - run.triggered_at > A_MOMENT:
        await outbox.post(tx, replace(about(run, RunEnded(), at), chat=run.chat, topic=run.topic))
    streak = await streaks.get(tx, run.streak_key) if run.streak_key else None
    if run.state == "failed":
        if not await _is_told_by_its_parent(tx, run):
            await _tell_failure(tx, run, streak, at)
        return
    if streak and run.state == "completed":
        await streaks.drop(tx, streak.key)
        await outbox.post(tx, about(run, Recovered(streak.failures, streak.since), at))


async def _is_told_by_its_parent(tx: Writer, run: Run) -> bool:
    """A parent that is open, or has failed, names its failed step in its own closing message."""
    parent = await runs.by_number(tx, run.parent) if run.parent else None
    return parent is not None and (parent.is_open or parent.state == "failed")


async def _tell_failure(tx: Writer, run: Run, streak: Streak | None, at: float) -> None:
    if run.streak_key is None or run.origin not in ("schedule", "cron", "ledger"):
        await outbox.post(tx, replace(about(run, RunFailed(), at), alert=True))
        return
    reason, failed_at = run.failure_reason or "", run.completed_at or at
    fresh = Streak(run.streak_key, 1, failed_at, failed_at, reason, run.number, at)
    if streak:
        longer = replace(streak, failures=streak.failures + 1, last_failed_at=failed_at)
        again = RunFailed(longer.failures, longer.since, run.run_id)
        if _repeats(streak, run, at) and await outbox.revise(
            tx, subject_of(streak.alerted_run), again
        ):
            await streaks.put(tx, longer)
            return
        fresh = replace(fresh, failures=longer.failures, since=streak.since)
    await streaks.put(tx, fresh)
    failed = RunFailed(fresh.failures, fresh.since)
    await outbox.post(tx, replace(about(run, failed, at), alert=True))


def _repeats(streak: Streak, run: Run, at: float) -> bool:
    """Runs that fail side by side are separate failures, not one that comes back."""
    return (
        run.failure_reason == streak.reason
        and run.triggered_at >= streak.last_failed_at
        and at - streak.alerted_at < REMIND_AFTER
    )


def _stage(heartbeat: Run | Heartbeat) -> object:
    """A card is edited often at first, then each minute, and when its deadline or phase moves."""
    age = (heartbeat.heartbeat_at or 0) - (heartbeat.started_at or 0)
    period = age // MINUTE if age >= MINUTE else -((age < 5) + (age < 20))
    return (
        period,
        heartbeat.deadline_at,
        heartbeat.report.phase,
        heartbeat.report.question is not None,
    )
