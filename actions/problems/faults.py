"""Problems of runvigil itself: a part that fails has one, until it works again."""

from dataclasses import replace
from typing import Any

from actions.base import clock
from store import problems
from store.database import Reader, Store, Writer
from store.problems import Problem

DELIVERY, ALERT_CHAT, POLLING = "delivery", "alert chat", "polling"
SETTINGS = "the settings file"

BROKEN_AFTER = 3
"""Failures in a row before a part that tries again is worth the operator's attention."""


def of_a_channel(name: str) -> str:
    return f"channel {name}"


def subject_of(part: str) -> str:
    return f"!runvigil {part}"


def fault(part: str, why: str, since: float, /, **facts: Any) -> Problem:
    """`headline` and `advice` word its alert. One that `is_minor` stays off the notifiers."""
    return Problem(subject_of(part), part, "fault", since, why, facts=facts)


async def of(db: Reader, part: str, key: str = "") -> Problem | None:
    known = await problems.about(db, subject_of(part))
    return next((each for each in known if each.key == key), None)


async def note(tx: Writer, found: Problem) -> None:
    """Open a fault, or update the open one. Another cause edits its alert, and raises no other."""
    old = await of(tx, found.name, found.key) or found
    await problems.save(tx, [replace(old, reason=found.reason, facts=found.facts)], found.since)


async def note_failure(
    tx: Writer, part: str, why: str, now: float, weight: int = 1, headline: str | None = None
) -> None:
    """Count a failure of a connection to the operator. Only a `headline` raises an alert."""
    new = replace(fault(part, why, now, is_minor=True), alert_after=BROKEN_AFTER, is_quiet=True)
    old = await of(tx, part) or new
    found = replace(old, reason=why, failures=min(old.failures + weight, BROKEN_AFTER))
    if headline:
        facts = old.facts | {"headline": headline}
        found = replace(found, failures=BROKEN_AFTER, is_quiet=False, facts=facts)
    await problems.save(tx, [found], now)


async def note_success(
    tx: Writer, part: str, now: float, how: str | None = None, key: str = ""
) -> None:
    """End a part's fault. With `how`, a lasting one gets an all-clear even if it had no alert."""
    if old := await of(tx, part, key):
        old = replace(old, is_quiet=False) if how else old
        await problems.save(tx, [old.ended(now, how or f"all clear: {part} works again")], now)


async def set_aside(store: Store, *parts: str) -> None:
    """End the faults of parts that are no longer in use, and so will never work again."""
    for part in parts:
        if old := await of(store.read, part):
            async with store.write() as tx:
                ended = old.ended(now := clock.now().at, "It is not in use.", is_set_aside=True)
                await problems.save(tx, [ended], now)
