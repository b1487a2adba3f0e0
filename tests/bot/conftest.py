import asyncio
import io
import os
import sys
import threading
from subprocess import CompletedProcess

import pytest

from bot.delivery import pacing
from bot.service.wiring import open_service
from bot.settings import loading
from bot.terminal.main import main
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


class StandIns:
    """systemctl and its kin, first on the PATH, so that no test reaches the machine's own."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self._log = folder / "calls"
        self._log.touch()
        self.write("systemctl")
        self.write("launchctl")
        self.write("loginctl", "echo Linger=yes")

    def write(self, name, script=""):
        (self.folder / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {self._log}\n{script}\n')
        (self.folder / name).chmod(0o755)

    @property
    def calls(self):
        return self._log.read_text().splitlines()


@pytest.fixture
def stand_ins(tmp_path, monkeypatch, machine):
    programs = StandIns(tmp_path / "stand-ins")
    monkeypatch.setenv("PATH", f"{programs.folder}:{os.environ['PATH']}")
    machine.env["PATH"] = f"{programs.folder}:{machine.env['PATH']}"
    machine.file.chmod(0o644)
    (machine.home / ".env").chmod(0o600)
    return programs


@pytest.fixture
def runvigil(monkeypatch, capsys):
    """The command, in this process and with no terminal."""

    def run(*args, stdin=""):
        monkeypatch.setattr(sys, "argv", ["runvigil", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            main()
        return CompletedProcess(args, ended.value.code or 0, *capsys.readouterr())

    return run
