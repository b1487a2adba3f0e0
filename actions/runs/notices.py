"""Decides what a change of a run is worth telling, inside the transaction that makes the change."""

from dataclasses import replace

from actions.base.clock import HOUR, MINUTE
from store import outbox, runs, streaks
from store.database import Writer
from store.outbox import Notice
from store.runs import Heartbeat, Run
from store.streaks import Streak

CARD = "card"
"""The answer to a request about a run, edited as the run goes."""
RESULT = "result"
FAILURE = "failure"
RECOVERED = "recovered"
SPOKE = "spoke"
QUESTION = "question"

A_MOMENT = 3.0
"""A run this short is still on its requester's screen, so editing its card is enough."""
REMIND_AFTER = 23 * HOUR
"""Short of a day, so that a daily job that fails a little sooner than yesterday still reminds."""


def subject_of(number: int) -> str:
    return f"run:{number}"


def about(run: Run, kind: str, at: float, episode: str = "") -> Notice:
    return Notice(subject_of(run.number), kind, at, episode, run=run.number)


async def tell_heartbeat(tx: Writer, before: Run, heartbeat: Heartbeat) -> None:
    if before.started_at is None or _stage(before) != _stage(heartbeat):
        await outbox.revise(tx, subject_of(before.number), CARD)


async def tell_warnings(tx: Writer, before: Run, warnings: list[str], at: float) -> None:
    for warning in warnings:
        kind, _, episode = warning.partition(":")
        await outbox.post(tx, about(before, kind, at, episode))
    for warning in set(before.warnings) - set(warnings):
        kind, _, episode = warning.partition(":")
        if kind == "quiet":
            await outbox.post(tx, about(before, SPOKE, at, episode))


async def tell_ending(tx: Writer, run: Run, at: float) -> None:
    await outbox.revise(tx, subject_of(run.number), CARD)
    if run.chat is not None and at - run.triggered_at > A_MOMENT:
        await outbox.post(tx, replace(about(run, RESULT, at), chat=run.chat, topic=run.topic))
    streak = await streaks.get(tx, run.streak_key) if run.streak_key else None
    if run.state == "failed":
        if not await _is_told_by_its_parent(tx, run):
            await _tell_failure(tx, run, streak, at)
        return
    if streak and run.state == "completed":
        await streaks.drop(tx, streak.key)
        await outbox.post(tx, replace(about(run, RECOVERED, at), facts=_facts(streak)))


async def _is_told_by_its_parent(tx: Writer, run: Run) -> bool:
    """A parent that is open, or has failed, names its failed step in its own closing message."""
    parent = await runs.by_number(tx, run.parent) if run.parent else None
    return parent is not None and (parent.is_open or parent.state == "failed")


async def _tell_failure(tx: Writer, run: Run, streak: Streak | None, at: float) -> None:
    alert = replace(about(run, FAILURE, at), alert=True)
    if run.streak_key is None or run.origin not in ("schedule", "cron", "ledger"):
        await outbox.post(tx, alert)
        return
    reason, failed_at = run.failure_reason or "", run.completed_at or at
    fresh = Streak(run.streak_key, 1, failed_at, failed_at, reason, run.number, at)
    if streak:
        longer = replace(streak, failures=streak.failures + 1, last_failed_at=failed_at)
        facts = _facts(longer) | {"latest": run.run_id}
        if _repeats(streak, run, at) and await outbox.revise(
            tx, subject_of(streak.alerted_run), FAILURE, facts
        ):
            await streaks.put(tx, longer)
            return
        fresh = replace(fresh, failures=longer.failures, since=streak.since)
    await streaks.put(tx, fresh)
    await outbox.post(tx, replace(alert, facts=_facts(fresh)))


def _repeats(streak: Streak, run: Run, at: float) -> bool:
    """Runs that fail side by side are separate failures, not one that comes back."""
    return (
        run.failure_reason == streak.reason
        and run.triggered_at >= streak.last_failed_at
        and at - streak.alerted_at < REMIND_AFTER
    )


def _facts(streak: Streak) -> dict[str, object]:
    return {"failures": streak.failures, "since": streak.since}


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
