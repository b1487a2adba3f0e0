"""Plays a short tour, then hands the chat to the person at the terminal."""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from actions.base import variables
from actions.runs import waiting
from bot.app import App, open_app
from bot.demo import cycle
from bot.demo.screen import Screen
from bot.demo.transport import LocalTelegram
from bot.service.wiring import open_service
from bot.settings import loading
from bot.settings.model import TOKEN_VARIABLE, Settings
from store import outbox, runs

TOUR = {
    "/self_test": "A real command runs under a keeper, and the reply is the evidence.",
    "/run backup db": "A registered action. It is completed only with its proof: a new file.",
    "/run deploy": "A run that fails raises one alert, unasked.",
    "/failure_test": "Two planted failures go through the real judge and raise real alerts.",
    "/status": "What runs, what failed, what completed. Drills stay out of it.",
    "/check": "The watchdog's look at all open runs, on demand.",
}
INVITATION = (
    "Your turn. Try /run, /run hang or /help. Type a button's number to press it, q to quit."
)


async def play(screen: Screen, shows_a_cycle: bool = False) -> None:
    for number in (signal.SIGHUP, signal.SIGTERM):  # Clean up as after Ctrl-C.
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    telegram = LocalTelegram(screen.show)
    screen.narrate(
        "This is the real bot with real processes. Only Telegram is played by this terminal."
    )
    with tempfile.TemporaryDirectory(prefix="runvigil-demo-") as folder:
        async with _running(_settings(Path(folder), shows_a_cycle), telegram) as app:
            for command, what_it_shows in (cycle.TOUR if shows_a_cycle else TOUR).items():
                screen.narrate(what_it_shows)
                screen.echo(command)
                telegram.say(command)
                await _all_is_said(app, telegram)
            if screen.has_a_person:
                screen.narrate(INVITATION)
                await _converse(screen, telegram)
    screen.narrate("The demo's files are gone again. To connect your own bot: runvigil init")


def _settings(folder: Path, with_a_cycle: bool) -> Settings:
    """Nothing of the person's own set-up may reach the demo, least of all their state folder."""
    for variable in [name for name in os.environ if variables.is_ours(name)]:
        del os.environ[variable]
    file = folder / "runvigil.toml"
    packaged = Path(__file__).with_name(file.name).read_text()
    file.write_text(packaged + (cycle.set_up(folder) if with_a_cycle else ""))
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
    db = app.store.read
    while telegram.unconfirmed or await runs.live(db) or await outbox.pending(db):
        await asyncio.sleep(0.05)


async def _converse(screen: Screen, telegram: LocalTelegram) -> None:
    while (typed := await screen.ask()) not in (None, "q", "quit", "exit"):
        if typed and typed.isdecimal() and 0 < int(typed) <= len(screen.buttons):
            telegram.press(*screen.buttons[int(typed) - 1])
        elif typed:
            telegram.say(typed)
