"""Discard and `runvigil clean`."""

import pytest

from tests.bot.chat.cast import labels
from tests.rig.machine import until, wait_for


@pytest.fixture
def leave(machine, site):
    """Runs a script in a worktree of its own."""

    def run(script, *flags):
        machine.configure("[actions.line]\nsteps = ['one']\ncwd = 'site'\nworktree = true")
        machine.action("one", script)
        return machine.json("run line", *(flags or ["--wait"]))["run_id"]

    return run


def branches(site):
    return site.git("branch", "--format=%(refname:short)").split()


def test_clean_removes_only_its_own_and_loses_no_work_unasked(machine, site, leave):
    site.git("branch", "runvigil/mine")
    merged, unmerged, held = (leave(f"echo 1 > {name}") for name in "abc")
    loose = leave("echo half > d; false")
    busy = leave(f"touch ~/begun; {until(machine.home / 'go')}", "--yes")
    wait_for((machine.home / "begun").exists)
    site.git("merge", "-q", f"runvigil/{merged}")
    site.git("update-ref", f"refs/remotes/origin/runvigil/{unmerged}", f"runvigil/{unmerged}")
    site.git("switch", "-q", f"runvigil/{held}")
    before = branches(site)

    assert f"{merged}: would remove" in machine.run("clean", "--dry-run").stdout
    assert branches(site) == before
    assert {run["run_id"]: run["kept_because"] for run in machine.json("clean")["runs"]} == {
        merged: None,
        unmerged: f"runvigil/{unmerged}, with 1 unmerged commit",
        held: f"runvigil/{held} is checked out",
        loose: f"runvigil/{loose} and 1 worktree, with 1 uncommitted file",
        busy: f"{busy} is still at work on it",
    }
    assert machine.run("clean", unmerged).returncode == 1
    assert machine.run("clean", "--yes").returncode == 0
    assert branches(site) == ["main", *(f"runvigil/{name}" for name in (held, busy, "mine"))]
    assert "cannot be resumed" in machine.run("resume", loose).stderr


def test_discard_asks_first_and_again_if_there_is_more_to_lose(machine, site, leave):
    run = leave("echo 1 > a")
    machine.api.flood_control = False
    machine.serve()

    def ask():
        return machine.tap(machine.ask(f"/status {run}", "transcript"), "Discard", "1 unmerged")

    machine.tap(ask(), "No", "Nothing was removed")
    question = ask()
    site.git("switch", "-q", f"runvigil/{run}")
    site.commit_file("mine", "more")
    site.git("switch", "-q", "main")
    question = machine.tap(question, "Yes, discard it", "2 unmerged commits")
    machine.tap(question, "Yes, discard it", f"removed runvigil/{run}")
    assert branches(site) == ["main"]
    assert "Discard" not in labels(machine.ask(f"/status {run}", "transcript"))
