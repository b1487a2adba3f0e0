"""Verbs that run the bot. They import Telegram's library late, since other verbs must be quick."""

import asyncio
import gc
import logging
import os
import signal
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated

import typer

from actions.features import FEATURES

verbs = typer.Typer()


def demo(**flags: bool) -> None:
    """Try the real bot in a terminal chat, with no token and a throwaway state folder."""
    from bot.demo.screen import Screen
    from bot.demo.tour import play

    asyncio.run(play(Screen(), [name for name in FEATURES if flags.get(name)]))


def _demo_flag(feature: str, flag: str, help: str) -> Parameter:
    shape = Annotated[bool, typer.Option(flag, help=help)]
    return Parameter(feature, Parameter.KEYWORD_ONLY, default=False, annotation=shape)


_DEMO_FLAGS = [_demo_flag(each.name, *each.demo) for each in FEATURES.values() if each.demo]
demo.__signature__ = Signature(_DEMO_FLAGS)  # type: ignore[attr-defined]
verbs.command()(demo)


@verbs.command()
def serve(context: typer.Context) -> None:
    """Run the bot, the watchdog and the schedules. Stopping it leaves runs alone."""
    import uvloop

    # With stdin or stdout closed, libuv would be given its number and abort.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    uvloop.run(_serve(context.obj))


async def _serve(config: Path | None) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)

    from bot.service import logs, wiring
    from bot.service.wiring import open_service

    logs.to_stderr(logging.INFO)
    settings, found = await wiring.prepare(config)
    async with open_service(settings, found=found) as service:
        loop.add_signal_handler(signal.SIGHUP, service.reload)
        gc.freeze()  # As at the entry point, now for Telegram's library.
        await service.run(stop)
