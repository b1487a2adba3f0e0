"""Proof files that are far smaller than usual are a problem until they grow, or are accepted."""

from datetime import UTC, datetime

import pytest

from tests.rig.history import remember
from tests.rig.running import finish
from tests.rig.views import PUSH, labels, shown_everywhere, shown_nowhere

USUAL, SMALL = 900_000, 20
SIZES = "20 B, usually 900 kB"


@pytest.fixture
async def dumps(machine, app):
    """Runs a job whose dump has so far been of its usual size."""

    async def dumps(size):
        (machine.home / "size").write_text(str(size))
        assert (await finish(app, "dump", origin="schedule")).state == "completed"

    machine.configure(PUSH)
    machine.action("dump", "head -c $(cat size) /dev/zero > out", "proof.files = ['out']")
    await remember(app.store, "dump", "P" * 5, sizes=[USUAL] * 5)
    return dumps


async def test_in_quiet_hours_it_comes_without_sound_and_stays_in_every_view(machine, api, dumps):
    hour = datetime.now(UTC).hour
    quiet = f"timezone = 'UTC'\nquiet_hours = '{(hour - 1) % 24}:00-{(hour + 2) % 24}:00'\n"
    machine.file.write_text(quiet + machine.file.read_text())
    await dumps(SMALL)
    service = machine.serve()
    alert = api.wait_message("dump-6 passed, but its proof files are small", SIZES)
    assert alert.silent
    shown_everywhere(machine, service, "shrunk", "dump", SIZES, "dump-6")
    await dumps(USUAL)
    api.wait_message("✅ dump-7 passed, at its usual size")
    shown_nowhere(machine, "dump")


async def test_under_a_mute_it_is_in_every_view_and_rings_when_the_mute_ends(machine, api, dumps):
    await dumps(USUAL)
    machine.run("mute", "dump")
    await dumps(SMALL)
    push = shown_everywhere(machine, machine.serve(), "shrunk", "dump", SIZES, is_muted=True)
    assert (push.silent, api.matching("are small")) == (True, [])
    machine.run("unmute", "dump")
    assert not api.wait_message("are small", SIZES, "its mute has ended").silent


async def test_small_results_never_become_the_usual_and_ring_once(machine, api, app, dumps):
    await dumps(SMALL)
    machine.serve()
    alert = api.wait_message("dump-6", SIZES)
    await remember(app.store, "dump", "P" * 40, sizes=[SMALL] * 40, every=0)
    await dumps(SMALL)
    assert api.wait_message("dump-47", SIZES) is alert
    machine.drain()
    assert (api.messages, machine.problems()) == ([alert], [("shrunk", "dump")])


@pytest.mark.parametrize("place", ["chat", "terminal"])
async def test_dismiss_accepts_the_new_size_and_a_further_fall_rings(machine, api, dumps, place):
    await dumps(9000)
    machine.serve()
    alert = api.wait_message("are small", "Dismiss accepts the new size")
    if place == "chat":
        machine.tap(alert, "Dismiss", "Dismissed", "dump no longer counts")
    else:
        assert machine.run("dismiss", "dump").stdout == "Dismissed: dump\n"
    assert api.wait_message("It was dismissed.") is alert
    assert "Dismiss" not in labels(alert)
    await dumps(9000)
    machine.drain()
    assert (api.matching("are small"), api.matching("✅")) == ([alert], [])
    shown_nowhere(machine, "dump")

    await dumps(SMALL)
    assert api.wait_message("dump-8", "20 B, usually 9") is not alert
