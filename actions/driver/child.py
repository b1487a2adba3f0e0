"""A process that the driver starts and waits for. Its output still reaches the transcript."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from actions.keeper import launch, tree
from actions.keepers import is_alive

Listener = Callable[[bytes], None]
"""Hears all of a child's output as it comes, uncapped, and then an empty piece."""

told_to_stop = threading.Event()

_LARGEST_PIPE = 1 << 20
_LOOK_FOR_EXIT = 0.05


def outlast_signals() -> None:
    """The keeper signals the whole tree. We stay to pass on our children's last words."""
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())


class Child:
    def __init__(self, argv: list[str], cwd: Path, listener: Listener | None = None) -> None:
        self._listener = listener
        self._status: int | None = None
        self._output, writing_end = os.pipe()
        try:
            streams = {1: writing_end, 2: writing_end} if listener else {}
            self.pid = launch.spawn(argv, str(cwd), dict(os.environ), streams)
        finally:
            os.close(writing_end)

    def wait(self, timeout: float | None = None) -> int | None:
        """Return the exit status, or None if the time ran out first."""
        give_up = time.monotonic() + timeout if timeout else None
        if self._listener:
            self._relay(self._listener, give_up)
        with suppress(psutil.TimeoutExpired):
            if self._status is None:
                left = give_up and max(0, give_up - time.monotonic())
                self._status = int(psutil.Process(self.pid).wait(left) or 0)
        return self._status

    def stop(self, grace: float) -> None:
        process = psutil.Process(self.pid)
        family = [process, *process.children(recursive=True)]
        tree.stop(lambda: [member.pid for member in family if is_alive(member)], grace, time.sleep)

    def _relay(self, listener: Listener, give_up: float | None) -> None:
        while self._status is None:
            if give_up and time.monotonic() > give_up:
                return
            if not self._pass_on(listener, _LOOK_FOR_EXIT):
                return
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if ended else None
        # It has ended. Two reads take all that its pipe can have held, and find the pipe's end.
        if self._pass_on(listener, 0) and self._pass_on(listener, 0):
            listener(b"")
            # What it left running may write on after we are gone, and must not be hurt for it.
            launch.spawn(["cat"], "/", {"PATH": os.defpath}, {0: self._output})

    def _pass_on(self, listener: Listener, patience: float) -> bool:
        """Return False at the end of the output."""
        if not select.select([self._output], [], [], patience)[0]:
            return True
        output = os.read(self._output, _LARGEST_PIPE)
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
        listener(output)
        return bool(output)
