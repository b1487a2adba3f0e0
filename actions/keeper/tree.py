"""Finds and stops all that a worker has started, including children that left its group."""

from __future__ import annotations

import os
import sys
import time

from actions.keeper.lean import call_c, signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_HAS_PROC = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_PR_SET_CHILD_SUBREAPER = 36
_KILL_PATIENCE = 2.0
_LOOK_AGAIN = 0.05


def adopt_orphans() -> None:
    """On Linux, become the parent of each descendant whose own parent ends."""
    if sys.platform == "linux":
        call_c("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Tree:
    """The living descendants of this process, parents first, each with the CPU time it has used."""

    def __init__(self, worker: int) -> None:
        self._worker = worker
        self._seen: dict[int, float] = {}

    def members(self) -> dict[int, float]:
        self._seen = _from_proc(os.getpid()) if _HAS_PROC else self._from_ps()
        return self._seen

    def _from_ps(self) -> dict[int, float]:
        """With no adoption, an orphan is known by its group or by having been seen before."""
        found: dict[int, float] = {}
        table = [line.split() for line in _ps("-A -o pid=,ppid=,pgid=,stat=,time=").splitlines()]
        for _ in table:
            size = len(found)
            for pid, parent, group, state, cpu in table:
                known = int(pid) in self._seen or int(group) == self._worker
                if (known or int(parent) in found) and not state.startswith("Z"):
                    parts = reversed(cpu.replace("-", ":").split(":"))
                    found[int(pid)] = sum(float(part) * 60**n for n, part in enumerate(parts))
            if len(found) == size:
                break
        return found


def stop(members: Callable[[], list[int]], grace: float, pause: Callable[[float], None]) -> None:
    for seconds in stopping(members, grace):
        pause(seconds)


def stopping(members: Callable[[], list[int]], grace: float) -> Iterator[float]:
    """Yield how long to pause, until none is left.

    TERM goes out once, so that a clean-up it sets off may finish. KILL goes until it works.
    """
    # A stopped process does not act on TERM until it is continued.
    _send(members(), signal.SIGTERM, signal.SIGCONT)
    kill_at = time.monotonic() + grace
    while (left := members()) and time.monotonic() < kill_at + _KILL_PATIENCE:
        if time.monotonic() >= kill_at:
            _send(left, signal.SIGKILL)
        yield _LOOK_AGAIN


def birth(pid: int) -> str | None:
    """What tells this process from a later one with the same pid."""
    if not _HAS_PROC:
        return _ps(f"-o lstart= -p {pid}").strip() or None
    try:
        return _stat(pid)[19].decode()
    except OSError:
        return None


def _send(pids: list[int], *signals: int) -> None:
    for number in signals:
        for pid in pids:
            try:
                os.kill(pid, number)
            except (ProcessLookupError, PermissionError):
                continue


def _from_proc(root: int) -> dict[int, float]:
    found = {}
    queue = _children(root)
    for pid in queue:
        try:
            stat = _stat(pid)
            queue += _children(pid)
        except OSError:
            stat = None
        if stat and stat[0] != b"Z":
            found[pid] = sum(map(int, stat[11:15])) / os.sysconf("SC_CLK_TCK")
        else:
            # It ended as we looked, and its children have just become ours.
            queue += [orphan for orphan in _children(root) if orphan not in queue]
    return found


def _children(pid: int) -> list[int]:
    children: list[int] = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            with open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                children += map(int, listing.read().split())
        except OSError:
            continue  # The thread has ended.
    return children


def _stat(pid: int) -> list[bytes]:
    """The fields that follow the program's name, which may hold anything."""
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()


def _ps(options: str) -> str:
    import subprocess

    command = ["/bin/ps", *options.split()]
    return subprocess.run(command, capture_output=True, text=True, env={"TZ": "UTC"}).stdout
