"""Waits for a run at the terminal. The run does not depend on it: the keeper does the work."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO

from actions import keepers, watchdog
from actions.output import Follower
from actions.watchdog import Finding
from bot.app import App
from bot.cli.verb import who
from store import runs
from store.errors import StoreError
from store.runs import Run

DEADLINE = 124
INTERRUPTED = 128 + signal.SIGINT

_FIRST_LOOK, _SLOWEST_LOOK = 0.005, 0.1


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
    app: App, run: Run, *, show: BinaryIO | None = None, cancel: asyncio.Event | None = None
) -> Finding:
    with closing(Follower(app.folder(run))) as output:
        pause, has_asked = _FIRST_LOOK, False
        while True:
            if cancel and cancel.is_set() and not has_asked:
                has_asked = True
                with suppress(StoreError):  # The keeper has been asked by then.
                    await app.runner.cancel(run, who())
            run = await look(app, run)
            if show and pass_on(output, show):
                pause = _FIRST_LOOK
            if not run.is_open:
                await watchdog.stop_remains(app.store, run)
                return Finding(run)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _SLOWEST_LOOK)


def pass_on(output: Follower, to: BinaryIO) -> bool:
    """Return whether there was any. A reader that has left, such as `head`, is no error."""
    had_news = False
    for piece in output.news():
        had_news = True
        try:
            to.write(piece)
            to.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), to.fileno())
    return had_news


def exit_status(run: Run, interrupted: bool) -> int:
    """The worker's own, as a shell would give it, unless that would hide a failure."""
    if run.state == "completed" or run.is_open:
        return 0
    if run.cause == "deadline":
        return DEADLINE
    if interrupted:
        return INTERRUPTED
    status = run.exit_code or 1
    return status if status > 0 else 128 - status


async def look(app: App, run: Run) -> Run:
    try:
        latest = await runs.by_number(app.store.read, run.number) or run
        return (await watchdog.settle_one(app.store, latest, convict=True)).run
    except StoreError:
        if not keepers.observe(app.folder(run)).locked:
            raise
        return run  # Its keeper goes on, and the store may be well again by the end.
