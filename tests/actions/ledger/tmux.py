"""A tmux server of the test's own, and the ledger guide's recipe for typing into it."""

import re
import subprocess
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.rig.machine import wait_for

GUIDE = Path(__file__).parents[3] / "docs/guides/supervising.md"


def recipe():
    examples = re.findall(r"```toml\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    [example] = [each for each in examples if "tmux" in each]
    return tomllib.loads(example)["actions"]["poke"]["command"]


class Pane:
    def __init__(self, env):
        self._env = env

    def tmux(self, *args):
        return subprocess.check_output(["tmux", *args], env=self._env, text=True)

    def shows(self, text):
        with suppress(AssertionError):
            return wait_for(lambda: text in self.screen())
        raise AssertionError(f"no {text!r} on this screen:\n{self.screen()}")

    def screen(self):
        return self.tmux("capture-pane", "-p", "-t", "agent")

    def press(self, *keys):
        self.tmux("send-keys", "-t", "agent", *keys)

    def nudge(self, line):
        """Whether the recipe says that it delivered the line."""
        return subprocess.run(recipe(), input=f"{line}\n", env=self._env, text=True).returncode == 0


@contextmanager
def pane_with(command, env, cwd):
    with TemporaryDirectory() as sockets:  # A test's own folder is too long for a socket's path.
        pane = Pane(env | {"TMUX_TMPDIR": sockets})
        pane.tmux("new-session", "-d", "-s", "agent", "-c", str(cwd), command)
        try:
            yield pane
        finally:
            pane.tmux("kill-server")
