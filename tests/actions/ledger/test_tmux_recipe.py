"""The guide's recipe, with a stand-in that shows an agent's screen and keeps what is typed."""

import shutil

import pytest

from tests.actions.ledger.tmux import pane_with
from tests.rig.machine import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


def showing(machine, screen):
    asks_for_marked_pastes = r"\033[?2004h"
    script = f"stty raw -echo; exec 3> typed; printf '{asks_for_marked_pastes}{screen}'; cat >&3"
    machine.program("agent", script)
    return pane_with(str(machine.home / "bin/agent"), machine.env, machine.home)


@pytest.mark.parametrize("mark", ["❯", "›"])
def test_a_nudge_is_pasted_and_then_submitted(machine, mark):
    with showing(machine, f"{mark} ") as pane:
        pane.shows(mark)
        assert pane.nudge("Go on; $(now)")
        wait_for(lambda: (machine.home / "typed").read_bytes().endswith(b"~\r"))
    assert (machine.home / "typed").read_bytes() == b"\x1b[200~Go on; $(now)\r\x1b[201~\r"


@pytest.mark.parametrize(
    "screen", [r" ❯ 1. Yes\r\033[C", r"› 1. Yes\r\033[2C", r"❯ \r\nYes or no?", "❯ Yes, I typed"]
)
def test_nothing_is_typed_into_a_dialog_or_a_draft(machine, screen):
    with showing(machine, screen) as pane:
        pane.shows("Yes")
        assert not pane.nudge("Go on")
        pane.press("x")
        assert wait_for((machine.home / "typed").read_bytes) == b"x"
