"""A start of a hub or a machine, with a mistake in the settings."""

import pytest

from bot.fleet import settings as fleet_settings
from bot.fleet.settings import FleetSettings
from tests.bot.fleet.rig import Fleet, needs_the_server
from tests.bot.service.test_start import STARTED, started_without_its_extra, stop
from tests.rig.slips import append


@needs_the_server
def test_a_hub_and_its_machine_both_start_and_each_says_so(machine):
    with Fleet(machine) as fleet:
        fleet.serve()
        web1 = fleet.join("web1")
        web1.action("deploy", "true", "remote = true")
        good = web1.file.read_text()
        fleet.start("web1", web1)
        for name, each in (("web1", web1), ("hub", machine)):
            stop(fleet.services[name])
            append(each.file, f"slip_of_{name} = 1")
        fleet.serve()
        fleet.start("web1", web1)
        machine.api.wait_message(STARTED, "slip_of_hub")
        machine.api.wait_message(STARTED, "slip_of_web1")
        machine.ask("/run web1:deploy", "deploy-1 completed")
        web1.file.write_text(good)
        machine.api.wait_message("web1", "all clear")


@pytest.mark.parametrize("table", ["[fleet]\nlisten = 1"])
async def test_a_missing_extra_stops_only_a_service_that_has_never_run(machine, monkeypatch, table):
    monkeypatch.setattr(fleet_settings, "find_spec", lambda name: None)
    assert (await started_without_its_extra(machine, table)).of(FleetSettings).fleet is None
