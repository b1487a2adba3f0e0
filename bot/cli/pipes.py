"""Notices data that was meant to pass through `exec`, which it does only with --pipe."""

import fcntl
import os
import re
import stat
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bot.texts import runs

_SAMPLE = 1024
_NOT_TEXT = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_MOST_IN_TEXT = 0.3
"""Text in an older encoding has some characters that are no UTF-8. Compressed data has half."""


class WatchedOutput:
    """Passes output on to stdout, and notes whether any of it was binary."""

    def __init__(self) -> None:
        self.was_binary = False

    def write(self, output: bytes, /) -> int:
        self.was_binary = self.was_binary or _is_binary(output)
        return sys.stdout.buffer.write(output)

    def flush(self) -> None:
        sys.stdout.buffer.flush()

    def fileno(self) -> int:
        return sys.stdout.fileno()


@contextmanager
def warning_of_data(*, on_stdin: bool) -> Iterator[WatchedOutput]:
    """One line at most. Input is looked for again at the end, since its writer may be slow."""
    output = WatchedOutput()
    if on_stdin and _input_waits():
        print(runs.INPUT_IGNORED, file=sys.stderr)
        yield output
        return
    yield output
    if on_stdin and _input_waits():
        print(runs.INPUT_IGNORED, file=sys.stderr)
    elif output.was_binary and _is_a_file_or_pipe(output.fileno()):
        print(runs.BINARY_OUTPUT, file=sys.stderr)


def _input_waits() -> bool:
    """Nothing is read: it may be meant for whatever comes after us."""
    with suppress(OSError, ValueError):
        if sys.stdin is None or not _is_a_file_or_pipe(stdin := sys.stdin.fileno()):
            return False
        if stat.S_ISREG((facts := os.fstat(stdin)).st_mode):
            return facts.st_size > os.lseek(stdin, 0, os.SEEK_CUR)
        return any(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)))
    return False


def _is_a_file_or_pipe(descriptor: int) -> bool:
    return stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFREG, stat.S_IFIFO, stat.S_IFSOCK)


def _is_binary(output: bytes) -> bool:
    if b"\0" in output:
        return True
    # A piece may begin in the middle of a character, which leaves up to three odd bytes.
    text = output[:_SAMPLE].decode(errors="replace")
    odd = len(_NOT_TEXT.findall(text))
    return odd > 3 and odd > _MOST_IN_TEXT * len(text)
