"""Tells a server that an agent has left running from background work that it waits for."""

from collections.abc import Callable, Iterable

import psutil

from actions.base.durations import MINUTE

IDLE_AFTER: float = MINUTE

_LOOKS = 12
_BUSY = 0.1
"""Of one core. A development server that polls its files for changes uses less."""
_LONGEST_PAUSE = 5 * MINUTE
_SLEEP_UNITS = {"s": 1, "m": MINUTE}


class Idleness:
    """How long a tree of processes has shown no sign of work.

    The signs are CPU time, a new process, and a short `sleep`, after which a command will go on.
    """

    def __init__(self, cpu_times: Callable[[], dict[int, float]], now: float) -> None:
        self._cpu_times = cpu_times
        self._seen: dict[int, float] = {}
        self._since = self._looked_at = now

    def end(self, now: float) -> None:
        self._since = now

    def has_lasted(self, now: float) -> bool:
        if (elapsed := now - self._looked_at) < IDLE_AFTER / _LOOKS:
            return False
        before, self._seen, self._looked_at = self._seen, self._cpu_times(), now
        used = sum(cpu - before.get(pid, 0) for pid, cpu in self._seen.items())
        if used > _BUSY * elapsed or self._seen.keys() - before.keys() or _pauses(self._seen):
            self.end(now)
        return now - self._since >= IDLE_AFTER


def _pauses(pids: Iterable[int]) -> bool:
    return any(0 < _length_of_sleep(pid) <= _LONGEST_PAUSE for pid in pids)


def _length_of_sleep(pid: int) -> float:
    """The seconds that the process was told to sleep, or 0 if it is no `sleep`."""
    try:
        program, length = psutil.Process(pid).cmdline()
        seconds = float(length.rstrip("sm")) * _SLEEP_UNITS.get(length[-1], 1)
    except (psutil.Error, ValueError):
        return 0
    return seconds if program.rpartition("/")[2] == "sleep" else 0
