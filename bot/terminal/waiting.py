"""Waits for a run at the terminal: its output, and Ctrl-C."""

import asyncio
import fcntl
import os
import re
import signal
import stat
import sys
import termios
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Protocol

from actions.runs.output import Follower
from actions.runs.reconciler import Finding
from actions.runs.waiting import following
from bot.app import App
from bot.terminal.verb import who
from bot.texts import runs
from store.errors import StoreError
from store.runs import Run

_SAMPLE = 1024
_NOT_TEXT = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_MOST_IN_TEXT = 0.3
"""Text in an older encoding has some characters that are no UTF-8. Compressed data has half."""


class Output(Protocol):
    def write(self, output: bytes, /) -> int: ...
    def flush(self) -> None: ...
    def fileno(self) -> int: ...


def catch_ctrl_c(pressed: asyncio.Event) -> None:
    """Call this before the run is started, so that no moment is left uncovered."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.set)


def let_ctrl_c_through() -> None:
    asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)


async def until_it_ends(
    app: App, run: Run, *, show: Output | None = None, cancel: asyncio.Event | None = None
) -> Finding:
    has_asked = False
    with closing(Follower(app.folder(run))) if show else nullcontext() as output:
        async for latest in following(app.runner, run, retries=show is None):
            run = latest
            if show and output:
                pass_on(output, show)
            if cancel and cancel.is_set() and run.is_open and not has_asked:
                has_asked = True
                with suppress(StoreError):  # The keeper has been asked by then.
                    await app.runner.cancel(run, who())
    if output:
        warn_of_gaps(output)
    return Finding(run)


def pass_on(output: Follower, to: Output) -> None:
    """A reader that has left, such as `head`, is no error."""
    for piece in output.news():
        try:
            to.write(piece)
            to.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), to.fileno())


def warn_of_gaps(output: Follower) -> None:
    """Whoever has sent the output to a file would never see the mark in it."""
    if output.left_out:
        print(runs.left_out(output.left_out), file=sys.stderr)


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
    """Notices data that was meant to pass through `exec`, which it does only with --pipe.

    One line at most. Input is looked for again at the end, since its writer may be slow.
    """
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
