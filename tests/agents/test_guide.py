"""The first section of the agents' guide, followed word for word with the real Claude Code."""

import json
import re
import subprocess
from pathlib import Path

from tests.actions.agents.handoff import PULL_REQUEST
from tests.actions.agents.stand_ins import APPROVE, plan_of
from tests.agents.environment import PROGRAMS
from tests.agents.fake_model import Say, Shell, Structured
from tests.rig.repository import Repository

GUIDE = (Path(__file__).parents[2] / "docs/guides/agents.md").read_text().split("\n## ")[1]
PACKAGE = {"name": "site", "version": "1.0.0"}
PROJECT = {
    "package.json": json.dumps(PACKAGE | {"scripts": {"test": "node work.js"}}),
    "package-lock.json": json.dumps(PACKAGE | {"lockfileVersion": 3, "packages": {"": PACKAGE}}),
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def test_it_leads_from_two_task_files_to_a_pull_request(machine, model, agent_env):
    beside_node = (PROGRAMS / "node").resolve().parent
    machine.env |= agent_env | {"PATH": f"{machine.home}/bin:{agent_env['PATH']}:{beside_node}"}
    site = Repository(Path(agent_env["HOME"], "site"), PROJECT)
    site.git("init", "-q", "--bare", "../remote.git")
    site.git("remote", "add", "origin", str(site.path.with_name("remote.git")))
    machine.program("gh", f"echo {PULL_REQUEST}")
    model.on("do: it", Shell("echo 'true;' > work.js"), Say("Done.\nCould not do: a browser test"))
    model.on("You are the planner", Structured(plan_of("it")))
    model.on("You are the reviewer", Structured(APPROVE))
    (machine.home / ".env").chmod(0o600)
    machine.serve()

    def type_in(commands):
        done = subprocess.run(
            ["sh", "-ec", commands], env=machine.env, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    write_tasks, start, merge = blocks("sh")
    type_in(write_tasks)
    machine.configure(*blocks("toml"))
    type_in(start)
    digest = machine.api.wait_message("night-1 completed", "fix-dates · not-done", timeout=600)
    result = machine.tap(digest, "add-search", "1 file changed", "npm test passed", "browser test")
    assert b"+true;" in machine.tap(result, "Diff", "diff").document
    machine.api.press(machine.tap(result, "open-pr", "Run open-pr", "not-done"), "Yes, run it")
    machine.api.wait_message("completed", PULL_REQUEST, timeout=120)
    type_in(merge)
    assert site.git("branch", "--format=%(refname:short)").split() == ["main", "runvigil/fix-dates"]
