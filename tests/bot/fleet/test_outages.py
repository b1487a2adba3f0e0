"""The hub, its server and a machine each go away, and nothing false is said."""

import shutil
import signal
import socket
from dataclasses import replace

from actions.fleet import packets
from bot.fleet import obeying
from tests.bot.fleet.rig import needs_the_server
from tests.rig.bot_api import OPERATOR, ErrorPage
from tests.rig.machine import is_running, until, wait_for

pytestmark = needs_the_server

REMOTE = "remote = true"


def age_the_requests(hub):
    hub.rows("UPDATE forwarded SET asked_at = asked_at - 301")


def test_a_request_waits_for_its_machine_and_none_starts_after_its_time(fleet, web1):
    hub = fleet.hub
    web1.action("job", "true", f"{REMOTE}\noverlap = true")
    hub.ask("/run web1:job", "service has not been heard yet", "run job waits for it until")
    age_the_requests(hub)
    fleet.api.wait_message("run job was not started")
    waits = hub.ask("/run web1:job", "web1 cannot be reached")
    hub.drain()
    fleet.kill("hub")
    fleet.serve()
    fleet.start("web1", web1)
    fleet.api.wait_message("web1:job-1 completed")
    wait_for(lambda: "web1 was reached" in waits.text)
    hub.drain()
    assert web1.run_ids() == ["job-1"]


def test_a_frozen_machine_finds_an_old_request_and_starts_nothing(fleet, web1):
    web1.action("job", "true", REMOTE)
    fleet.start("web1", web1)
    fleet.services["web1"].send_signal(signal.SIGSTOP)
    fleet.hub.ask("/run web1:job", "cannot be reached")
    age_the_requests(fleet.hub)
    fleet.api.wait_message("was not started")
    fleet.services["web1"].send_signal(signal.SIGCONT)
    fleet.hub.ask("/self_test web1", "self-test passed")
    assert web1.run_ids() == ["self-test-1"]


def test_a_request_that_ran_before_the_hub_crashed_is_not_told_as_too_old_afterwards(fleet, web1):
    web1.action("job", "true", REMOTE)
    fleet.kill("hub")
    fleet.api.say("/run web1:job")
    [update] = fleet.api.unconfirmed
    fleet.serve()
    fleet.start("web1", web1)
    fleet.api.wait_message("web1:job-1 completed")
    fleet.hub.drain()
    fleet.kill("hub")
    fleet.hub.rows("DELETE FROM handled_updates")  # As if only the request had been committed.
    update["message"]["date"] -= 301
    fleet.api.redeliver(update["update_id"])
    fleet.serve()
    fleet.hub.drain()
    assert not fleet.api.matching("nothing was started")


def test_a_card_that_waited_at_the_hub_until_its_run_had_ended_is_not_a_second_result(fleet, web1):
    def relayed(words):
        return fleet.hub.rows("SELECT 1 FROM outbox WHERE facts LIKE ?", f"%{words}%")

    web1.action("job", until("go"), REMOTE)
    fleet.start("web1", web1)
    fleet.hub.drain()
    fleet.api.fail("sendMessage", ErrorPage(502), times=None)
    fleet.api.say("/run web1:job")
    wait_for(lambda: relayed(" started"))
    web1.rows("UPDATE runs SET triggered_at = triggered_at - 60")  # Long enough to have a result.
    web1.touch("go")
    wait_for(lambda: len(relayed(" completed")) == 2)
    # A try that is under way has the old words, so let it fail.
    fleet.api.wait_call("sendMessage", after=len(fleet.api.calls))
    fleet.api.fix()
    fleet.hub.drain()
    assert len(fleet.api.matching("web1:job-1")) == 1


def test_alerts_of_a_time_with_no_hub_arrive_afterwards_once(fleet, web1):
    fleet.start("web1", web1)
    server = fleet.server()
    fleet.kill("hub")
    wait_for(lambda: not is_running(server.pid))
    web1.run("exec", "--", "false")
    fleet.serve()
    fleet.api.wait_message("web1:exec-1 failed")
    fleet.kill("web1")
    web1.rows("UPDATE outbox SET sent_revision = 0, message_id = NULL")  # As if it had not heard.
    fleet.server().kill()
    fleet.start("web1", web1)
    web1.drain()
    fleet.hub.drain()
    assert [len(sent.versions) for sent in fleet.api.matching("exec-1")] == [1]


def test_silence_is_one_alert_and_one_all_clear_and_a_run_there_is_unknown(fleet):
    fleet.configure("silent_after = '9s'")
    fleet.serve()
    members = {"web1": fleet.join("web1"), "web2": fleet.join("web2")}
    members["laptop"] = fleet.join("laptop", "--sleeps")
    for name, member in members.items():
        fleet.start(name, member)
    members["web1"].run("exec", "--detach", "--", "sh", "-c", until("go"))
    wait_for(lambda: fleet.hub.rows("SELECT 1 FROM machine_reports WHERE part = 'run'"))
    for name in members:
        fleet.services[name].send_signal(signal.SIGSTOP)
    fleet.api.wait_message("2 machines are silent", "web1, web2")
    assert set(fleet.states().values()) == {"silent"}
    fleet.hub.ask("/status", "2 silent · 0 running · 1 unknown", "web1:exec-1 unknown: last seen")
    fleet.hub.ask("/status web1", "web1 cannot be reached: last seen", "web1:exec-1 unknown")
    fleet.hub.ask("/log web1:exec-1", "web1 cannot be reached", "Ask again when it is back")
    for name in members:
        fleet.services[name].send_signal(signal.SIGCONT)
    fleet.api.wait_message("2 machines are back")
    fleet.hub.drain()
    assert len(fleet.api.matching("are silent")) == len(fleet.api.matching("✅", "back")) == 1


def test_a_card_says_unknown_for_as_long_as_its_machine_is_silent(fleet):
    fleet.configure("silent_after = '6s'")
    fleet.serve()
    laptop = fleet.join("laptop", "--sleeps")
    laptop.action("job", until("go"), REMOTE)
    fleet.start("laptop", laptop)
    card = fleet.hub.ask("/run laptop:job", "laptop:job-1 started")
    wait_for(lambda: fleet.hub.rows("SELECT 1 FROM machine_reports WHERE part = 'run'"))
    fleet.services["laptop"].send_signal(signal.SIGSTOP)
    wait_for(lambda: card.text.startswith("❔ laptop:job-1 unknown: last seen"))
    fleet.services["laptop"].send_signal(signal.SIGCONT)
    wait_for(lambda: card.text.startswith("▶️ laptop:job-1 started"))
    laptop.touch("go")
    wait_for(lambda: card.text.startswith("✅ laptop:job-1 completed"))


def test_a_clone_is_named_and_gets_no_request(fleet, web1):
    web1.action("job", "true", REMOTE)
    clone = fleet.member("clone")
    shutil.copy(web1.file, clone.file)
    shutil.copytree(web1.state, clone.state)
    fleet.start("web1", web1)
    clone.serve()
    fleet.api.wait_message("web1 has a clone")
    fleet.hub.ask("/run web1:job", "web1:job-1 completed")
    assert (web1.run_ids(), clone.run_ids()) == (["job-1"], [])


def test_a_hub_whose_port_is_taken_says_so_and_runs_its_own_actions(fleet):
    with socket.create_server(("127.0.0.1", fleet.port)):
        fleet.serve()
        fleet.api.wait_message("fleet.listen", "is in use")
        fleet.hub.ask("/self_test", "self-test passed")
    fleet.api.wait_message("all clear")


def test_a_missing_server_is_told_with_its_remedy(machine):
    machine.configure("[fleet]\nlisten = '127.0.0.1:1'\nserver = './nats'")
    machine.serve()
    machine.api.wait_message("is missing", "apt install nats-server")


async def test_a_machine_that_sleeps_while_it_takes_a_request_starts_nothing_late(
    machine, app, move_clock, monkeypatch
):
    async def catalogue_for(name, original=app.catalogue_for):
        move_clock(400)
        return await original(name)

    machine.action("job", "true", REMOTE)
    monkeypatch.setattr(app, "catalogue_for", catalogue_for)
    claimed = await obeying.hear(app, packets.encode(packets.Announce(key="k")), None)
    until = replace(claimed.now, at=claimed.now.at + 300, tick=claimed.now.tick + 300)
    asked = packets.Request(words=["run", "job"], user=OPERATOR)
    order = packets.Execute(key="k", claim=claimed.claim, until=until, wish=asked, chat=OPERATOR)
    assert (await obeying.hear(app, packets.encode(order), None)).result == "expired"
    assert (machine.run_ids(), [*machine.state.glob("runs/*")]) == ([], [])
    assert machine.rows("SELECT 1 FROM outbox") == []
