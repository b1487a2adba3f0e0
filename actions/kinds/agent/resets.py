"""When an agent's limit ends, which most of them say only in words, and when to try it again."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import pytimeparse2

from actions.base.durations import DAY, HOUR, MINUTE
from actions.base.local_zone import NO_SUCH_ZONE

TRY_EVERY = 30 * MINUTE
TRY_FOR = 12 * HOUR

_FIRST_PAUSE = 5.0
_ROUNDING = 10 * MINUTE
_FARTHEST = 40 * DAY
"""A monthly limit ends within this. Anything later has been misread."""
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_LEAD = r"(?:try again|resets?)"
_STAMP = re.compile(r"limit reached\|(\d{10})\b")
_SPAN = re.compile(
    rf"{_LEAD} (?:in|after) ((?:\d+(?:\.\d+)? ?(?:days?|hours?|min(?:ute)?s?|sec(?:ond)?s?|[dhms])"
    r"(?![a-z])[, ]*(?:and )?)+)",
    re.I,
)
_TIME = re.compile(
    rf"{_LEAD} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,?"
    r"(?: (?P<year>\d{4}),?)? (?:at )?)?"
    r"(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?"
    r"(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)


def stated_in(error: str, now: float, zone: tzinfo) -> float | None:
    """`zone` is the agent's own, for a time of day that names none."""
    at = None
    with suppress(ValueError, *NO_SUCH_ZONE):
        if stamp := _STAMP.search(error):
            at = float(stamp[1])
        elif span := _SPAN.search(error):
            seconds = pytimeparse2.parse(span[1].replace("and ", "").strip(", "))
            at = now + seconds if isinstance(seconds, int | float) else None
        elif time := _TIME.search(error):
            at = _next_time(time, now, ZoneInfo(time["zone"]) if time["zone"] else zone)
    return believable(at, now)


def believable(at: float | None, now: float) -> float | None:
    return at if at is not None and now - _ROUNDING <= at <= now + _FARTHEST else None


def _next_time(said: re.Match[str], now: float, zone: tzinfo) -> float:
    """One that has just passed was rounded down, and does not mean tomorrow."""
    since, hour = datetime.fromtimestamp(now - _ROUNDING, zone), int(said["hour"])
    if said["half"]:
        hour = hour % 12 + 12 * (said["half"].lower() == "pm")
    at = since.replace(hour=hour, minute=int(said["minute"] or 0), second=0, microsecond=0)
    if not said["month"]:
        return (at if at >= since else at + timedelta(days=1)).timestamp()
    month = _MONTHS.index(said["month"].lower()) + 1
    year = int(said["year"] or since.year + (month < since.month))
    return at.replace(year=year, month=month, day=int(said["day"])).timestamp()


@dataclass(slots=True)
class Tries:
    """The tries of one incident."""

    since: float
    _made: int = 0
    _latest_reset: float = 0

    def next_at(self, resets_at: float | None, now: float) -> float | None:
        """None: give up. A reset that passes and changes nothing is tried ever less often."""
        if resets_at is None:
            at = now + TRY_EVERY
        else:
            at = max(resets_at + 1, now + min(_FIRST_PAUSE * 2**self._made, TRY_EVERY))
            if resets_at > now + TRY_EVERY:
                self._latest_reset, self._made = resets_at, 0
        self._made += 1
        give_up = max(self.since, self._latest_reset) + TRY_FOR
        return at if now < give_up else None
