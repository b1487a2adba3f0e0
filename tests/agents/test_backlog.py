"""A night's backlog with the real programs: five tasks that end in five ways."""

import pytest

from tests.actions.agents.stand_ins import APPROVE, plan_of
from tests.agents import projects
from tests.agents.environment import SUBSCRIPTION
from tests.agents.fake_model import Say, Shell, Structured, UsageLimit, ask, chosen
from tests.rig.machine import wait_for

TASKS = ("1-passes", "2-repaired", "3-never", "4-asks", "5-limited")
SLOW = 900


def script(model, source):
    def edit(old, new):
        return Shell(f"sed -i 's/{old}/{new}/' {source}")

    def plan(request):
        [task] = (task for task in TASKS if f"Task {task}" in request.prompt)
        return Structured(plan_of(task))

    def repair(request):
        is_hopeless = "Task 3-never" in request.prompt
        return Shell("echo tried >> notes") if is_hopeless else edit(r"a \* b", "b + a")

    done = Say("Done.")
    model.on("do: 1-passes", Shell("echo one > notes"), done)
    model.on("do: 2-repaired", edit("a + b", "a * b"), done)
    model.on("do: 3-never", edit("a + b", "a * b"), done)
    model.on("do: 4-asks", ask("Which colour?", "Red", "Blue"))
    model.on(chosen("Blue"), Shell("echo blue > notes"), done)
    halves = Shell("echo one > notes"), UsageLimit(30), Shell("echo two >> notes")
    model.on("do: 5-limited", *halves, done)
    model.on("its proof fails", repair, done)
    model.on("You are the planner", plan)
    model.on("You are the debugger", Say("It multiplies."))
    model.on("You are the reviewer", Structured(APPROVE))


@pytest.fixture
def declare(machine, agent_env):
    machine.env |= agent_env | SUBSCRIPTION
    machine.api.flood_control = False
    (machine.home / "tasks").mkdir()
    for task in TASKS:
        (machine.home / f"tasks/{task}.md").write_text(f"Task {task}")
    return lambda keys: machine.configure(
        f"[actions.night]\ntasks = 'tasks/*.md'\ncwd = 'site'\n{keys}"
    )


@pytest.mark.parametrize(
    ("create", "agent"), [(projects.in_node, "claude"), (projects.in_python, "codex")]
)
def test_a_night_of_five_tasks(machine, model, declare, create, agent):
    project, api = create(machine.home / "site", machine.env), machine.api
    site = project.repository
    site.write(".env", "API_KEY=a-made-up-secret\n")
    before = site.as_the_owner_sees_it()
    script(model, project.source)
    keys = "copy = ['.env']\nshare_output = 'tail'\non_limit = 'wait'"
    declare(f"agent = '{agent}'\n{keys}\n{project.keys}")

    bot = machine.serve()
    machine.tap(machine.ask("/run night", "which task?"), "all", "night-1")
    machine.drain()
    asleep = len(api.messages)
    wait_for(lambda: model.calls("do: 2-repaired"), SLOW)
    bot.kill()
    wait_for(lambda: model.calls("Task 4-asks"), SLOW)
    machine.serve()
    api.press(api.wait_message("Which colour?", "2. Blue", timeout=SLOW), "2")
    digest = api.wait_message("night-1 failed: 1 of 5 tasks", after=asleep, timeout=SLOW)
    machine.drain()

    failure, question, limit, end = (m for m in api.messages[asleep:] if not m.silent)
    assert "3-never" in failure.text
    assert project.assertion in failure.text
    assert "has a question" in question.versions[0]
    assert f"waits for {agent}: usage limit" in limit.text
    assert end.text == digest.text
    lines = [f"✅ {task} · runvigil/{task}" for task in TASKS]
    lines[2] = "❌ 3-never · tests failed"
    assert digest.text.splitlines()[1:6] == lines

    changed = [site.changed_on(f"runvigil/{task}") for task in TASKS]
    source, notes = [project.source], ["notes"]
    assert changed == [notes, source, sorted(source + notes), notes, notes]
    assert "b + a" in site.git("show", f"runvigil/2-repaired:{project.source}")
    written = [site.git("show", f"runvigil/{task}:notes") for task in TASKS[2:]]
    assert written == ["tried\ntried", "blue", "one\ntwo"]
    assert site.as_the_owner_sees_it() == before
    machine.tap(digest, "2-repaired", "completed", "repair 1")


def test_the_owners_editable_install_is_refused_before_any_turn(machine, model, declare):
    site = projects.in_python(machine.home / "site", machine.env).repository
    declare(f"agent = 'codex'\nproof.command = ['{site.path}/.venv/bin/python', '-m', 'unittest']")
    record = machine.json("run", "night", "1-passes", "--wait")
    assert "would test your checkout" in record["failure_reason"]
    assert model.requests == []
