"""Finds and stops all that a worker has started, including children that left its group."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from actions.keeper import processes
from actions.keeper.processes import Process

_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT = 2.0
_LOOK_AGAIN = 0.05
_MOST_FREEZES = 5


def adopt_orphans() -> None:
    """On Linux, become the parent of each descendant whose own parent ends."""
    if sys.platform == "linux":
        import ctypes  # Only a keeper needs it, and drivers load this module too.

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Family:
    """The processes that `belongs` picks out or that were members before, and their descendants."""

    def __init__(self, belongs: Callable[[Process], bool]) -> None:
        self._belongs = belongs
        self._births: dict[int, str] = {}

    def among(self, living: dict[int, Process]) -> list[Process]:
        found: list[Process] = []
        others: dict[int, list[Process]] = {}
        for process in living.values():
            if self._births.get(process.pid) == process.birth or self._belongs(process):
                found.append(process)
            else:
                others.setdefault(process.parent, []).append(process)
        for process in found:
            found += others.pop(process.pid, ())
        self._births = {process.pid: process.birth for process in found}
        return found


class Tree:
    """The living descendants of this process, each with the CPU time it has used."""

    def __init__(self, worker: int) -> None:
        self._worker = worker
        self._without_adoption = Family(lambda process: is_with(worker, process))

    def members(self) -> dict[int, float]:
        if processes.HAS_PROC:
            return {process.pid: process.cpu for process in processes.descendants()}
        try:
            found = self._without_adoption.among(processes.living())
        except BlockingIOError:  # It has forked up to the limit. Killing its group makes room.
            return {self._worker: 0}
        return {process.pid: process.cpu for process in found}


def is_with(child: int, process: Process) -> bool:
    """Whether `process` is our `child` or in its group.

    The session check rules out a reused pid.
    """
    return child in (process.pid, process.group) and process.session == os.getsid(0)


class StopRequest:
    """The first signal of a stop: who gets which, and only once, so that a clean-up may finish.

    A worker's processes get its `stop_signal`. Our own, a driver or a keeper, get TERM.
    What another keeper holds, such as a step, is left to that keeper, which knows its signal.
    """

    def __init__(
        self, stop_signal: str = "TERM", driver: int | None = None, session: int | None = None
    ) -> None:
        """`session` is the session of the run that is being stopped, if that is not our own."""
        self._signal = signal.Signals[f"SIG{stop_signal}"]
        self._driver = driver
        self._session = session
        self._left_to: dict[int, int] = {}

    def send(self, members: list[int]) -> None:
        sessions = {pid: _session_of(pid) for pid in members}
        keepers = {pid for pid in members if sessions[pid] == pid and processes.is_a_keeper(pid)}
        ours = [pid for pid in members if pid in keepers or pid == self._driver]
        others = keepers - {self._session}
        self._left_to = {
            pid: session
            for pid, session in sessions.items()
            if session in others and session != pid
        }
        # A driver is told first, or it could take its worker's end for a success and go on.
        # A stopped process does not act on a signal until it is continued.
        send(ours, signal.SIGTERM, signal.SIGCONT)
        rest = (pid for pid in members if pid not in ours and pid not in self._left_to)
        send(rest, self._signal, signal.SIGCONT)

    def follow_up(self, members: list[int]) -> None:
        """Signal the processes that were left to another keeper, if that keeper has exited."""
        if self._left_to:
            living = set(members)
            unkept = [pid for pid, keeper in self._left_to.items() if keeper not in living]
            send(living.intersection(unkept), self._signal, signal.SIGCONT)
            for pid in unkept:
                del self._left_to[pid]


def stop(
    members: Callable[[], list[int]],
    grace: float,
    pause: Callable[[float], None],
    request: StopRequest | None = None,
) -> None:
    """Stop our own descendants, whose process groups can hold nobody else's processes."""
    for seconds in stopping(members, _groups_of, grace, request):
        pause(seconds)


def stopping(
    members: Callable[[], list[int]],
    groups_of: Callable[[list[int]], set[int]],
    grace: float,
    request: StopRequest | None = None,
) -> Iterator[float]:
    """Signal the members, and KILL them after `grace`.

    Yields how long to sleep between steps, until none is left or KILL has stopped working.
    """
    request = request or StopRequest()
    targets = _Targets(members, groups_of)
    if not (left := targets.look()):
        return
    kill_at = time.monotonic() + grace
    request.send(left)
    while time.monotonic() < kill_at:
        # Among thousands a look takes long, and KILL is not to wait for one.
        if time.monotonic() + targets.look_took < kill_at and not (left := targets.look()):
            return
        request.follow_up(left)
        yield _LOOK_AGAIN
    fewest, give_up = float("inf"), 0.0
    while left:
        targets.kill(left)
        if len(left) < fewest:
            fewest, give_up = len(left), time.monotonic() + _KILL_TIMEOUT
        elif time.monotonic() > give_up:
            return
        yield _LOOK_AGAIN
        left = targets.look()


class _Targets:
    """The processes to stop, and their groups. A fork can outrun a scan, but not a group signal."""

    def __init__(
        self, members: Callable[[], list[int]], groups_of: Callable[[list[int]], set[int]]
    ) -> None:
        self._members, self._groups_of = members, groups_of
        self.look_took = 0.0
        self._groups: list[int] = []
        """Group ids, negated for `kill`. An empty group is dropped, since its id may be reused."""

    def look(self) -> list[int]:
        if (left := self._look()) or not self._groups:
            return left
        held = send(self._groups, signal.SIGSTOP)
        try:
            return self._look()
        finally:
            send(held, signal.SIGCONT)

    def kill(self, left: list[int]) -> None:
        """SIGSTOP all before SIGKILL, or a child born just before its parent died would be lost."""
        frozen: set[int] = set()
        try:
            for _ in range(_MOST_FREEZES):
                if not (fresh := [one for one in (*self._groups, *left) if one not in frozen]):
                    break
                send(fresh, signal.SIGSTOP)
                frozen.update(fresh)
                left = self._look()
        finally:
            send([*self._groups, *left], signal.SIGKILL)

    def _look(self) -> list[int]:
        began, left = time.monotonic(), self._members()
        groups = {-group for group in self._groups_of(left) if group > 1 and group != os.getpgrp()}
        self._groups = send(groups.union(self._groups), 0)
        self.look_took = time.monotonic() - began
        return left


def _groups_of(pids: list[int]) -> set[int]:
    groups = set()
    for pid in pids:
        try:
            groups.add(os.getpgid(pid))
        except OSError:
            continue
    return groups


def send(targets: Iterable[int], *signals: int) -> list[int]:
    """Send the signals to each target, and return the targets that got them."""
    reached = []
    for target in targets:
        try:
            for number in signals:
                os.kill(target, number)
        except (ProcessLookupError, PermissionError):
            continue
        reached.append(target)
    return reached


def _session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return -1
