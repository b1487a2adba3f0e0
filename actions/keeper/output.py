"""The pipe that brings a worker's output to its keeper."""

import fcntl
import os
import sys
from collections.abc import Iterator

_CHUNK = 1 << 16
_WIDEST = 1 << 20


class OutputPipe:
    def __init__(self, reading_end: int) -> None:
        os.set_blocking(reading_end, False)
        self.descriptor = reading_end
        self.has_writers = True
        self._is_widened = False

    def read(self) -> bytes:
        try:
            output = os.read(self.descriptor, _CHUNK)
        except BlockingIOError:
            return b""
        self.has_writers = bool(output)
        if len(output) == _CHUNK and not self._is_widened:
            self._widen()
        return output

    def rest(self) -> Iterator[bytes]:
        """A leftover may write for ever, so take only what the pipe can have held at the exit."""
        for _ in range(_WIDEST // _CHUNK):
            if not (output := self.read()):
                return
            yield output

    def _widen(self) -> None:
        """Only for a worker that has filled it, since a user's pipes share one allowance."""
        self._is_widened = True
        if sys.platform == "linux":
            try:
                fcntl.fcntl(self.descriptor, fcntl.F_SETPIPE_SZ, _WIDEST)
            except OSError:
                return  # The allowance is used up. A narrow pipe is only slower.
