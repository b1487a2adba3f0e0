"""Backlogs on a real repository, with scripted agent processes."""

from pathlib import Path

import pytest

from actions.agents import account
from actions.agents.backlog import attempts, tasks
from actions.base.owner_files import UnreadableFile
from actions.runs.folder import RunFolder
from store.cause import Cause
from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, prints, stand_in
from tests.rig.machine import wait_for
from tests.rig.running import finish
from tests.rig.steps import committed_with_a_step, watch_steps

LONG = 180
LIMIT = prints({"type": "turn.failed", "error": {"message": "You've hit your usage limit."}})


def codex_that_answers(machine, answer):
    script = f"""
        prompt={machine.home}/$RUNVIGIL_RUN_ID.prompt
        case $RUNVIGIL_RUN_ID in
        *-planner-*) {codex_answers(plan_of("it"))};;
        *-worker-*) if sh -ec "$(sed -n 's/^run: //p' $prompt)"
            then {codex_answers(answer)}; else {LIMIT}; exit 1; fi;;
        *-debugger-*) {codex_answers("It is empty.")};;
        *-reviewer-*) {codex_answers(APPROVE)};;
        esac"""
    stand_in(machine, "codex", script)


@pytest.fixture
def backlog(machine, site):
    """A worker runs its task as a script."""
    folder = machine.home / "tasks"
    folder.mkdir()

    def declare(keys="", answer="Done.", **scripts):
        codex_that_answers(machine, answer)
        for name, script in scripts.items():
            (folder / f"{name}.md").write_text(script and f"run: {script}\n")
        proof = "proof.command = ['test', '-s', '{task}']"
        action = f"tasks = 'tasks/*.md'\ncwd = 'site'\nagent = 'codex'\n{proof}"
        machine.configure(f"[actions.night]\n{action}\n{keys}")

    machine.api.flood_control = False
    return declare


def tasks_run(machine):
    rows = machine.rows("SELECT choices ->> 0 FROM runs WHERE parent AND action = 'night'")
    return [name for (name,) in rows]


def rung(machine, after=0):
    machine.drain()
    return [message.text for message in machine.api.messages[after:] if not message.silent]


def test_all_goes_on_past_a_failure_and_does_nothing_twice(machine, site, backlog):
    backlog("repairs = 0", a="touch a", b="echo x > b")
    machine.serve()
    backlog("repairs = 0", **{"my task": "true"})
    menu = machine.ask("/run night", "which task?", "my task.md is refused")
    card = machine.tap(menu, "all", "night-1")
    digest = machine.api.wait_message("2 of 3 tasks did not succeed", timeout=LONG)
    lines = ["❌ a · tests failed; it failed before the work too", "✅ b · runvigil/b"]
    assert digest.text.splitlines()[1:3] == lines
    failed, refused, end = rung(machine, machine.api.messages.index(card) + 1)
    assert "tests failed (test): exit 1" in failed
    assert "my task.md is refused" in refused
    assert end == digest.text
    machine.tap(digest, "b", "completed", "runvigil/b")
    machine.ask("/status night", "night-1 failed")
    assert site.changed_on("runvigil/b") == ["b"]

    (machine.home / "tasks/my task.md").unlink()
    (machine.home / "tasks/b.md").write_bytes(b"\xef\xbb\xbfrun: echo x > b\r\n")
    backlog("repairs = 0", a="echo x > a")
    assert machine.run("run", "night", "all", "--wait", timeout=LONG).returncode == 0
    machine.api.wait_message("completed", "✅ a · runvigil/a.2", "1 done before")
    assert tasks_run(machine) == ["a", "b", "my task.md", "a"]
    assert "done before" in machine.json("run", "night", "B", "--wait")["artifact"]


def test_a_limit_ends_it_with_one_alert_and_the_next_run_goes_on(machine, site, backlog):
    backlog(a=f"echo x >> a; test -e {machine.home}/reset", b="echo x > b")
    machine.serve()
    assert machine.run("run", "night", "all", "--wait", timeout=LONG).returncode == 1
    digest = machine.api.wait_message("usage limit", "❌ a", "b not started")
    assert rung(machine) == [digest.text]

    machine.touch("reset")
    machine.api.press(digest, "Resume")
    machine.api.wait_message("✅ a · runvigil/a\n✅ b", timeout=LONG)
    assert site.git("show", "runvigil/a:a") == "x\nx"


def test_each_scheduled_night_has_its_digest_until_there_is_nothing_to_do(machine, backlog):
    backlog("schedule = '@reboot'", a="echo x > a")
    machine.serve()
    machine.api.wait_message("night-1 completed", "✅ a · runvigil/a", timeout=LONG)
    assert "nothing to do" in machine.json("run", "night", "all", "--wait")["artifact"]
    assert len(rung(machine)) == 1


def test_cancelling_it_by_name_stops_the_whole(machine, backlog):
    backlog(a=f"touch {machine.home}/begun; sleep 600", b="echo x > b")
    machine.run("run", "night", "all")
    wait_for((machine.home / "begun").exists, LONG)
    machine.run("cancel", "night")
    assert machine.ended("night-1")["state"] == "cancelled"
    assert tasks_run(machine) == ["a"]


def test_a_file_that_cannot_be_a_task_is_named(machine, backlog):
    backlog(**{"All": "true", "a;b": "true", "empty": ""})
    said = machine.run("doctor").stdout
    assert all(fault in said for fault in ("All.md is ref", "a;b.md is ref", "empty.md is empty"))
    assert "a;b.md is refused" in machine.run("run", "night", "a;b").stderr
    assert "Unknown task" in machine.run("run", "night", "../runvigil").stderr
    assert machine.run_ids() == []


def test_finding_tasks(tmp_path):
    folder = tmp_path / "my [1] tasks"
    for name in ("10-b.md", "2-a.md", ".#draft.md", "x/twin.md", "twin.md", "-rf.md", "é.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    found = tasks.find(folder / "**/*.md")
    assert [task.name for task in found if not task.fault] == ["2-a", "10-b"]
    assert [task.name for task in found if task.fault] == ["-rf.md", "twin.md", "twin.md", "é.md"]
    with pytest.raises(UnreadableFile, match="no folder taks"):
        tasks.find(Path(tmp_path, "taks/*.md"))
    with pytest.raises(UnreadableFile, match="no file or folder taks"):
        tasks.find(tmp_path / "taks")
    assert [task.name for task in tasks.find(folder / "2-a.md")] == ["2-a"]


async def test_no_task_file_is_a_success_only_once_there_has_been_one(machine, app, backlog):
    backlog()
    (machine.home / "tasks/a.txt").write_text("Misnamed.")
    run = await finish(app, "night", "all", origin="schedule")
    assert run.state == "failed"
    assert run.failure_reason.startswith("no task file matches *.md")
    async with app.store.write() as tx:
        await attempts.note(tx, tasks.Task("a", "a.md", "Since removed."), run)
    assert (await finish(app, "night", "all", origin="schedule")).state == "completed"


def test_a_failed_task_is_resumed_from_its_alert_and_then_counts_as_done(machine, backlog):
    backlog("repairs = 0", a="test -e a && echo x > a; touch a")
    machine.serve()
    machine.api.say("/run night all")
    machine.api.wait_message("1 of 1 tasks", timeout=LONG)
    machine.api.press(machine.api.wait_message("night-2 failed"), "Resume")
    machine.api.wait_message("completed", "repair 1", "runvigil/a", timeout=LONG)
    assert "nothing to do" in machine.json("run", "night", "all", "--wait")["artifact"]
    machine.ask("/mute night a", "night a")


async def test_a_task_whose_branch_was_deleted_by_hand_starts_anew(machine, app, site, backlog):
    backlog(a=f"echo x > a; test -e {machine.home}/reset")
    await finish(app, "night", "all")
    site.git("branch", "-D", "runvigil/a")
    machine.touch("reset")
    assert (await finish(app, "night", "all")).artifact == "runvigil/a"


async def test_a_spent_budget_is_told_with_the_cost_of_the_whole(app, backlog):
    backlog("max_tokens = 400", a="echo x > a", b="echo x > b")
    run = await finish(app, "night", "all")
    assert run.failure_reason == "max_tokens is reached, with 440 tokens used"


async def test_it_is_not_retried_into_a_limit(machine, app, backlog):
    backlog("retries = 1\nretry_delay = '1s'", a="false")
    run = await finish(app, "night", "all")
    assert (run.cause, run.attempt, tasks_run(machine)) == (Cause.USAGE_LIMIT, 1, ["a"])


async def test_what_is_copied_for_one_task_is_masked(app, site, backlog):
    site.write("a.env", "COLOUR=a-private-shade")
    backlog("copy = ['{task}.env']", a="(cat a.env; echo more) > a")
    assert (await finish(app, "night", "all")).state == "completed"
    assert "+COLOUR=•••" in account.document("diff", RunFolder.of(app.store.folder, 2), []).decode()


async def test_braces_in_a_task_stay_as_they_are(app, site, backlog):
    backlog(a="echo 'print(f\"{task}\")' > a")
    await finish(app, "night", "all")
    assert site.git("show", "runvigil/a:a") == 'print(f"{task}")'


def test_a_task_that_changed_nothing_says_why_and_leaves_nothing(machine, site, backlog):
    backlog("share_output = 'file'\noffer = ['pr']\n[actions.pr]\ncommand = ['true']", a="true")
    machine.serve()
    machine.api.say("/run night all")
    digest = machine.api.wait_message("❌ a · changed nothing", timeout=LONG)
    alert = machine.api.wait_message("night-2 failed", "its workers changed nothing", "Done.")
    assert [button["text"] for button in alert.buttons] == ["Answer", "Plan", "Log"]
    machine.tap(digest, "a", "Done.", "runvigil/a (removed)")
    assert site.git("branch", "--format=%(refname:short)") == "main"
    assert len(site.git("worktree", "list").splitlines()) == 1


def test_a_failed_tasks_button_shows_its_assertion(machine, backlog):
    backlog("repairs = 0\nshare_output = 'tail'", a="echo x > a")
    machine.program("test", "echo 'AssertionError: 3 != 3.5'; exit 1")
    machine.serve()
    machine.api.say("/run night all")
    digest = machine.api.wait_message("❌ a · tests failed", timeout=LONG)
    assert "exit 0" not in machine.tap(digest, "a", "exit 1", "3 != 3.5").text


@pytest.mark.parametrize("sharing", ["tail", "none"])
def test_the_digest_marks_a_task_that_left_something_undone(machine, backlog, sharing):
    backlog(f"share_output = '{sharing}'", answer="Could not do: the docs", a="echo x > a")
    machine.serve()
    machine.api.say("/run night all")
    digest = machine.api.wait_message("⚠️ night-1 completed (not-done)", timeout=LONG)
    assert digest.text.splitlines()[1] == "⚠️ a · not-done"
    card = machine.tap(digest, "a", "night-2 completed (not-done)")
    assert ("the docs" in card.text) == (sharing == "tail")


def test_a_task_that_was_done_before_names_no_branch_that_is_gone(machine, site, backlog):
    def artifact():
        return machine.json("run", "night", "a", "--wait")["artifact"]

    backlog(a="echo x > a")
    assert machine.run("run", "night", "a", "--wait", timeout=LONG).returncode == 0
    assert artifact().startswith("runvigil/a (done before")
    site.git("branch", "-D", "runvigil/a")
    assert artifact() == "none (done before, by night-1; its branch has been removed)"


def test_why_a_task_changed_nothing_is_withheld_unless_output_is_shared(machine, backlog):
    backlog("share_output = 'none'", answer="It is a secret.", a="true")
    machine.serve()
    machine.api.say("/run night all")
    digest = machine.api.wait_message("❌ a · changed nothing", timeout=LONG)
    machine.tap(digest, "a", "its workers changed nothing")
    assert not machine.api.matching("a secret")


async def test_no_task_or_role_starts_before_its_parent_knows_of_it(machine, app, backlog):
    backlog(a="echo x > a")
    watch_steps(machine)
    assert (await finish(app, "night", "all")).state == "completed"
    roles = ["night-planner", "night-worker", "night-reviewer"]
    assert committed_with_a_step(machine) == ["night", *roles]
