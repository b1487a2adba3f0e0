"""Plays a short tour, then hands the chat to the person at the terminal."""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from actions.base import variables
from actions.runs import waiting
from bot.agents import demo as cycle
from bot.app import App, open_app
from bot.delivery.owed import Owed
from bot.demo.screen import Screen
from bot.demo.transport import LocalTelegram
from bot.fleet import demo as fleet
from bot.fleet.settings import FleetSettings
from bot.service.wiring import open_service
from bot.settings import loading
from bot.settings.model import Settings
from bot.settings.tables import TOKEN_VARIABLE
from store import lineage, runs

TOUR = {
    "/self_test": "A real command runs under a keeper, and the reply is the evidence.",
    "/run backup db": "A registered action. It is completed only with its proof: a new file.",
    "/run deploy": "A run that fails raises one alert, unasked.",
    "/failure_test": "Two planted failures go through the real judge and raise real alerts.",
    "/status": "A problem is listed for as long as it lasts. Drills stay out of it.",
    "/check": "The watchdog's look at all open runs, on demand.",
}
AFTER_THE_FIX = {
    "/run deploy": "Now the release is unlocked, and the job is healthy again.",
    "/history deploy": "Each job keeps its results, its success rate and how long it takes.",
}
INVITATION = (
    "Your turn. Try /run, /run hang or /help. Type a button's number to press it, q to quit."
)


async def play(screen: Screen, shows_a_cycle: bool = False, shows_a_fleet: bool = False) -> None:
    for number in (signal.SIGHUP, signal.SIGTERM):  # Clean up as after Ctrl-C.
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    telegram = LocalTelegram(screen.show)
    screen.narrate(
        "This is the real bot with real processes. Only Telegram is played by this terminal."
    )
    with tempfile.TemporaryDirectory(prefix="runvigil-demo-") as folder:
        more = cycle.set_up(Path(folder)) if shows_a_cycle else ""
        more += await fleet.set_up() if shows_a_fleet else ""
        await lineage.begin(Path(folder, "state"), home=Path(folder))
        async with (
            _running(_settings(Path(folder), more), telegram) as app,
            AsyncExitStack() as stack,
        ):
            show = partial(_show, screen, app, telegram)
            if shows_a_fleet:
                silence = await stack.enter_async_context(fleet.three_machines(app, Path(folder)))
                await _all_is_said(app, telegram)
                await show(fleet.TOUR)
                screen.echo("Yes, run it")
                telegram.press(*screen.buttons[-2])
                await _all_is_said(app, telegram)
                screen.narrate(fleet.SILENCE)
                silence()
                await fleet.until_one_is_silent(app)
                await _all_is_said(app, telegram)
                await show({"/status": "It covers the fleet, and says what is not known."})
            elif shows_a_cycle:
                await show(cycle.TOUR)
            else:
                await show(TOUR)
                Path(folder, "unlocked").touch()
                await show(AFTER_THE_FIX)
            if screen.has_a_person:
                screen.narrate(INVITATION)
                await _converse(screen, telegram)
    screen.narrate("The demo's files are gone again. To connect your own bot: runvigil init")


async def _show(screen: Screen, app: App, telegram: LocalTelegram, tour: dict[str, str]) -> None:
    for command, what_it_shows in tour.items():
        screen.narrate(what_it_shows)
        screen.echo(command)
        telegram.say(command)
        await _all_is_said(app, telegram)


def _settings(folder: Path, more: str) -> Settings:
    """Nothing of the person's own set-up may reach the demo, least of all their state folder."""
    for variable in [name for name in os.environ if variables.is_ours(name)]:
        del os.environ[variable]
    file = folder / "runvigil.toml"
    packaged = Path(__file__).with_name(file.name).read_text()
    file.write_text(packaged + more)
    file.with_name(".env").write_text(f"{TOKEN_VARIABLE}=2:no-token-is-needed\n")
    settings = loading.load(file)
    settings.defaults = settings.defaults.model_copy(update={"cwd": Path.cwd()})
    return settings


@asynccontextmanager
async def _running(settings: Settings, telegram: LocalTelegram) -> AsyncIterator[App]:
    stop = asyncio.Event()
    async with open_service(settings, telegram) as service, open_app(settings) as app:
        serving = asyncio.create_task(service.run(stop))
        try:
            yield app
        finally:
            stop.set()
            await serving
            # Runs outlive the bot, but these must not outlive their folder.
            for run in await runs.live(app.store.read):
                await app.runner.cancel(run, "the demo's end")
                await waiting.until_it_ends(app.runner, run)


async def _all_is_said(app: App, telegram: LocalTelegram) -> None:
    """What another machine does shows here a moment later, so a fleet must be quiet for a while."""
    db, owed, quiet_looks = app.store.read, Owed(app.store), 0
    while quiet_looks < (20 if app.settings.of(FleetSettings).fleet else 1):
        is_busy = telegram.unconfirmed or await runs.live(db) or (await owed.read()).to_send
        quiet_looks = 0 if is_busy or await fleet.is_busy(app) else quiet_looks + 1
        await asyncio.sleep(0.05)


async def _converse(screen: Screen, telegram: LocalTelegram) -> None:
    while (typed := await screen.ask()) not in (None, "q", "quit", "exit"):
        if typed and typed.isdecimal() and 0 < int(typed) <= len(screen.buttons):
            telegram.press(*screen.buttons[int(typed) - 1])
        elif typed:
            telegram.say(typed)
