"""A hub or a machine that is restored."""

import tarfile
import time

from tests.bot.fleet.rig import needs_the_server
from tests.rig import backups
from tests.rig.backups import COPIED, DATABASE_ALONE, SAVED, each_of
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


def test_a_saved_copy_is_said_to_hold_the_credentials_that_it_does(fleet, web1):
    assert "credentials" in web1.run("state", "save", "copy.tgz").stdout
    with tarfile.open(web1.home / "copy.tgz") as copy:
        assert "fleet.json" in copy.getnames()


def replace_with_its_copy(fleet, web1):
    """On a new machine, and in a later second than all that the old one has said."""
    fleet.kill("web1")
    web1.pull_the_plug()
    ended_in = int(time.time())
    wait_for(lambda: int(time.time()) > ended_in)
    backups.forget(web1)
    SAVED.put_back(web1)
    fleet.start("web1", web1)
    fleet.api.wait_message("web1", RESTORE)


def test_an_old_button_does_not_stop_another_run_of_its_id_on_a_restored_machine(fleet, web1):
    web1.action("job", until("go"), REMOTE)
    fleet.start("web1", web1)
    SAVED.take(web1)
    old_card = fleet.hub.ask("/run web1:job", "job-1 started")
    replace_with_its_copy(fleet, web1)
    new_card = fleet.hub.ask("/run web1:job", "job-1 started")
    fleet.hub.tap(old_card, "Stop", "is another run's now")
    assert web1.record("job-1")["state"] == "started"
    fleet.api.press(new_card, "Stop")
    assert web1.ended("job-1")["state"] == "cancelled"


def test_an_old_button_starts_nothing_on_a_restored_machine(fleet, web1):
    web1.action("job", "exit 1", REMOTE)
    fleet.start("web1", web1)
    web1.run("run", "job", "--wait")
    alert = fleet.api.wait_message("job-1 failed")
    SAVED.take(web1)
    replace_with_its_copy(fleet, web1)
    fleet.hub.tap(alert, "Retry", "has been used or has expired")
    assert web1.run_ids() == ["job-1"]


def test_an_old_page_is_not_turned_over_another_message_of_a_restored_machine(fleet, web1):
    for number in range(40):
        web1.action(f"a-job-with-a-long-name-{number:02}", "true", "schedule = '0 0 29 2 *'")
    fleet.start("web1", web1)
    SAVED.take(web1)
    old_page = fleet.hub.ask("/jobs web1", "long-name-00")
    replace_with_its_copy(fleet, web1)
    fleet.hub.tap(old_page, "More", "long-name")
    assert len(fleet.api.matching(RESTORE)) == 1
