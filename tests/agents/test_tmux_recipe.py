"""The ledger guide's recipe, with each real agent in the pane."""

import json
from pathlib import Path

import pytest

from tests.actions.ledger.tmux import pane_with
from tests.agents.environment import API_KEY
from tests.agents.fake_model import Say, Shell, Tool
from tests.rig.machine import wait_for

NUDGE = "[runvigil] 14:10 | R1 | docs: no new evidence | deliver the next step, or name a blocker"
ESCALATED = {
    "cmd": "touch note",
    "sandbox_permissions": "require_escalated",
    "justification": "Ok?",
}


@pytest.mark.parametrize(
    ("command", "needs_permission"),
    [
        ("claude --permission-mode manual", Shell("touch note")),
        ("codex -s read-only -a on-request", Tool("exec_command", ESCALATED)),
    ],
    ids=["claude", "codex"],
)
def test_a_nudge_is_submitted_but_never_answers_a_dialog(
    model, agent_env, tmp_path, command, needs_permission
):
    onboarded = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [API_KEY]},
        "projects": {str(tmp_path): {"hasTrustDialogAccepted": True}},
    }
    Path(agent_env["HOME"], ".claude.json").write_text(json.dumps(onboarded))
    model.on("| R1 |", Say("On my way."))
    model.on("| R2 |", needs_permission, Say("Touched it."))

    with pane_with(command, agent_env, tmp_path) as pane:
        pane.shows("for shortcuts")
        wait_for(lambda: pane.nudge(NUDGE))
        pane.shows("On my way.")
        assert pane.nudge(NUDGE.replace("R1", "R2"))
        pane.shows("1. Yes")
        assert not pane.nudge(NUDGE)
        pane.shows("1. Yes")

    assert model.calls(NUDGE)
    assert not (tmp_path / "note").exists()
