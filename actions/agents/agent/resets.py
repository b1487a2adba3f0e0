"""When an agent's limit ends, which most of them say only in words, and when to try it again."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import pytimeparse2

from actions.base import clock
from actions.base.durations import DAY, HOUR, MINUTE
from actions.base.local_zone import NO_SUCH_ZONE
from actions.driver.asking import awake

TRY_EVERY = 30 * MINUTE
TRY_FOR = 12 * HOUR

_FIRST_PAUSE = 5.0
_ROUNDING = 10 * MINUTE
_FARTHEST = 40 * DAY
"""A monthly limit ends within this. Anything later has been misread."""
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "mon tue wed thu fri sat sun".split()  # noqa: SIM905
_ZONES_BY_HOURS_AHEAD = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    0: "WET",
    1: "CET WEST BST",
    2: "EET CEST",
    3: "MSK EEST",
    8: "HKT SGT",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
"""CST and IST are missing, since each is the name of several zones."""
_HOURS_AHEAD = {name: at for at, names in _ZONES_BY_HOURS_AHEAD.items() for name in names.split()}
_REGIONS = {
    **dict.fromkeys(("PT", "PACIFIC"), "America/Los_Angeles"),
    **dict.fromkeys(("MT", "MOUNTAIN"), "America/Denver"),
    **dict.fromkeys(("CT", "CENTRAL"), "America/Chicago"),
    **dict.fromkeys(("ET", "EASTERN"), "America/New_York"),
}
_LEAD = r"(?:try\sagain|resets?|regain\saccess)"
_STAMP = re.compile(r"limit reached\|(\d{10})\b")
_SPAN = re.compile(
    rf"{_LEAD} (?:in|after) ((?:\d+(?:\.\d+)? ?(?:days?|hours?|min(?:ute)?s?|sec(?:ond)?s?|[dhms])"
    r"(?![a-z])[, ]*(?:and )?)+)",
    re.I,
)
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_TIME = re.compile(
    rf"""{_LEAD} \ (?: at\  | on\  | after\  )?
    (?: (?P<weekday> {"|".join(_WEEKDAYS)} | tomorrow ) [a-z]* ,?\ )?
    (?P<date>
        \d{{4}}-\d\d-\d\d
        | (?: {_MONTH}\ \d\d?(?:st|nd|rd|th)? | \d\d?(?:st|nd|rd|th)?\ {_MONTH} )\b (?:,?\ \d{{4}})?
    )?
    (?:
        (?(date) (?:,?\ |T) ) (?:at\ )?
        (?P<hour>\d\d?) (?=:\d\d|\s?[ap]m) (?: :(?P<minute>\d\d) (?: :(?P<second>\d\d) )? )?
        (?:\.\d+)? (?:\s?(?P<half>[ap]m))?
    )?
    (?(hour) | (?(date) | (?!) ) )
    (?:
        \ ?\(?(?: (?:UTC|GMT)?(?P<offset>[+-]\d\d?(?::?\d\d)?) | (?P<utc>UTC|GMT|Z) )\b
        | \ \(? (?P<zone>
            (?<=\() [\w/+-]+ (?=\))
            | (?-i: [A-Z][a-z]+/[A-Z][\w/+-]+ | [A-Z]{{2,4}}T\b )
            | (?:{"|".join([*_HOURS_AHEAD, *_REGIONS])})\b (?!\ Europe)
        )
    )?""",
    re.I | re.X,
)
_THROUGH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
"""A clock that goes on while the machine sleeps, and cannot be set. On macOS, the second."""


def stated_in(error: str, now: float, zone: tzinfo) -> float | None:
    """The time of the reset that an error names. `zone` is for a time of day without one."""
    at = None
    with suppress(ValueError, OverflowError, *NO_SUCH_ZONE):
        if stamp := _STAMP.search(error):
            at = float(stamp[1])
        elif span := _SPAN.search(error):
            seconds = pytimeparse2.parse(span[1].replace("and ", "").strip(", "))
            at = now + seconds if isinstance(seconds, int | float) else None
        elif said := _TIME.search(error):
            at = _next_time(said, now, _zone_in(said, now, zone))
    return believable(at, now)


def believable(at: float | None, now: float) -> float | None:
    return at if at is not None and now - _ROUNDING <= at <= now + _FARTHEST else None


def timer_for(error: str, resets_at: float | None, now: float) -> Callable[[], float]:
    """The clock by which to wait. A limit's end comes whether or not this machine is awake."""
    if resets_at is None or resets_at <= now:
        return awake
    if _SPAN.search(error):
        return lambda: time.clock_gettime(_THROUGH_SLEEP)
    return lambda: clock.now().at


def _zone_in(said: re.Match[str], now: float, own: tzinfo) -> tzinfo:
    """The zone of a stated time. An unknown zone raises: a guess could be most of a day late."""
    if offset := re.fullmatch(r"([+-])(\d\d??):?(\d\d)?", said["offset"] or ""):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if said["utc"]:
        return UTC
    name = (said["zone"] or "").upper()
    if name in ("", datetime.fromtimestamp(now, own).tzname()):
        return own
    if name in _HOURS_AHEAD:
        return timezone(timedelta(hours=_HOURS_AHEAD[name]))
    return ZoneInfo(_REGIONS.get(name, said["zone"]))


def _next_time(said: re.Match[str], now: float, zone: tzinfo) -> float:
    """When a stated time next comes. One just past was rounded down, and is not tomorrow's."""
    since = datetime.fromtimestamp(now - _ROUNDING, zone)
    hour, minute, second = (int(said[part] or 0) for part in ("hour", "minute", "second"))
    if said["half"]:
        hour = hour % 12 + 12 * (said["half"].lower() == "pm")
    at = since.replace(hour=hour, minute=minute, second=second, microsecond=0)
    if said["date"]:
        return datetime.combine(_date_in(said["date"].lower(), since), at.timetz()).timestamp()
    weekday = (said["weekday"] or "").lower()
    if weekday == "tomorrow":
        return (at + timedelta(days=1)).timestamp()
    if weekday:
        at += timedelta(days=(_WEEKDAYS.index(weekday) - at.weekday()) % 7)
    return (at if at >= since else at + timedelta(days=7 if weekday else 1)).timestamp()


def _date_in(words: str, since: datetime) -> date:
    if "-" in words:
        return date.fromisoformat(words)
    month = next(number for number, name in enumerate(_MONTHS, 1) if name in words)
    day, *year = map(int, re.findall(r"\d+", words))
    return date(year[0] if year else since.year + (month < since.month), month, day)


@dataclass(slots=True)
class Tries:
    """The tries of one incident. Its times are ticks, so that a sleep uses none of them up."""

    since: float
    _made: int = 0
    _latest_reset: float = 0

    def next_at(self, resets_at: float | None, now: float) -> float | None:
        """When to try next, or None to give up. Tries after a reset that did not help slow down."""
        self._latest_reset = min(self._latest_reset, now)  # It may have come during a sleep.
        if resets_at is None:
            at = now + TRY_EVERY
        else:
            at = max(resets_at + 1, now + min(_FIRST_PAUSE * 2**self._made, TRY_EVERY))
            if resets_at > now + TRY_EVERY:
                self._latest_reset, self._made = resets_at, 0
        self._made += 1
        give_up = max(self.since, self._latest_reset) + TRY_FOR
        return at if now < give_up else None
