"""A machine of another protocol is one problem, and its alerts wait for the upgrade."""

import pytest

from actions.base import clock
from actions.fleet import reports
from actions.fleet.packets import PROTOCOL, Hello
from store import problems
from tests.bot.fleet.rig import needs_the_server
from tests.rig.installation import CHECKOUT, Installation, from_history
from tests.rig.machine import wait_for


@needs_the_server
def test_a_machine_on_0_2_0_is_told_once_and_its_alert_comes_after_its_upgrade(fleet):
    hub, web1 = fleet.hub, fleet.member("web1")
    if (source := from_history("9a2359e", hub.home / "0.2.0")) is None:
        pytest.skip("this clone lacks 0.2.0 (9a2359e): run git fetch --unshallow")
    fleet.serve()
    installation = Installation(web1, source)
    assert web1.run("fleet", "join", fleet.invite("web1")).returncode == 0
    web1.action("backup", "exit 3", "remote = true")
    web1.run("run", "backup", "--wait")
    fleet.start("web1", web1)

    fleet.api.wait_message("web1: it runs 0.2.0", "Its alerts wait", "Upgrade it.")
    hub.ask("/run web1:backup", "web1 did not take", "Upgrade it.")
    assert hub.problems() == [("fault", "web1: its report")]
    wait_for(lambda: "another protocol" in web1.log)
    assert (web1.run_ids(), fleet.api.matching("backup-1")) == (["backup-1"], [])

    fleet.kill("web1")
    installation.install(CHECKOUT)
    fleet.start("web1", web1)
    fleet.api.wait_message("✅ web1: all clear: it runs")
    fleet.api.wait_message("web1:backup-1", "exit 3")
    wait_for(lambda: hub.problems() == [("failing", "web1:backup")])
    assert len(fleet.api.matching("Its alerts wait")) == 1


async def test_a_machine_that_is_ahead_asks_once_for_the_hubs_upgrade(hub):
    for _ in range(2):
        now = clock.now().at
        hello = Hello(process="ab", version="9", protocol=PROTOCOL + 1, now=now, subjects=[])
        async with hub.store.write() as tx:
            await reports.record(tx, "web1", hello, now)
    [problem] = await problems.from_a_machine(hub.store.read, "web1")
    assert (problem.kind, problem.insists) == ("fault", 1)
    assert "Upgrade the hub." in str(problem.facts["said"])
