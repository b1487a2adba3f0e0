"""What a run has used of the machine, with or without a cgroup."""

import resource
import sys
from collections.abc import Iterable, Mapping

from actions.keeper import processes

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage:
    """The kernel sums up those that we have waited for. Of memory it keeps only the largest."""

    def __init__(self) -> None:
        self._most_at_once = 0

    def sample(self) -> None:
        if processes.HAS_PROC:
            held = _held_by(process.pid for process in processes.descendants())
            self._most_at_once = max(self._most_at_once, held)

    def total(self, living: Mapping[int, float]) -> dict[str, object]:
        """`living` has the CPU time of each process that has not been waited for."""
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {
            "cpu_seconds": round(ended.ru_utime + ended.ru_stime + sum(living.values()), 3),
            "peak_memory_bytes": max(ended.ru_maxrss * _MAXRSS_UNIT, self._most_at_once),
        }


def _held_by(pids: Iterable[int]) -> int:
    return sum(map(processes.own_pages, pids)) * resource.getpagesize()
