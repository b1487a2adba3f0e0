"""The wall clock, the monotonic clock and the boot id, read together."""

import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

JITTER = 2.0
"""Seconds by which the two clocks may drift apart without a sleep or a change of the time."""


@dataclass(frozen=True, slots=True)
class Moment:
    at: float
    """Wall-clock time, which is what people are shown."""
    tick: float
    """Monotonic time, for durations. It stops during a sleep, and ignores a change of the time."""
    boot: str
    """The boot id. Ticks can be compared only within one boot."""


def now() -> Moment:
    return Moment(time.time(), time.monotonic(), _boot())


def is_past(until: Moment, now: Moment) -> bool:
    """By whichever clock has gone further. After a reboot, every earlier limit is past."""
    return now.at >= until.at or now.tick >= until.tick or now.boot != until.boot


def set_back(earlier: Moment, later: Moment) -> float:
    """Seconds by which the wall clock was set back between two moments. 0 across a reboot."""
    lost = (later.tick - earlier.tick) - (later.at - earlier.at)
    return lost if later.boot == earlier.boot and lost > JITTER else 0


def plain_number(seconds: float | None) -> float | None:
    """Turn a whole number of seconds into an int, so that JSON shows 900 and not 900.0."""
    return int(seconds) if seconds is not None and seconds == int(seconds) else seconds


@cache
def _boot() -> str:
    if sys.platform == "darwin":
        ask = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
        return subprocess.check_output(ask, text=True).strip()
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
