"""Sessions at the keyboard, with each real agent in a tmux pane."""

import json
from pathlib import Path

import pytest

from tests.actions.ledger.tmux import pane_with
from tests.agents.environment import API_KEY
from tests.agents.fake_model import Refuse, Say, Shell, Tool
from tests.agents.test_tmux_recipe import ESCALATED
from tests.rig.machine import wait_for

OPTIONS = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]
QUESTION = {"question": "Which private colour?", "header": "Colour", "options": OPTIONS}
AGENTS = {
    "claude": (
        "claude --permission-mode manual",
        Shell("touch note"),
        Tool("AskUserQuestion", {"questions": [QUESTION | {"multiSelect": False}]}),
    ),
    "codex": (
        "codex -s read-only -a on-request",
        Tool("exec_command", ESCALATED),
        Tool("request_user_input", {"questions": [QUESTION | {"id": "colour"}]}),
    ),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_that_waits_rings_and_one_of_our_runs_does_not(
    model, agent_env, machine, repository, agent
):
    command, needs_permission, asks = AGENTS[agent]
    site, home = repository.path, Path(agent_env["HOME"])
    onboarded = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [API_KEY]},
        "projects": {str(site): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude.json").write_text(json.dumps(onboarded))
    with (home / ".codex/config.toml").open("a") as settings:
        settings.write(f'[projects."{site}"]\ntrust_level = "trusted"\n')
    (machine.home / "job.md").write_text("Do the job")
    machine.env = agent_env | {"RUNVIGIL_CONFIG": str(machine.file)}
    job = f"[actions.job]\nagent = '{agent}'\nprompt = 'job.md'\ncwd = 'site'"
    machine.configure(f"[work]\nring_after = '8s'\n{job}")
    model.on("Touch it", needs_permission, Say("Touched."))
    model.on("Ask me", asks, Say("Thanks."))
    model.on("Spend it", Refuse("usage limit"))
    model.on("Do the job", Say("Done."))
    assert machine.run("hook", agent, "--install").returncode == 0
    machine.serve()

    def sessions():
        return machine.json("work status")["sessions"]

    def type_in(text):
        pane.press("-l", text)
        pane.shows(text)
        pane.press("End", "Enter")  # Right after a burst of text, Codex takes Enter as pasted.

    def waits_after(cause):
        wait_for(lambda: (sessions()[0]["waiting"] or {}).get("cause") == cause)

    with pane_with(f"{command}; sleep 600", agent_env, site) as pane:
        if agent == "codex":
            pane.shows("Trust all")
            pane.press("Down", "Enter")
            pane.shows("for agents")
        pane.shows("for shortcuts")
        type_in("Touch it")
        machine.api.wait_message("in site waits for a permission", timeout=60)
        pane.press("Enter")
        waits_after("turn")
        if agent == "codex":
            type_in("/plan")
            pane.shows("Plan mode")
        type_in("Ask me")
        machine.api.wait_message("in site waits for your answer", timeout=60)
        pane.press("Enter")
        waits_after("turn")
        type_in("Ask me again")
        pane.shows("2. Blue")
        pane.press("Escape")
        waits_after("interrupt")
        if agent == "claude":  # Codex has no event for a turn that fails.
            type_in("Spend it")
            machine.api.wait_message("in site has ended", "with an error", timeout=60)
        assert machine.run("run", "job", "--wait").returncode == 0
        assert "hook" not in pane.screen().lower().split()
        if agent == "claude":  # Codex's session lives on in its daemon.
            type_in("/exit")
            wait_for(lambda: sessions()[0]["state"] == "completed")

    machine.drain()
    [session] = sessions()
    assert [watch[:4] for watch in session["watches"]] == ["pid:"]
    assert len(machine.api.messages) == 2 + (agent == "claude")
    assert "private" not in json.dumps([session, *(m.text for m in machine.api.messages)])
    assert (site / "note").exists()
