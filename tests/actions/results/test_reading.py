"""A result to read on a phone."""

from actions.catalogue.worktree_keys import copied_values
from tests.rig.machine import until, wait_for
from tests.rig.running import finish, resume


async def test_a_failed_pipeline_frees_its_branch_and_a_resume_keeps_the_owners_fix(
    machine, app, site
):
    machine.configure("[actions.line]\nsteps = ['one', 'two']\ncwd = 'site'\nworktree = true")
    machine.action("one", "echo 1 > a")
    machine.action("two", "echo half > b; test -e fix")
    failed = await finish(app, "line")
    site.git("switch", "-q", failed.branch)
    site.commit_file("fix", "mine")
    site.git("switch", "-q", "main")
    assert (await resume(app, failed)).state == "completed"
    assert site.changed_on(failed.branch) == ["a", "b", "fix"]


def test_a_run_that_was_killed_frees_its_branch(machine, site):
    machine.configure("[actions.line]\nsteps = ['one']\ncwd = 'site'\nworktree = true")
    machine.action("one", f"touch {machine.home}/begun; {until(machine.home / 'never')}")
    machine.run("run", "line")
    wait_for((machine.home / "begun").exists)
    machine.pull_the_plug()
    wait_for(lambda: machine.run("check", "--mark-failed") and machine.record("1")["completed_at"])
    site.git("switch", "-q", "runvigil/line-1")
    assert site.git("branch", "--show-current") == "runvigil/line-1"


def test_every_value_of_a_copied_env_file_is_found(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/prod.env").write_text('A=first\nA=second # note\nB="two\nlines"\nC d=odd')
    (tmp_path / ".env.local").write_text("D=wide", "utf-16")
    (tmp_path / "app.ini").write_text("theme = dark\napi_key = keyed")
    found = {value for *_, value in copied_values(tmp_path, ["conf", ".env*", "app.ini", "gone"])}
    assert found >= {"first", "second", "two\nlines", "odd", "wide", "keyed"}
    assert "dark" not in found
