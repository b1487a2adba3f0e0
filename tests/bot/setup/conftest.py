import io
import os
import sys
from subprocess import CompletedProcess

import pytest

from bot.terminal.main import main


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


@pytest.fixture(autouse=True)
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
