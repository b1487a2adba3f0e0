"""Setting up three agents, against the real OpenClaw."""

import json

import pytest

from tests.agents.fake_model import Say, Shell
from tests.rig.machine import wait_for

AGENTS = ("main", "dev", "qa")
BROKEN = {
    "agents": {"entries": {"dev": {"identity": {"name": "Forge"}}}},
    "gateway": {"tools": None},
    "tools": {
        "agentToAgent": {"enabled": False, "allow": ["main", "Forge"]},
        "sessions": {"visibility": "tree"},
    },
}
COMMENT = "// The owner's note.\n"


@pytest.fixture
def owner(openclaw, machine):
    """The machine, with the real `openclaw` on its PATH and its home."""
    machine.env = openclaw.env | {"RUNVIGIL_CONFIG": str(machine.file)}
    machine.configure(f'[openclaw]\nurl = "{openclaw.url}"\ntoken = "{openclaw.token}"')
    return machine


def succeeds(owner, *args):
    done = owner.run("openclaw", *args, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def levels(owner):
    return [finding["level"] for finding in owner.json("openclaw check")["findings"]]


def test_a_broken_set_up_is_mended_and_verified(openclaw, owner, model):
    openclaw.configure(AGENTS, BROKEN)
    before = COMMENT + openclaw.config_file.read_text()
    openclaw.config_file.write_text(before)
    assert levels(owner) == [*["error"] * 5, "warning"]

    assert "No restart is due" in succeeds(
        owner, "link", "main", "Forge", "qa", "--spawn", "--write"
    )
    assert levels(owner) == ["ok"]
    assert json.loads(openclaw.run("config", "validate", "--json").stdout)["valid"]
    [backup] = openclaw.folder.glob("openclaw.json.before-link-*")
    assert backup.read_text() == before

    succeeds(owner, "sync")
    skills = json.loads(openclaw.run("skills", "list", "--agent", "qa", "--json").stdout)["skills"]
    [skill] = [skill for skill in skills if skill["name"] == "runvigil"]
    assert skill["eligible"]

    model.otherwise(Say("received"))
    model.on("a slow answer", Shell("sleep 5"), Say("done"))
    openclaw.start_gateway()
    verified = succeeds(owner, "verify")
    assert verified.startswith("This will spend about 9 model calls")
    assert (verified.count("\nok "), "All is well" in verified) == (7, True), verified
    wait_for(lambda: model.calls("its only result"), 120)
    assert len(model.requests) == 9


def test_the_older_layout_is_linked_and_keeps_its_workspaces(openclaw, owner):
    older = {"ownership": None, "entries": None}
    older["list"] = [{"id": "main", "default": True}, {"id": "dev"}]
    openclaw.configure((), {"agents": older, "tools": {"agentToAgent": {"allow": ["main"]}}})
    succeeds(owner, "link", "main", "dev", "--spawn", "--write")
    assert "nothing to change" in succeeds(owner, "link", "main", "dev", "--spawn")

    theirs = json.loads(openclaw.run("agents", "list", "--json").stdout)
    ours = owner.run("openclaw", "sync", "--check").stdout
    assert len(theirs) == 2
    for agent in theirs:
        assert f"{agent['id']}: there is no workspace at {agent['workspace']}." in ours


def test_with_the_gateway_stopped_each_model_is_probed_with_one_call(openclaw, owner, model):
    openclaw.configure(["main", "dev"])
    model.otherwise(Say("OK"))
    done = owner.run("openclaw", "verify", "--probe", "--json", timeout=300)
    levels = [finding["level"] for finding in json.loads(done.stdout)["findings"]]
    assert levels == ["ok", "ok", "error"], done.stderr
    assert len(model.requests) == 2
