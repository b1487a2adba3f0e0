"""Plays a short tour, then hands the chat to the person at the terminal.

A feature with a `demo` flag in `actions/features.py` defines two functions in `bot/NAME/demo.py`:
`async set_up(folder)` returns the settings to add, as TOML, and `async tour(stage)` plays its tour.
"""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from actions import features
from actions.base import variables
from actions.runs import waiting
from bot.app import App, open_app
from bot.delivery.owed import Owed
from bot.demo.screen import Screen
from bot.demo.transport import LocalTelegram
from bot.service.wiring import open_service
from bot.settings import loading
from bot.settings.model import Settings
from bot.settings.tables import TOKEN_VARIABLE
from store import lineage, runs

LOOK_EVERY = 0.05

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


@dataclass
class Stage:
    """The running bot, and the chat in which a tour plays the operator."""

    app: App
    folder: Path
    screen: Screen
    telegram: LocalTelegram
    on_close: AsyncExitStack
    """Closed when the person leaves, and not when the tour ends."""

    async def show(self, commands: dict[str, str]) -> None:
        """Send each command after its explanation, and wait for all that it brings about."""
        for command, what_it_shows in commands.items():
            self.screen.narrate(what_it_shows)
            self.screen.echo(command)
            self.telegram.say(command)
            await self.until_all_is_said()

    async def is_busy(self) -> bool:
        store = self.app.store
        is_working = self.telegram.unconfirmed or await runs.live(store.read)
        return bool(is_working or (await Owed(store).read()).to_send)

    async def until_all_is_said(self) -> None:
        while await self.is_busy():
            await asyncio.sleep(LOOK_EVERY)


async def play(screen: Screen, chosen: Sequence[str] = ()) -> None:
    """Set up each chosen feature, and play the last one's tour, or else the core's."""
    for number in (signal.SIGHUP, signal.SIGTERM):  # Clean up as after Ctrl-C.
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    demos, telegram = [*features.parts("bot", "demo", chosen)], LocalTelegram(screen.show)
    screen.narrate(
        "This is the real bot with real processes. Only Telegram is played by this terminal."
    )
    with tempfile.TemporaryDirectory(prefix="runvigil-demo-") as name:
        folder = Path(name)
        more = "".join([await demo.set_up(folder) for demo in demos])
        await lineage.begin(folder / "state", home=folder)
        async with _running(_settings(folder, more), telegram) as app, AsyncExitStack() as stack:
            tour = demos[-1].tour if demos else _tour
            await tour(Stage(app, folder, screen, telegram, stack))
            if screen.has_a_person:
                screen.narrate(INVITATION)
                await _converse(screen, telegram)
    screen.narrate("The demo's files are gone again. To connect your own bot: runvigil init")


async def _tour(stage: Stage) -> None:
    await stage.show(TOUR)
    (stage.folder / "unlocked").touch()
    await stage.show(AFTER_THE_FIX)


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


async def _converse(screen: Screen, telegram: LocalTelegram) -> None:
    while (typed := await screen.ask()) not in (None, "q", "quit", "exit"):
        if typed and typed.isdecimal() and 0 < int(typed) <= len(screen.buttons):
            telegram.press(*screen.buttons[int(typed) - 1])
        elif typed:
            telegram.say(typed)
