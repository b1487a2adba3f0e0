import asyncio
import threading

import pytest

from bot.delivery import pacing
from bot.service.wiring import open_service
from bot.settings import loading
from tests.bot.chat.cast import CREW
from tests.rig.machine import TIMEOUT


@pytest.fixture
def crew(machine):
    """Asks as each of many operators in turn, so that no answer waits for one chat's pacing."""
    machine.configure(operators=CREW)
    users = iter(CREW[1:])

    def ask(text, *expected, **how):
        machine.api.say(text, user=(user := next(users)), **how)
        return machine.api.wait_message(*expected, chat=user)

    return ask


@pytest.fixture
def serve_here(machine, monkeypatch):
    """Starts the service on a thread, where a test can shorten its waits. Pacing is off."""
    monkeypatch.setattr(pacing, "PRIVATE_GAP", 0)
    monkeypatch.setattr(pacing, "GROUP_GAP", 0)
    machine.api.flood_control = False
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def serve():
        async with open_service(loading.load(machine.file)) as service:
            await service.run(stop)

    thread = threading.Thread(target=lambda: loop.run_until_complete(serve()))

    def start():
        thread.start()
        machine.api.wait_polling(TIMEOUT)

    yield start
    if thread.is_alive():
        loop.call_soon_threadsafe(stop.set)
        thread.join()
    loop.run_until_complete(loop.shutdown_default_executor())
    loop.close()
