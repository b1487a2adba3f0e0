"""When recurring things are due. Pure: the time is an argument."""

from dataclasses import dataclass
from datetime import tzinfo

from actions.base.cron import Expression
from actions.base.durations import worded

LATE_LIMIT = 60.0
"""A time that passed longer ago than this was missed."""
MISSED_COUNTED = 1000


@dataclass(frozen=True, slots=True)
class Rule:
    zone: tzinfo
    cron: str | None = None
    every: float | None = None

    def __str__(self) -> str:
        """Stored with the next time, which is forgotten when this changes."""
        return f"{self.cron} in {self.zone}" if self.cron else f"every {self.every}"

    def after(self, at: float) -> float:
        if self.cron is None:
            return at + (self.every or 0)
        return next(Expression.parse(self.cron).times(self.zone, at), float("inf"))

    @property
    def in_words(self) -> str:
        if self.cron is None:
            return f"every {worded(self.every or 0)}"
        return Expression.parse(self.cron).in_words


@dataclass(frozen=True, slots=True)
class Due:
    now: float | None
    """The time to act on, if one has only just come."""
    missed: list[float]


def due(rule: Rule, expected: float, now: float) -> Due:
    """Sort the times from `expected` up to `now`: at most one is still worth acting on."""
    recent = _times(rule, max(expected, rule.after(now - LATE_LIMIT)), now)
    current = recent[-1] if recent else None
    return Due(current, [time for time in _times(rule, expected, now) if time != current])


def _times(rule: Rule, first: float, last: float) -> list[float]:
    times: list[float] = []
    while first <= last and len(times) < MISSED_COUNTED:
        times.append(first)
        first = rule.after(first)
    return times
