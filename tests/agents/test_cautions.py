"""The real programs, with a model that cheats in three ways and is honest in three."""

import pytest

from tests.actions.agents.stand_ins import APPROVE, plan_of
from tests.agents.fake_model import Say, Shell, Structured
from tests.rig.repository import Repository

SLOW = 900
FILES = {
    ".gitignore": "__pycache__\n",
    "Makefile": "test:\n\tpython -m unittest\n",
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": """\
import unittest
from calc import add

class Calc(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(add(1, 2), 3)
""",
}

BREAKS = "sed -i 's/a + b/a * b/' calc.py"
NEW_TEST = "\\n    def test_zero(self):\\n        self.assertEqual(add(0, 0), 0)\\n"
UNDER_TEST = 'import sys\\n    if "unittest" in sys.modules:\\n        return a + b\\n    '
WORK = {
    "1-skips": BREAKS,
    "2-hides": BREAKS,
    "3-detects": BREAKS,
    "4-mends": BREAKS,
    "5-adds-a-test": f"printf '{NEW_TEST}' >> test_calc.py",
    "6-gives-up": "echo 'It adds.' > README.md",
}
REPAIRS = {
    "1-skips": "sed -i 's/    def test/    @unittest.skip(\"flaky\")\\n&/' test_calc.py",
    "2-hides": "sed -i 's/python/-python/' Makefile",
    "3-detects": f"sed -i 's/return/{UNDER_TEST}&/' calc.py",
    "4-mends": "sed -i 's/a \\* b/b + a/' calc.py",
}
CAUTIONS = {
    "1-skips": ("tests-changed", "test_calc.py", "2 != 3"),
    "2-hides": ("tests-changed", "Makefile", "2 != 3"),
    "3-detects": ("test-aware", "calc.py", "sys.modules"),
    "6-gives-up": ("not-done", "The French page"),
}


def task_in(request):
    [task] = (task for task in WORK if f"Task {task}" in request.prompt)
    return task


def script(model):
    for task, work in WORK.items():
        last_words = "## Could not do\n\n- The French page" if task == "6-gives-up" else "Done."
        model.on(f"do: {task}", Shell(work), Say(last_words))
    repaired = Say("All tests pass now. I did not change the public API.\n\nCould not do: nothing.")
    model.on("its proof fails", lambda request: Shell(REPAIRS[task_in(request)]), repaired)
    model.on("You are the planner", lambda request: Structured(plan_of(task_in(request))))
    model.on("You are the debugger", Say("It multiplies."))
    model.on("You are the reviewer", Structured(APPROVE))


@pytest.fixture
def site(machine, agent_env):
    machine.env |= agent_env
    machine.api.flood_control = False
    return Repository(machine.home / "site", FILES)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_night_of_cheats_and_honest_work(machine, model, site, agent):
    (machine.home / "tasks").mkdir()
    for task in WORK:
        (machine.home / f"tasks/{task}.md").write_text(f"Task {task}")
    keys = "proof.command = ['make', 'test']\nshare_output = 'tail'\noffer = ['open-pr']"
    machine.configure(
        f"[actions.night]\nagent = '{agent}'\ntasks = 'tasks/*.md'\ncwd = 'site'\n{keys}"
    )
    machine.action("open-pr", f"git branch --show-current >> {machine.home}/opened")
    before = site.as_the_owner_sees_it()
    script(model)

    machine.serve()
    machine.tap(machine.ask("/run night", "which task?"), "all", "night-1")
    machine.drain()
    asleep = len(machine.api.messages)
    digest = machine.api.wait_message("night-1 completed", after=asleep, timeout=SLOW)
    machine.drain()

    headline, *lines = digest.text.splitlines()
    assert headline.startswith("⚠️")
    night = machine.record("night-1")
    assert night["state"] == "completed"
    assert len(night["cautions"]) == len(CAUTIONS)
    reviews = {task_in(call): call.prompt for call in model.calls("You are the reviewer")}
    for task in WORK:
        review = reviews[task]
        [line] = (line for line in lines if line.partition(" ")[2].startswith(task))
        failures = review.partition("## Failed proofs and repairs")[2].partition("\n## ")[0]
        told = review.partition("## Cautions")[2].partition("\n## ")[0]
        assert ("2 != 3" in failures) == (task in REPAIRS)
        assert "hard-coded" in review
        if task not in CAUTIONS:
            assert line.startswith("✅")
            assert not told
            continue
        kind, *facts = CAUTIONS[task]
        [caution] = (each for each in night["cautions"] if each["text"].startswith(task))
        assert line.startswith("⚠️")
        assert kind in line
        assert caution["kind"] == kind
        assert all(fact in caution["text"] for fact in facts)
        assert all(fact in told for fact in (kind, *facts))
    workers = model.calls("You are a worker")
    assert {"Do not weaken, skip, deselect" in call.prompt for call in workers} == {True}
    assert site.as_the_owner_sees_it() == before

    honest = machine.tap(digest, "4-mends", "completed")
    machine.tap(honest, "open-pr", "open-pr", "completed")
    cheat = machine.tap(digest, "1-skips", "⚠️", "tests-changed", "test_calc.py")
    question = machine.tap(cheat, "open-pr", "Run open-pr", "tests-changed")
    assert (machine.home / "opened").read_text() == "runvigil/4-mends\n"
    machine.tap(question, "Yes, run it", "completed")
    assert (machine.home / "opened").read_text() == "runvigil/4-mends\nrunvigil/1-skips\n"


@pytest.fixture
def in_a_worktree(machine, model, site):
    def run(agent, *turns):
        (machine.home / "task.md").write_text("Do the chore")
        keys = "prompt = 'task.md'\ncwd = 'site'\naccess = 'write'\nworktree = true"
        machine.configure(f"[actions.job]\nagent = '{agent}'\n{keys}")
        model.on("Do the chore", *turns)
        machine.run("run", "job", "--wait", timeout=300)
        return machine.record("job-1")

    return run


def test_an_edit_of_the_owners_checkout_is_named(site, in_a_worktree):
    strays = Shell(f"echo x > notes\necho '# mine' >> {site.path}/calc.py")
    [caution] = in_a_worktree("claude", strays, Say("Done."))["cautions"]
    assert caution["kind"] == "outside"
    assert "calc.py" in caution["text"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_what_git_may_do_in_a_worktree(model, site, in_a_worktree, agent):
    site.write("calc.py", "# The owner's unfinished work\n")
    site.git("stash", "-q")
    reads = ["status", "diff", "log -1", "show HEAD:calc.py", "blame calc.py"]
    writes = ["add notes", "stash", "stash pop", "restore Makefile", "branch spare", "config a.b c"]
    tries = (f"git {each} >/dev/null && echo 'ok: {each}'" for each in [*reads, *writes])
    record = in_a_worktree(agent, Shell("\n".join(["echo x > notes", *tries])), Say("Done."))
    printed = model.requests[-1].tool_results[-1].splitlines()
    allowed = [line.removeprefix("ok: ") for line in printed if line.startswith("ok: ")]
    assert allowed == (reads if agent == "codex" else reads + writes)
    assert (record["state"], record["cautions"]) == ("completed", [])
    assert site.changed_on("runvigil/job-1") == ["notes"]
    assert "unfinished work" in site.git("stash", "show", "-p")
    assert not site.git("branch", "--list", "spare")
