import json

import pytest

from actions.base.refusal import Refusal
from actions.fleet import invitation, membership
from bot.fleet import joining
from bot.fleet.connection import Connection, OutOfReach
from bot.settings import loading
from bot.settings.loading import SettingsError
from tests.bot.fleet.rig import needs_the_server
from tests.rig.machine import wait_for

pytestmark = needs_the_server


def refusal(done):
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def test_an_invitation_is_good_once_and_only_for_its_own_hub(fleet):
    fleet.serve()
    text, first, second = fleet.invite("web1"), fleet.member("a"), fleet.member("b")
    assert fleet.states() == {"web1": "invited"}
    elsewhere = invitation.read(text).model_copy(update={"fingerprint": "0" * 64})
    assert "another certificate" in refusal(first.run("fleet", "join", elsewhere))
    assert "mistyped" in refusal(first.run("fleet", "join", text[:-9]))
    assert (
        first.run("fleet", "join", "-", input=f"\ufeff{text[:70]}\r\n{text[70:]}\r\n").returncode
        == 0
    )
    assert (first.state / "fleet.json").stat().st_mode & 0o077 == 0
    assert "has been used" in refusal(second.run("fleet", "join", text))
    assert "in a fleet already" in refusal(first.run("fleet", "join", text))
    assert "another machine's" in refusal(fleet.hub.run("fleet", "invite", "WEB1"))

    late = fleet.invite("web2")
    fleet.hub.rows("UPDATE machines SET invited_until = 1 WHERE name = 'web2'")
    assert "expired" in refusal(second.run("fleet", "join", late))
    assert fleet.states() == {"web1": "silent"}


async def test_a_join_whose_answer_is_lost_can_be_tried_again_on_that_machine(fleet, monkeypatch):
    async def cut_off(*_):
        raise OutOfReach("the line is dead")

    async def ask_and_lose_the_line(*arguments):
        await ask(*arguments)
        monkeypatch.setattr(Connection, "open", cut_off)
        await cut_off()

    fleet.serve()
    text, web1, ask = fleet.invite("web1"), fleet.member("web1"), Connection.ask
    web1.state.mkdir(mode=0o700)
    monkeypatch.setattr(Connection, "ask", ask_and_lose_the_line)
    with pytest.raises(Refusal, match="try again"):
        await joining.join(web1.state, invitation.read(text))
    assert not membership.exists(web1.state)
    assert "has been used" in refusal(fleet.member("other").run("fleet", "join", text))
    assert web1.run("fleet", "join", text).returncode == 0
    fleet.start("web1", web1)


def test_a_removed_machine_is_shut_out_and_another_can_leave(fleet, web1):
    web2 = fleet.join("web2")
    web1.action("job", "true")
    fleet.start("web1", web1)
    status = fleet.hub.ask("/status web1", "web1: Nothing is wrong")
    assert "Run that on the hub" in refusal(web1.run("fleet", "remove", "web1"))
    assert "fleet remove NAME" in refusal(fleet.hub.run("fleet", "leave"))
    assert fleet.hub.run("fleet", "remove", "web1").returncode == 0
    fleet.hub.tap(status, "Jobs", "web1 is no longer in the fleet")
    web1.run("exec", "--", "false")
    wait_for(lambda: "it was removed" in json.dumps(web1.json("status")["faults"]))
    left = web2.run("fleet", "leave")
    assert (left.stderr, "init --force" in left.stdout) == ("", True)
    assert not (web2.state / "fleet.json").exists()
    fleet.api.wait_message("web1 was removed from the fleet")
    fleet.api.wait_message("web2 left the fleet")
    assert (fleet.states(), fleet.api.matching("exec-1")) == ({}, [])


@pytest.mark.parametrize("name", ["all", "backup", "self_test", "web1.example.com", "7"])
def test_a_name_that_would_mean_something_else_is_refused(fleet, name):
    fleet.hub.action("backup", "true")
    assert name in refusal(fleet.hub.run("fleet", "invite", name))


@pytest.mark.parametrize("keys", ["", 'listen = ":4650"', 'address = "0.0.0.0:4650"'])
def test_a_wildcard_needs_an_address(machine, keys):
    machine.configure(f"[fleet]\n{keys}")
    with pytest.raises(SettingsError, match=r"fleet.*address"):
        loading.load(machine.file)


def test_a_machine_with_no_settings_gets_a_file_for_its_service(fleet):
    fleet.serve()
    bare = fleet.member("bare")
    bare.file.unlink()
    del bare.env["RUNVIGIL_CONFIG"]
    joined = bare.run("fleet", "join", fleet.invite("bare"))
    file = next(bare.home.rglob("runvigil.toml"))
    assert (joined.returncode, str(file) in joined.stdout) == (0, True)
    assert "remote = true" in file.read_text()
    fleet.start("bare", bare)
    assert fleet.states() == {"bare": "online"}


def test_a_running_service_becomes_a_hub_when_its_settings_gain_the_table(fleet):
    fleet.hub.configure()
    fleet.serve()
    assert fleet.server() is None
    fleet.configure()
    fleet.start("web1", fleet.join("web1"))
    assert fleet.states() == {"web1": "online"}
