"""Sets a machine up by a recipe, as the page has it, and plays the owner with the phone."""

import re
import subprocess
from pathlib import Path

import tomlkit

from tests.rig.machine import wait_for

PAGE = Path(__file__).parents[2] / "docs/guides/unattended.md"
_FAR_OFF = "0 0 29 2 *"


def blocks(heading, language):
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


class Owner:
    def __init__(self, machine):
        self.machine = machine
        self._service = None
        self._read = 0

    def follow(self, heading, changes=None):
        """`changes` replaces the page's addresses and delays. No outside host may be left."""
        text = "\n".join(blocks(heading, "toml"))
        for written, ours in (changes or {}).items():
            assert written in text
            text = text.replace(written, str(ours))
        assert "example.com" not in text
        self.machine.configure(text)
        self.serve()
        said = self.machine.run("doctor").stdout
        assert re.findall(r"^(?:warning|error) +(?!unit|file modes)\S.*", said, re.MULTILINE) == []

    def serve(self, due=None):
        """Start the service anew, as at a boot, at which only the schedule of `due` comes."""
        if self._service:
            self.machine.drain()
            self._service.terminate()
            self._service.wait()
            self.machine.rows("UPDATE runs SET request = NULL WHERE request LIKE 'boot %'")
            self.machine.rows("DELETE FROM marks WHERE kind = 'booted'")
        settings = tomlkit.parse(self.machine.file.read_text())
        for name, action in settings.get("actions", {}).items():
            if "schedule" in action:
                action["schedule"] = ["@reboot", _FAR_OFF] if name == due else _FAR_OFF
        self.machine.file.write_text(tomlkit.dumps(settings))
        self._service = self.machine.serve()

    def its_time_comes(self, action, runs=1):
        """Return the records of the runs that its schedule starts, once they have ended."""
        before = len(self.machine.run_ids())
        self.serve(due=action)
        wait_for(lambda: len(self.machine.run_ids()) >= before + runs)
        return [self.machine.ended(run_id) for run_id in self.machine.run_ids()[before:]]

    def news(self):
        """The messages that have come since the last look."""
        self.machine.drain()
        new = self.machine.api.messages[self._read :]
        self._read += len(new)
        return new

    def sh(self, script):
        where = {"env": self.machine.env, "cwd": self.machine.home}
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **where)
        assert done.returncode == 0, done.stderr
        return done.stdout
