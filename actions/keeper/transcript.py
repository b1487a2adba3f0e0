"""A worker's output, from its pipe to a transcript that never passes its limit."""

import fcntl
import os
import sys
from collections.abc import Iterator

from actions.keeper.files import TRANSCRIPT
from store.pinned import PinnedFolder, is_at

_CHUNK = 1 << 16
_WIDEST = 1 << 20
GAP = b"\n[runvigil: %d bytes left out here]\n"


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
        """Drain the pipe after the worker's exit.

        This is bounded: a leftover may write for ever.
        """
        for _ in range(_WIDEST // _CHUNK):
            if not (output := self.read()):
                return
            yield output

    def _widen(self) -> None:
        """Enlarge the pipe.

        That is only for a worker that fills it: a user's pipes share one quota.
        """
        self._is_widened = True
        if sys.platform == "linux":
            try:
                fcntl.fcntl(self.descriptor, fcntl.F_SETPIPE_SZ, _WIDEST)
            except OSError:
                return  # The allowance is used up. A narrow pipe is only slower.


def head_size(limit: int) -> int:
    return limit // 16


class Transcript:
    """The transcript file. At its limit, the middle is cut out and the gap is marked."""

    def __init__(self, folder: PinnedFolder, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._file = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._size = 0
        self._written = 0
        self.fault: str | None = None
        """Why output was lost. The worker is never held up for it."""

    @property
    def _path(self) -> str:
        return f"{self._folder.path}/{TRANSCRIPT}"

    def write(self, output: bytes) -> None:
        rest = memoryview(output)
        try:
            while rest:
                if self._size >= self._limit:
                    self._cut()
                count = os.write(self._file, rest[: self._limit - self._size])
                self._size += count
                self._written += count
                rest = rest[count:]
        except OSError as error:
            self.fault = error.strerror

    def put_back(self) -> None:
        """Write the transcript again after a restore, which may have left an old copy or none."""
        if not is_at(self._file, self._path):
            self._replace(self._size, b"", 0)
        self._size = os.fstat(self._file).st_size

    def _cut(self) -> None:
        head, tail = head_size(self._limit), self._limit // 8
        self._replace(head, GAP % (self._written - head - tail), tail)

    def _replace(self, head: int, gap: bytes, tail: int) -> None:
        """Replace the file whole, so that neither a reader nor a crash meets half a cut."""
        draft = f"{self._path}.draft"
        shorter = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        try:
            self._copy(0, head, shorter)
            os.write(shorter, gap)
            self._copy(self._size - tail, self._size, shorter)
            os.rename(draft, self._path)
            self._file, shorter = shorter, self._file
        finally:
            os.close(shorter)
        self._size = os.fstat(self._file).st_size

    def _copy(self, start: int, end: int, target: int) -> None:
        while start < end and (piece := os.pread(self._file, min(end - start, 1 << 16), start)):
            start += os.write(target, piece)
