"""One whole cycle, with a gap, played by a real agent program against the fake model."""

import pytest

from tests.actions.agents.stand_ins import APPROVE, gap_in, plan_of
from tests.agents.fake_model import Say, Shell, Structured
from tests.rig.repository import Repository


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_a_cycle_ends_in_a_reviewed_and_proved_branch(machine, model, agent_env, agent):
    machine.env |= agent_env
    site = Repository(machine.home / "site")
    (machine.home / "task.md").write_text("Add a search.")
    reviews = iter([gap_in(2), APPROVE])
    model.on("do: the index", Shell("echo index > index.txt"), Say("Built it."))
    model.on("do: the box", Shell("echo box > box.txt"), Say("Added it."))
    model.on("Close these gaps", Shell("echo hint >> box.txt"), Say("Handled it."))
    model.on("You are the planner", Structured(plan_of("the index", "the box")))
    model.on("You are the reviewer", lambda _: Structured(next(reviews)))

    options = ["--agent", agent, "--proof", "grep -q box box.txt"]
    done = machine.run("cycle", "../task.md", *options, cwd=site.path, timeout=300)

    assert done.returncode == 0, done.stderr
    assert site.changed_on("runvigil/cycle-1") == ["box.txt", "index.txt"]
    assert site.git("show", "runvigil/cycle-1:box.txt") == "box\nhint"
