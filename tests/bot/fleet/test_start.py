"""A start of a hub or a machine, with a mistake in the settings."""

from tests.bot.fleet.rig import Fleet, needs_the_server
from tests.bot.service.test_start import STARTED, stop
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
