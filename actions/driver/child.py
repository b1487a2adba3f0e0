"""A process that the driver starts and waits for. Its output goes to the transcript by default."""

import os
import select
import signal
import threading
import time
from collections.abc import Callable, Mapping

from actions.base.snapshot import Folder
from actions.keeper import processes, spawning, tree
from actions.keeper.tree import StopRequest

Listener = Callable[[bytes], None]
"""Is called with each piece of a stream as it comes, uncapped, and then with an empty piece."""

STDOUT, STDERR, BOTH = (1,), (2,), (1, 2)

told_to_stop = threading.Event()

_spawning = threading.Lock()
"""Spawning changes the whole process's working folder for a moment."""

_LARGEST_PIPE = 1 << 20
_FIRST_LOOK, _SLOWEST_LOOK = 0.001, 0.05


def catch_sigterm() -> None:
    """The keeper signals the whole tree. The driver stays, to pass on its children's output."""
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())


def ignore_sigterm() -> bool:
    """For a clean-up, which nothing may cut short. Return whether a SIGTERM came before."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    was_told = told_to_stop.is_set()
    told_to_stop.clear()
    return was_told


class Child:
    def __init__(
        self,
        argv: list[str],
        cwd: Folder,
        listeners: Mapping[tuple[int, ...], Listener] | None = None,
        stdin: os.PathLike[str] | None = None,
        marker: dict[str, str] | None = None,
    ) -> None:
        """Start the process. `marker` is put in its environment, so `stop` finds its daemons."""
        self._marker = marker or {}
        self.status: int | None = None
        self._listeners: dict[int, Listener] = {}
        streams = {0: os.open(stdin, os.O_RDONLY)} if stdin else {}
        for numbers, listener in (listeners or {}).items():
            reading_end, writing_end = os.pipe()
            self._listeners[reading_end] = listener
            streams |= dict.fromkeys(numbers, writing_end)
        try:
            # A Makefile's $(PWD) is taken from here, and would otherwise be the owner's checkout.
            environment = os.environ | self._marker | {"PWD": str(cwd)}
            with _spawning:
                self.pid = spawning.spawn(argv, str(cwd), environment, streams)
        finally:
            for ours in set(streams.values()):
                os.close(ours)

    def wait(self, timeout: float = float("inf"), until: Callable[[], object] = bool) -> int | None:
        """Return the exit status, or None if the time ran out or `until` came true first."""
        give_up, pause = time.monotonic() + timeout, _FIRST_LOOK
        while self.status is None and time.monotonic() < give_up and not until():
            pause = _FIRST_LOOK if self._listen(pause) else min(2 * pause, _SLOWEST_LOOK)
            if (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
                self.status = os.waitstatus_to_exitcode(ended[1])
                self._drain()
        return self.status

    def stop(self, stop_signal: str, grace: float) -> None:
        marked: set[int] = set()
        family = tree.Family(lambda one: one.pid in marked or tree.is_with(self.pid, one))

        def members() -> list[int]:
            nonlocal marked
            living = processes.living()
            marked = processes.carrying(self._marker) if self._marker else set()
            return [one.pid for one in family.among(living)]

        tree.stop(members, grace, self.pause, StopRequest(stop_signal))

    def pause(self, seconds: float) -> None:
        self._listen(seconds)

    def _listen(self, timeout: float) -> bool:
        ready, _, _ = select.select(list(self._listeners), [], [], timeout)
        for pipe in ready:
            self._listeners[pipe](output := os.read(pipe, _LARGEST_PIPE))
            if not output:
                del self._listeners[pipe]
                os.close(pipe)
        return bool(ready)

    def _drain(self) -> None:
        """Drain the pipes of the ended process. Two reads empty a pipe and find its end."""
        self._listen(0)
        self._listen(0)
        for pipe, listener in self._listeners.items():
            listener(b"")
            # What it left running may write on after we are gone, and must not be hurt for it.
            spawning.spawn(["cat"], "/", {"PATH": os.defpath}, {0: pipe})
        self._listeners.clear()
