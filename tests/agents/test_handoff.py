"""The handoff example with the real codex and claude, and the OpenClaw adapter, on a fake model."""

import pytest

from tests.actions.agents.handoff import PULL_REQUEST, install_handoff
from tests.agents.fake_model import Refuse, Say, Shell, Structured
from tests.rig.records import report

AUDIT = "Audit this repository's documentation"
FIX = "Fix the documentation"
SLOW = 300


@pytest.fixture
def site(machine, agent_env):
    machine.env |= agent_env | {"PATH": f"{machine.home}/bin:{agent_env['PATH']}"}
    return install_handoff(machine)


def finish(machine, *words):
    machine.run(*words, "--wait", timeout=SLOW)
    return machine.json("status")["records"][0]


def published(site):
    return site.git("ls-remote", "--heads", "origin", "runvigil/*") != ""


def test_the_handoff_goes_from_a_tap_to_the_link(machine, model, site):
    model.on(AUDIT, Shell("cat README.md"), Structured(report()))
    model.on(FIX, Shell("mkdir docs; echo Use it > docs/use.md"), Say("Added a page."))
    machine.serve()
    machine.api.say("/run handoff")
    machine.api.wait_message("handoff-1 completed", PULL_REQUEST, timeout=SLOW)
    assert site.changed_on("origin/runvigil/handoff-1") == ["docs/use.md"]
    assert site.git("status", "--porcelain") == ""
    assert (machine.home / "gh-pr").read_text() == "Added a page."
    assert model.calls("The README is thin")
    assert machine.record("dev-docs-3")["cost_usd"] > 0


def test_a_blocker_stops_it_before_development(machine, model, site):
    model.on(AUDIT, Structured(report("The licence is missing")))
    record = finish(machine, "run", "handoff")
    assert record["failure_reason"] == "pm-audit-2 failed: found a blocker: The licence is missing"
    assert not model.calls(FIX)
    assert not published(site)


def test_a_change_outside_the_docs_stops_it_before_the_pull_request(machine, model, site):
    model.on(AUDIT, Structured(report()))
    model.on(FIX, Shell("echo broken >> src/app.py"), Say("Only the docs changed."))
    record = finish(machine, "run", "handoff")
    assert record["failure_reason"].endswith("outside only_paths: src/app.py")
    assert not published(site)


def declare(machine, agent, keys=""):
    basics = f"prompt = 'prompts/audit.md'\ncwd = '{machine.home}/site'"
    machine.configure(f"[actions.job]\nagent = '{agent}'\n{basics}\n{keys}")


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_a_bad_key_is_named_and_resume_continues_the_session(machine, model, site, agent):
    declare(machine, agent, "proof.findings = true")
    model.on(AUDIT, Refuse(401))
    failed = finish(machine, "run", "job")
    assert failed["failure_reason"].startswith("bad key")
    model.on("Your last turn", Structured(report()))
    resumed = finish(machine, "resume", "job-1")
    assert (resumed["state"], resumed["session_id"]) == ("completed", failed["session_id"])


@pytest.mark.parametrize(
    ("agent", "access", "is_stopped_beforehand"),
    [("codex", "exec", True), ("claude", "read-only", True), ("claude", "exec", False)],
)
def test_which_access_levels_are_enforced(
    machine, model, site, agent, access, is_stopped_beforehand
):
    declare(machine, agent, f"access = '{access}'")
    model.on(AUDIT, Shell("echo x > note"), Say("Done."))
    record = finish(machine, "run", "job")
    assert (site.path / "note").exists() is not is_stopped_beforehand
    assert record["state"] == ("completed" if is_stopped_beforehand else "failed")


def test_openclaw_runs_a_turn_and_is_checked_afterwards(machine, model, site):
    model.on(AUDIT, Shell("echo x > note"), Say("Left a note."))
    declare(machine, "openclaw", "access = 'write'\nproof.only_paths = ['note']")
    record = finish(machine, "run", "job")
    assert (machine.state / record["artifact"]).read_text() == "Left a note."
    (site.path / "note").unlink()
    declare(machine, "openclaw")
    assert finish(machine, "run", "job")["failure_reason"].endswith("read-only access: note")


@pytest.mark.parametrize("agent", ["codex", "claude", "openclaw"])
def test_doctor_finds_our_flags_in_the_real_help(machine, site, agent):
    declare(machine, agent)
    found = machine.json("doctor")["findings"]
    assert [each["level"] for each in found if each["check"] == "agents"] == ["ok"]
