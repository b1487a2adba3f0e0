"""The hub's terminal, doctor and metrics, and one action on many machines."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from actions.base.refusal import Refusal
from actions.runs import service_lock
from bot.chat.answering import Incoming, answer
from bot.commands import dispatch
from bot.commands.contract import Request, Via
from bot.delivery.channel import Place
from bot.terminal import carrier
from store import fleet as stored
from tests.bot.fleet.rig import needs_the_server
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import until, wait_for

pytestmark = needs_the_server

REMOTE = "remote = true"


def checks(machine):
    found = machine.json("doctor")["findings"]
    return [(each["level"], each["text"]) for each in found if each["check"] == "fleet"]


def test_the_hubs_verbs_take_a_machines_names(fleet, web1):
    hub = fleet.hub
    web1.action("fails", "echo private words; exit 7", f"{REMOTE}\nretries = 1\nretry_delay = 0.1")
    web1.action("waits", until("go"), f"{REMOTE}\nconfirm = true")
    fleet.start("web1", web1)
    failed = hub.run("run", "web1:fails", "--wait", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["run_id"]) == (7, "web1:fails-2")
    assert "private" not in failed.stdout + hub.run("log", "web1:fails-2").stdout
    assert "needs confirmation" in hub.run("run", "web1:waits").stderr
    assert hub.json("run", "web1:waits", "--yes")["state"] == "started"
    again = hub.spawn("run", "web1:waits", "--yes", "--wait", stderr=subprocess.PIPE)
    wait_for(lambda: hub.rows("SELECT 1 FROM forwarded WHERE answer LIKE '%started_nothing%'"))
    again.send_signal(signal.SIGINT)
    assert "nothing new was started" in again.stderr.read()
    assert again.wait() == 130
    vague = hub.run("cancel", "web1")
    assert (vague.returncode, "Which run shall I cancel? waits-3" in vague.stderr) == (2, True)
    assert hub.record("web1:waits-3")["machine"] == "web1"
    assert hub.json("cancel", "web1:waits-3")["state"] == "cancelled"
    assert hub.json("self-test", "web1")["command_status"] == "passed"
    assert hub.json("history", "web1:fails")["success_rate"] == 0
    unknown = hub.run("run", "web1:nothing")
    assert (unknown.returncode, "Unknown action" in unknown.stderr) == (2, True)
    page = hub.run("metrics").stdout
    assert 'runvigil_job_healthy{name="web1:fails"} 0.0' in page
    assert 'runvigil_machine_online{name="web1"} 1.0' in page
    assert {level for level, _ in checks(hub) + checks(web1)} == {"ok"}
    fleet.kill("hub")
    assert "service is not running" in hub.run("run", "web1:fails").stderr
    assert checks(web1)[0][0] == "error"


@pytest.mark.parametrize(
    ("words", "options"),
    [("log web1:a-1", {"follow": True}), ("history web1:a", {"chart": Path("a.png")})],
)
async def test_a_flag_that_stays_on_the_machine_is_refused(hub, words, options):
    with pytest.raises(Refusal, match=f"--{min(options)} does not work.*web1's own terminal"):
        await carrier.carry_out(hub, words.split(), options, as_json=False)


def test_all_runs_a_few_at_a_time_and_stops_at_the_first_failure(fleet):
    hub, api = fleet.hub, fleet.api
    fleet.configure("parallel = 1")
    fleet.serve()
    members = {name: fleet.join(name) for name in ("a", "b", "c")}
    for name, member in members.items():
        member.action("upgrade", f"{until('go')}; test ! -e broken", f"{REMOTE}\nconfirm = true")
        fleet.start(name, member)
    members["b"].touch("broken")
    hub.ask("/run all:nothing", "No machine offers")
    question = hub.ask("/run all:upgrade", "On 3 machines, 1 at a time: a, b, c")
    card = hub.tap(question, "Yes, run it", "all:upgrade under way")
    wait_for(members["a"].run_ids)
    hub.drain()
    fleet.kill("hub")
    assert members["b"].run_ids() == []
    for member in members.values():
        member.touch("go")
    fleet.serve()
    result = api.wait_message("b: upgrade-1 failed: exit 1", "not started: c", timeout=60)
    assert result.text.startswith("❌ all:upgrade failed · 1 of 3 machines done")
    wait_for(lambda: "all:upgrade failed" in card.text)
    assert (members["c"].run_ids(), api.matching("a:upgrade-1")) == ([], [])

    (members["b"].home / "broken").unlink()
    assert hub.json("run", "all:upgrade", "--yes")["state"] == "completed"


def test_the_demo_shows_a_machine_going_silent(machine):
    shown = machine.run("demo", "--fleet", timeout=180)
    assert (shown.returncode, shown.stderr) == (0, "")
    for words in ("web1: self-test passed", "3 of 3 machines done", "nas is silent"):
        assert words in shown.stdout


def test_a_machine_that_skips_is_no_failure_and_does_not_pass_for_done(fleet, web1):
    web1.action("renew", "exit 75", f"{REMOTE}\nskip_exit_codes = [75]")
    fleet.start("web1", web1)
    alone = fleet.hub.run("run", "web1:renew", "--wait")
    assert (alone.returncode, alone.stdout) == (75, "⏹ web1:renew-1 cancelled: skipped\n")
    everywhere = fleet.hub.json("run", "all:renew", "--yes")
    assert (everywhere["state"], everywhere["machines"][0]["state"]) == ("cancelled", "skipped")


async def test_ctrl_c_withdraws_a_request_that_is_just_being_recorded(hub, machine, monkeypatch):
    async def add(tx, request, add=stored.add_request):
        await add(tx, request)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(stored, "add_request", add)
    monkeypatch.setattr(service_lock, "is_served", lambda _: True)
    with pytest.raises(Refusal, match="It will not start later"):
        await carrier.carry_out(hub, ["run", "web1:deploy"], {}, as_json=False)
    assert machine.rows("SELECT state FROM forwarded") == [("expired",)]


def test_a_look_from_the_hub_leaves_the_machine_served(fleet, web1):
    web1.action("job", "true", REMOTE)
    fleet.start("web1", web1)
    for name in ("web1", "web1:job"):
        assert "not running" not in fleet.hub.run("status", name).stdout
    assert service_lock.is_served(web1.state)


async def test_a_self_test_that_is_asked_for_again_is_still_followed_as_one(app):
    request = Request(["self-test"], "hub key", "", via=Via(True, True))
    app.settings.telegram.operators.clear()
    first, again = [await dispatch.carry_out(app, request) for _ in range(2)]
    assert (again.run.number, again.until) == (first.run.number, "tested")


async def test_the_status_that_answers_a_bare_cancel_is_worded_at_the_send(hub):
    async with hub.store.write() as tx:
        await stored.put_report(
            tx, "web1", "run", [("started", {"run_id": "a-1", "state": "started"})]
        )
    effect = await answer(hub, Incoming(OPERATOR, Place(OPERATOR), 1, "/cancel"), "key", "")
    assert [(each.kind, each.facts) for each in effect.notices] == [("look", {"words": ["status"]})]
