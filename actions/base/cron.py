"""Cron expressions as crontabs spell them. cronsim does the arithmetic."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Self

from cronsim import CronSim, CronSimError

from actions.base.durations import MINUTE

REBOOT = "@reboot"

NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
FIELDS: list[tuple[range, dict[str, int]]] = [
    (range(60), {}),
    (range(24), {}),
    (range(1, 32), {}),
    (range(1, 13), {name: number for number, name in enumerate(_MONTHS, 1)}),
    (range(7), {name: number for number, name in enumerate(_WEEKDAYS)} | {"7": 0}),
]
"""The values of each of the five fields, and their other names."""
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]*))?", re.ASCII)


def is_reboot(written: str) -> bool:
    """Whether this is `@reboot`, the one schedule that has no time."""
    return written.strip().lower() == REBOOT


@dataclass(frozen=True, slots=True)
class Expression:
    five_fields: str
    seconds: str | None
    """The seconds, if the expression has six fields."""

    @classmethod
    def parse(cls, written: str) -> Self:
        """Parse an expression or a nickname. Raises ValueError, with the cause."""
        text = written.strip().lower()
        fields = NICKNAMES.get(text, text).split()
        if text.startswith("@") and text not in NICKNAMES:
            raise ValueError(f"the nicknames are {', '.join(NICKNAMES)}")
        if len(fields) not in (5, 6):
            raise ValueError("wrong number of fields")
        five = (_unwrapped(field, *kind) for field, kind in zip(fields[-5:], FIELDS, strict=True))
        expression = cls(" ".join(five), fields[0] if len(fields) == 6 else None)
        try:
            expression._whole()
        except CronSimError as error:
            raise ValueError(str(error).lower()) from None
        return expression

    def times(self, zone: tzinfo, after: float) -> Iterator[float]:
        # cronsim follows cron through a change of the clocks only when it is given five fields.
        minutes = CronSim(self.five_fields, datetime.fromtimestamp(after - MINUTE, zone))
        seconds = sorted(self._whole().seconds)
        times = (minute.timestamp() + second for minute in minutes for second in seconds)
        # In the hour that autumn repeats, the next time by the clock face may be in the past.
        return (time for time in times if time > after)

    @property
    def in_words(self) -> str:
        words = self._whole().explain()
        return words[0].lower() + words[1:]

    def _whole(self) -> CronSim:
        return CronSim(f"{self.seconds or 0} {self.five_fields}", datetime.now(UTC))


def _unwrapped(field: str, values: range, names: dict[str, int]) -> str:
    """Write out each range that runs over its field's end, such as sat-sun or 22-2."""

    def number(word: str) -> int:
        return int(word) if word.isdigit() else names.get(word, -1)

    def written_out(term: str) -> str:
        if not (match := _RANGE.fullmatch(term)):
            return term
        first, last = number(match[1]), number(match[2])
        if first <= last:
            return term
        first = names.get(str(first), first)
        if first not in values or last not in values:
            return term
        wake = [*range(first, values.stop), *range(values.start, first)]
        return ",".join(map(str, wake[: wake.index(last) + 1 : int(match[3] or 1)]))

    return ",".join(map(written_out, field.split(",")))
