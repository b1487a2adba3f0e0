"""A stalled entry is a problem like any other."""

import pytest

from tests.actions.ledger.rig import START
from tests.rig.machine import wait_for
from tests.rig.views import ALL_IS_WELL


@pytest.fixture(autouse=True)
def _no_flood_control(api):
    api.flood_control = False


def test_a_stalled_entry_that_revives_gets_an_all_clear(machine, api):
    machine.run(*START, "--checkpoint", "10s")  # Evidence that is older than this revives nothing.
    wait_for(lambda: machine.problems() == [("stalled", "work-1")])  # With no service.
    machine.serve()
    alert = api.wait_message("work-1 stalled")
    machine.ask("/status", "1 stalled", "work-1 stalled")
    machine.ask("/check", "1 stalled")

    (machine.home / "report.md").write_text("The findings.")
    update = "--note", "back", "--evidence", "file:report.md", "--checkpoint", "1h"
    assert machine.run("work", "update", "work-1", *update).returncode == 0
    api.wait_message("✅ work-1", "It was stalled from")
    assert (alert.silent, machine.problems()) == (False, [])
    machine.ask("/status", ALL_IS_WELL)
