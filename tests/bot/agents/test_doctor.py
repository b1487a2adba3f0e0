import json

import pytest

from actions.agents.agent.stream import ADAPTERS

pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.fixture
def findings(machine, runvigil, monkeypatch):
    monkeypatch.setenv("PATH", f"{machine.home}/bin")
    (machine.home / "site").mkdir()
    (machine.home / "task.md").write_text("Look.")

    def examine(keys="prompt = 'task.md'\ncwd = 'site'"):
        machine.configure(f"[actions.audit]\nagent = 'codex'\n{keys}")
        (machine.home / ".env").write_text("")
        found = json.loads(runvigil("--config", machine.file, "doctor", "--json").stdout)
        return [(f["level"], f["text"]) for f in found["findings"] if f["check"] == "agents"]

    return examine


def test_an_agent_must_be_there_and_list_our_flags(machine, findings):
    [(level, text)] = findings()
    assert (level, "codex" in text) == ("error", True)
    flags = ADAPTERS["codex"].relies_on
    machine.program("codex", f"echo 'Usage:' {' '.join(flags)}")
    assert [level for level, _ in findings()] == ["ok"]
    machine.program("codex", f"echo 'Usage:' {' '.join(flags).replace('--json', '--jsonl')}")
    assert findings() == [("error", "codex no longer lists --json")]


def test_an_agent_is_found_on_its_actions_path_and_gets_no_variable_of_ours(
    machine, findings, monkeypatch
):
    monkeypatch.setenv("RUNVIGIL_OPENCLAW__TOKEN", "a-token")
    flags = " ".join(ADAPTERS["codex"].relies_on)
    machine.program("codex", f'test -z "$RUNVIGIL_OPENCLAW__TOKEN" && echo Usage: {flags}')
    own = (machine.home / "bin").rename(machine.home / "own")
    [(level, _)] = findings(f"prompt = 'task.md'\ncwd = 'site'\nenv.PATH = '{own}'")
    assert level == "ok"


def test_a_missing_prompt_and_a_cwd_that_holds_the_settings(findings):
    prompt, folder, _ = findings("prompt = 'gone.md'\ncwd = '.'")
    assert prompt == ("error", "audit: cannot read gone.md: No such file or directory")
    assert folder[0] == "warning"
    assert "holds the settings and the state folder" in folder[1]


def test_a_cycle_needs_git_its_prompts_and_its_tiers(machine, runvigil, monkeypatch):
    monkeypatch.setenv("PATH", machine.env["PATH"])
    (machine.home / "site").mkdir()
    (machine.home / "task.md").write_text("Add a search.")
    machine.program("claude", f"echo {' '.join(ADAPTERS['claude'].relies_on)}")
    machine.configure("""
        [actions.job]
        cycle = "task.md"
        cwd = "site"
        prompts.planner = "gone.md"
        [models.strong]
        agent = "claude"
    """)
    found = json.loads(runvigil("--config", machine.file, "doctor", "--json").stdout)["findings"]
    prompt, program, git, tiers = (f for f in found if f["check"] in ("agents", "cycles"))
    assert (prompt["level"], "gone.md" in prompt["text"]) == ("error", True)
    assert (program["level"], "claude" in program["text"]) == ("ok", True)
    assert (git["level"], "not in a git repository" in git["text"]) == ("error", True)
    assert (tiers["level"], "stands in for fast, language" in tiers["text"]) == ("warning", True)
