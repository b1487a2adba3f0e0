"""Pipelines that have agents among their steps."""

import pytest

from actions.base.masking import MASK
from bot.settings import loading
from tests.actions.agents.handoff import COMMENT, PULL_REQUEST, install_handoff
from tests.actions.agents.stand_ins import claude_answers, codex_answers, stand_in
from tests.actions.kinds.pipeline import test_pipeline
from tests.rig.machine import until, wait_for
from tests.rig.records import report
from tests.rig.running import finish


def test_the_handoff_outlives_the_bot_and_is_reported_once_with_its_links(machine):
    site = install_handoff(machine)
    site.write("draft.txt", "the owner's work in progress")
    site.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (site.path / ".git/hooks/pre-commit").chmod(0o755)
    before = site.as_the_owner_sees_it()
    stand_in(machine, "codex", f"{until(machine.home / 'go')}; {codex_answers(report())}")
    stand_in(machine, "claude", f"echo more >> README.md; {claude_answers('Said more.')}")
    service = machine.serve()
    machine.ask("/run handoff", "handoff-1 started")
    machine.api.wait_message("pm-audit, step 1 of 4")
    machine.drain()
    service.kill()
    machine.touch("go")
    wait_for((machine.state / "runs/1/result.json").exists)

    machine.serve()
    closing = machine.api.wait_message("handoff-1 completed", PULL_REQUEST, COMMENT)
    machine.drain()
    for step in ("pm-audit-2", "dev-docs-3", "open-pr-4", "tell-issue-5"):
        assert f"{step} completed" in closing.text
    assert [entity["type"] for entity in closing.entities].count("url") == 2
    assert machine.api.matching(PULL_REQUEST) == [closing]

    assert "The README is thin" in (machine.home / "dev-docs-3.prompt").read_text()
    assert (machine.home / "gh-pr").read_text() == "Said more."
    assert (machine.home / "gh-issue").read_text() == PULL_REQUEST
    assert site.changed_on("origin/runvigil/handoff-1") == ["README.md"]
    assert site.as_the_owner_sees_it() == before
    assert site.git("rev-parse", "origin/main") == site.git("rev-parse", "main")
    assert len(site.git("worktree", "list").splitlines()) == 1


def test_defaults_reach_only_the_kinds_that_they_suit(machine):
    machine.configure("""
        [defaults]
        timeout = 5
        agent = "codex"
        cwd = "."
        [actions]
        ask.prompt = "p"
        plain.command = ["true"]
        inner.steps = ["ask", "plain"]
        outer.steps = ["inner", "plain"]
    """)
    job = loading.load(machine.file).catalogue.launch("outer")
    assert job.action.timeout is None
    assert [(step.action.kind, step.action.timeout) for step in job.steps] == [
        ("agent", 5),
        ("command", 5),
        ("command", 5),
    ]


async def test_the_handoff_publishes_neither_unpushed_code_nor_a_secret(machine, app, monkeypatch):
    site = install_handoff(machine)
    site.write("src/private.py", "pass")
    site.commit("Not yet pushed")
    monkeypatch.setenv("MY_API_KEY", "not-for-the-world")
    stand_in(machine, "codex", codex_answers(report()))
    stand_in(machine, "claude", f"echo x >> README.md; {claude_answers('not-for-the-world')}")
    run = await finish(app, "handoff")
    assert run.failure_reason == "open-pr-4 failed: exit 1"
    assert site.git("ls-remote", "origin", "runvigil/*") == ""
    assert (app.folder(run).path / "artifacts/dev-docs").read_text() == MASK


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ("a = { command = ['x'], access = 'write' }", "actions.a.access does not go with"),
        ("a = { agent = 'codex', cwd = '.' }", "actions.a.prompt is missing"),
        ("a = { agent = 'codex', prompt = 'p' }", "actions.a.cwd is missing"),
        ("a = { agent = 'gemini' }", "'codex', 'claude' or 'openclaw'"),
    ],
)
def test_wrong_settings(machine, tables, problem):
    test_pipeline.test_wrong_settings(machine, tables, problem)
