"""A hub or a machine that is restored."""

from tests.rig import backups
from tests.rig.backups import COPIED, DATABASE_ALONE, SAVED, each_of
from tests.rig.fleet import needs_the_server
from tests.rig.machine import until, wait_for

pytestmark = needs_the_server

RESTORE = "restored from"
REMOTE = "remote = true"


def faults(member):
    return str(member.json("status")["faults"])


@each_of(SAVED, COPIED, DATABASE_ALONE)
def test_a_removed_machine_stays_out_and_the_chat_hears_who_is_in(fleet, web1, way):
    hub, web2 = fleet.hub, fleet.join("web2")
    invitation = fleet.invite("web3")
    hub.drain()
    way.take(hub)
    hub.run("fleet", "remove", "web1")
    web3 = fleet.member("web3")
    assert web3.run("fleet", "join", invitation).returncode == 0
    hub.drain()
    fleet.kill("hub")
    way.put_back(hub)
    fleet.serve()
    told = fleet.api.wait_message(RESTORE)
    assert "The hub now has web2." in told.text
    assert "kept out: web1" in told.text
    fleet.start("web2", web2)
    for member in (web1, web3):
        member.serve()
        wait_for(lambda member=member: "restored from before it joined" in faults(member))
    assert list(fleet.states()) == ["web2"]
    assert fleet.member("thief").run("fleet", "join", invitation).returncode == 2
    assert len(fleet.api.matching(RESTORE)) == 1


def test_a_new_hub_names_the_machine_that_it_cannot_know_was_removed(fleet, web1):
    SAVED.take(fleet.hub)
    fleet.hub.run("fleet", "remove", "web1")
    fleet.kill("hub")
    backups.forget(fleet.hub)
    SAVED.put_back(fleet.hub)
    fleet.serve()
    fleet.api.wait_message(RESTORE, "The hub now has web1.")


def test_a_request_and_a_roll_out_that_were_open_in_the_copy_start_nothing(fleet, web1):
    hub = fleet.hub
    web1.action("job", "true", REMOTE)
    fleet.start("web1", web1)
    wait_for(lambda: hub.rows("SELECT 1 FROM machine_reports WHERE part = 'offer'"))
    fleet.kill("web1")
    fleet.api.say("/run web1:job")
    fleet.api.press(hub.ask("/run all:job", "web1", "?"), "Yes")
    wait_for(lambda: len(hub.rows("SELECT 1 FROM forwarded")) == 2)
    hub.drain()
    SAVED.take(hub)
    fleet.kill("hub")
    SAVED.put_back(hub)
    fleet.serve()
    fleet.api.wait_message(RESTORE, "2 requests to machines dropped")
    fleet.start("web1", web1)
    hub.ask("/self_test web1", "passed")
    assert web1.run_ids() == ["self-test-1"]


def test_a_restored_machine_tells_through_its_hub_and_repeats_nothing(fleet, web1):
    web1.action("hold", until("go"), "lock = 'db'")
    web1.action("migrate", "echo ran >> ran", f"lock = 'db'\n{REMOTE}")
    fleet.start("web1", web1)
    web1.run("run", "hold")
    fleet.hub.ask("/run web1:migrate", "web1:migrate-2")
    SAVED.take(web1)
    web1.touch("go")
    web1.ended("migrate-2")
    wait_for(lambda: not web1.keepers())
    fleet.kill("web1")
    SAVED.put_back(web1)
    fleet.start("web1", web1)
    fleet.api.wait_message("web1", RESTORE, "migrate-2")
    fleet.hub.ask("/run web1:migrate", "web1:migrate-3 completed")
    assert (web1.home / "ran").read_text() == "ran\nran\n"
