"""Measures a worker's CPU time and memory, and notices when it stops printing."""

import resource
import sys
from collections.abc import Mapping

from actions.keeper import processes
from actions.keeper.tree import Tree

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_NEVER = float("inf")


class Usage:
    """The CPU time and peak memory of all the worker's processes.

    The kernel sums the CPU time of reaped children, but keeps only the largest one's memory. So the
    total memory is also sampled.
    """

    def __init__(self) -> None:
        self._peak_total = 0

    def sample(self) -> None:
        if processes.HAS_PROC:
            pages = sum(processes.own_pages(process.pid) for process in processes.descendants())
            self._peak_total = max(self._peak_total, pages * resource.getpagesize())

    def total(self, living: Mapping[int, float]) -> dict[str, object]:
        """The usage so far. `living` has the CPU time of each process that has not been reaped."""
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {
            "cpu_seconds": round(ended.ru_utime + ended.ru_stime + sum(living.values()), 3),
            "peak_memory_bytes": max(ended.ru_maxrss * _MAXRSS_UNIT, self._peak_total),
        }


class Silence:
    """Tracks how long the worker has printed nothing, and whether it used CPU meanwhile."""

    def __init__(self, quiet_after: float | None, tree: Tree, now: float) -> None:
        self._quiet_after = quiet_after or _NEVER
        self._tree = tree
        self._since = now
        self._halfway: dict[int, float] | None = None
        self.count = 0
        self.state: str | None = None
        """While the worker is quiet: "busy" if it used CPU in the second half, else "idle"."""

    @property
    def look_at(self) -> float:
        if self.state:
            return _NEVER
        return self._since + self._quiet_after / (2 if self._halfway is None else 1)

    def look(self) -> None:
        cpu = self._tree.members()
        if self._halfway is None:
            self._halfway = cpu
            return
        worked = any(used > self._halfway.get(pid, 0) for pid, used in cpu.items())
        self.state = "busy" if worked else "idle"
        self.count += 1

    def end(self, now: float) -> None:
        self._since, self._halfway, self.state = now, None, None
