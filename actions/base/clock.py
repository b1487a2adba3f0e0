"""Time as the judge needs it, and durations as messages word them."""

import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


@dataclass(frozen=True, slots=True)
class Moment:
    at: float
    """The wall clock, for people."""
    tick: float
    """For ages: it stands still while the machine sleeps, and ignores a change of the clock."""
    boot: str
    """Ticks can be compared only within one boot."""


def now() -> Moment:
    return Moment(time.time(), time.monotonic(), _boot())


def worded(seconds: float) -> str:
    """A duration in the fewest words that a phone needs: 3 s, 15 min, 2 h 5 min, 3 d."""
    if 0 < seconds < 1:
        return f"{max(seconds, 0.1):.1g} s"
    whole = max(0, round(seconds))
    if whole < MINUTE or (whole < 2 * MINUTE and whole != MINUTE):
        return f"{whole} s"
    if whole < HOUR:
        return f"{whole // MINUTE} min"
    if whole < 2 * DAY:
        hours, minutes = divmod(whole // MINUTE, 60)
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{whole // DAY} d"


def plain_number(seconds: float | None) -> float | None:
    """For JSON: 900, and not 900.0."""
    return int(seconds) if seconds is not None and seconds == int(seconds) else seconds


@cache
def _boot() -> str:
    if sys.platform == "darwin":
        ask = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.check_output(ask, text=True).strip()
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
