"""The first signal of a stop: who gets which, and only once, so that a clean-up may finish."""

import os
import signal
from collections.abc import Iterable

from actions.keeper import processes


class StopRequest:
    """A worker's processes get its `stop_signal`. Our own, a driver or a keeper, get TERM.

    What another keeper holds, such as a step, is left to that keeper, which knows its signal.
    """

    def __init__(
        self, stop_signal: str = "TERM", driver: int | None = None, session: int | None = None
    ) -> None:
        """`session` is that of the run which is stopped, where it is not ours."""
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
        """A keeper whose run had ended goes without stopping what that run left."""
        if self._left_to:
            living = set(members)
            unkept = [pid for pid, keeper in self._left_to.items() if keeper not in living]
            send(living.intersection(unkept), self._signal, signal.SIGCONT)
            for pid in unkept:
                del self._left_to[pid]


def send(targets: Iterable[int], *signals: int) -> list[int]:
    """Return those that could be signalled."""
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
