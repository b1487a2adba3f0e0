"""When recurring things are due. Pure: the time is an argument."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import chain, count, groupby, islice, takewhile

from actions.base.cron import Expression, is_reboot
from actions.base.durations import worded

LATE_LIMIT = 60.0
"""A time that passed longer ago than this was missed."""
MISSED_COUNTED = 1000
NEVER = float("inf")


@dataclass(frozen=True, slots=True)
class Rule:
    """A schedule: cron expressions in a time zone, or a fixed interval."""

    zone: tzinfo
    cron: str | Sequence[str] | None = None
    every: float | None = None

    def __str__(self) -> str:
        """The rule's identity. A stored next time is dropped when this changes."""
        return f"{' | '.join(self._written)} in {self.zone}" if self.cron else f"every {self.every}"

    @property
    def expressions(self) -> list[str]:
        return [each for each in self._written if not is_reboot(each)]

    @property
    def at_boot(self) -> bool:
        return any(map(is_reboot, self._written))

    @property
    def follows_the_clock(self) -> bool:
        """Whether it has no fixed time of day, and so keeps its pace when the clock is set back."""
        fields = (Expression.parse(each).five_fields.split()[:2] for each in self.expressions)
        return any(field.startswith("*") for minute_and_hour in fields for field in minute_and_hour)

    def after(self, at: float) -> float:
        return next(self.times(at), NEVER)

    def times(self, after: float) -> Iterator[float]:
        """The due times after `after`. A time that several expressions share comes once."""
        if self.cron is None:
            return count(after + (self.every or 0), self.every or 0)
        each = (Expression.parse(one).times(self.zone, after) for one in self.expressions)
        return (time for time, _ in groupby(heapq.merge(*each)))

    @property
    def in_words(self) -> str:
        if self.cron is None:
            return f"every {worded(self.every or 0)}"
        words = (Expression.parse(each).in_words for each in self.expressions)
        return ", and ".join(dict.fromkeys([*["at each boot"] * self.at_boot, *words]))

    @property
    def _written(self) -> Sequence[str]:
        return [self.cron] if isinstance(self.cron, str) else self.cron or ()


@dataclass(frozen=True, slots=True)
class Due:
    now: float | None
    """The time to act on, if one has only just come."""
    missed: list[float]


def due(rule: Rule, expected: float, now: float) -> Due:
    """Split the times from `expected` to `now` into the one that is still to run and the missed."""
    recent = _times(rule, max(expected, rule.after(now - LATE_LIMIT)), now)
    current = recent[-1] if recent else None
    return Due(current, [time for time in _times(rule, expected, now) if time != current])


def _times(rule: Rule, first: float, last: float) -> list[float]:
    times = chain([first], rule.times(first)) if first <= last else ()
    return [*islice(takewhile(lambda time: time <= last, times), MISSED_COUNTED)]
