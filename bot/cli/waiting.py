"""Waits for a run at the terminal: its output, Ctrl-C, and the exit status to pass on."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Protocol

from actions.runs.output import Follower
from actions.runs.reconciler import Finding
from actions.runs.waiting import following
from bot.app import App
from bot.cli.verb import who
from bot.texts import runs
from store.cause import Cause
from store.errors import StoreError
from store.runs import Run

DEADLINE = 124
INTERRUPTED = 128 + signal.SIGINT


class Output(Protocol):
    def write(self, output: bytes, /) -> int: ...
    def flush(self) -> None: ...
    def fileno(self) -> int: ...


@contextmanager
def ctrl_c() -> Iterator[asyncio.Event]:
    """Enter this before the run is started, so that no moment is left uncovered."""
    pressed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.set)
    try:
        yield pressed
    finally:
        let_ctrl_c_through()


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


def exit_status(run: Run, interrupted: bool) -> int:
    """The worker's own, as a shell would give it, unless that would hide a failure."""
    if run.state == "completed" or run.is_open:
        return 0
    return of_a_failure(run.cause == Cause.DEADLINE, interrupted, run.exit_code)


def of_a_failure(is_overdue: bool, interrupted: bool, exit_code: int | None) -> int:
    if is_overdue:
        return DEADLINE
    if interrupted:
        return INTERRUPTED
    status = exit_code or 1
    return status if status > 0 else 128 - status
