"""Time as the judge needs it."""

import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

JITTER = 2.0
"""Seconds by which the two clocks may seem to part, with no sleep and nobody setting one."""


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


def set_back(earlier: Moment, later: Moment) -> float:
    """By how many seconds the wall clock was set back in between. No boot can tell of another."""
    lost = (later.tick - earlier.tick) - (later.at - earlier.at)
    return lost if later.boot == earlier.boot and lost > JITTER else 0


def plain_number(seconds: float | None) -> float | None:
    """For JSON: 900, and not 900.0."""
    return int(seconds) if seconds is not None and seconds == int(seconds) else seconds


@cache
def _boot() -> str:
    if sys.platform == "darwin":
        ask = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.check_output(ask, text=True).strip()
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
