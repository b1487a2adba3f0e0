"""A worktree shares only objects with the owner, and works whatever git's settings are."""

import os
import shutil

import pytest

from actions.base.git import git
from tests.actions.agents.stand_ins import plan_of
from tests.actions.agents.vetting.work import GIT, kept, kinds, worktrees
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, resume, start

TWO_PARTS = plan_of("a", "b")
BY_ITS_PART = """echo new > $(sed -n 's/^do: //p' $prompt)"""


async def test_a_worker_cannot_lose_the_owners_stash_branches_or_settings(app, site, job):
    site.git("branch", "mine")
    site.git("tag", "v1")
    site.write("README.md", "unfinished")
    site.git("stash", "-q")
    settings = (site.path / ".git/config").read_text()
    careless = "git stash; git stash pop || true; git stash clear; git branch -D mine main"
    job(f"{careless}; git tag -d v1; git config core.editor false; git gc --prune=now; touch a")
    run = await finish(app, "job")
    assert (run.state, site.changed_on(run.branch)) == ("completed", ["a"])
    assert site.git("show", "stash:README.md") == "unfinished"
    assert site.git("rev-parse", "mine", "v1").split() == [site.git("rev-parse", "main")] * 2
    assert (site.path / ".git/config").read_text() == settings
    site.git("fsck")


@pytest.mark.parametrize(
    "setting",
    [
        "core.autocrlf=true core.safecrlf=true",
        "merge.verifySignatures=true commit.gpgSign=true merge.ff=only",
        "worktree.useRelativePaths=true",
        "hook.guard.event=pre-commit hook.guard.command=false",
        "protocol.file.allow=never fetch.prune=true diff.noprefix=true log.showSignature=true",
    ],
)
async def test_the_owners_git_settings_do_not_get_in_the_way(machine, app, site, job, setting):
    for each in setting.split():
        site.git("config", *each.split("="))
    job(BY_ITS_PART, "proof.command = ['cat', 'a', 'b']", "cycle", plan=TWO_PARTS)
    run = await finish(app, "job")
    assert (run.failure_reason, kinds(run), worktrees(machine)) == (None, [], [])
    assert site.changed_on(run.branch) == ["a", "b"]


async def test_an_edit_is_committed_where_git_is_set_to_look_at_no_file(app, site, job):
    site.git("config", "core.ignoreStat", "true")
    job("echo more >> README.md")
    run = await finish(app, "job")
    assert (kinds(run), site.changed_on(run.branch)) == ([], ["README.md"])


def test_a_hook_in_gits_settings_is_turned_off(site):
    site.git("config", "hook.guard.event", "pre-commit")
    site.git("config", "hook.guard.command", "false")
    site.write(".git/bin/git", f'#!/bin/sh\necho "$@" >> ran; exec {shutil.which("git")} "$@"\n')
    (site.path / ".git/bin/git").chmod(0o755)
    git(site.path, "add", "README.md", env={"PATH": f"{site.path}/.git/bin:{os.environ['PATH']}"})
    assert "-c hook.guard.enabled=false add" in (site.path / "ran").read_text()


@pytest.mark.parametrize("kind", ["agent", "cycle"])
async def test_a_sparse_checkout(app, site, job, kind):
    site.commit_file("docs/guide.md", "Read me.\n")
    site.git("sparse-checkout", "set", "src")
    job("mkdir web; cp docs/guide.md web/a", "proof.command = ['cat', 'web/a']", kind)
    run = await finish(app, "job")
    assert (run.failure_reason, site.changed_on(run.branch)) == (None, ["web/a"])
    assert not (site.path / "docs").exists()


async def test_an_agent_in_the_sparse_checkout_itself(app, site, job):
    site.commit_file("docs/guide.md", "Read me.\n")
    site.git("sparse-checkout", "set", "src")
    job(
        "mkdir web; touch web/a",
        "[actions.line]\nsteps = ['edit']\ncwd = 'site'\nproof.only_paths = ['web']",
    )
    run = await finish(app, "line")
    assert (run.failure_reason, kinds(run)) == (None, [])


async def test_a_shallow_clone_with_an_identity_that_holds_only_in_its_folder(
    machine, app, site, job
):
    site.commit_file("more", "x")
    site.path.rename(origin := machine.home / "origin")
    git(machine.home, "clone", "-q", "--depth=1", f"file://{origin}", "site")
    (machine.home / "work.inc").write_text("[user]\nname = At Work\nemail = work@example.com\n")
    (machine.home / ".gitconfig").write_text(
        f'[includeIf "gitdir:{site.path}/"]\npath = work.inc\n'
    )
    job("git log --oneline origin/HEAD > a")
    run = await finish(app, "job")
    assert site.git("log", "-1", "--format=%an", run.branch) == "At Work"


@pytest.fixture
def broken_filter(site):
    site.commit_file(".gitattributes", "*.md filter=vault\n")
    site.git("config", "filter.vault.smudge", "sh -c 'echo error: no key here >&2; false'")
    site.git("config", "filter.vault.clean", "cat")
    site.git("config", "filter.vault.required", "true")


@pytest.mark.parametrize("kind", ["agent", "cycle"])
async def test_a_filter_that_fails_leaves_nothing(machine, app, site, job, broken_filter, kind):
    job("touch a", kind=kind)
    reason = (await finish(app, "job")).failure_reason
    assert "no key here" in reason
    assert "smudge filter vault failed" in reason
    assert (site.git("branch", "--format=%(refname:short)"), worktrees(machine)) == ("main", [])


def test_doctor_tries_the_filters(machine, job, broken_filter):
    job("touch a")
    assert "smudge filter vault failed" in machine.run("doctor").stdout


async def test_another_users_repository(machine, app, job, monkeypatch):
    job("touch a")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    machine.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    reason = (await finish(app, "job")).failure_reason
    assert "dubious ownership" in reason
    assert str(machine.home) not in reason
    assert "dubious ownership" in machine.run("doctor").stdout


@pytest.mark.parametrize("kind", ["agent", "cycle", "pipeline"])
async def test_a_worker_that_switches_branch_fails_with_that_reason_and_its_diff(app, job, kind):
    job("git switch -qc mine; echo new > a", kind=kind)
    run = await finish(app, "job")
    assert "its worktree is no longer on runvigil/" in run.failure_reason
    assert "+new" in (app.folder(run).path / "changes.diff").read_text()
    assert run.report.unmerged_steps == {"agent": None, "cycle": [1], "pipeline": [0]}[kind]


async def test_a_worker_that_deletes_its_git_folder_reaches_no_other(machine, app, site, job):
    git(machine.home, "init", "-q", "-b", "dotfiles")
    job("rm -r .git; echo new > a")
    assert "has lost its .git" in (await finish(app, "job")).failure_reason
    assert git(machine.home, "branch", "--show-current") == "dotfiles"
    assert (git(machine.home, "ls-files"), kept(machine, "a")) == ("", ["new\n"])


async def test_a_worker_that_passes_its_deadline_does_too(app, job):
    job("echo new > a; sleep 600", "role_timeout = 8", "cycle")
    run = await finish(app, "job")
    assert "deadline" in run.failure_reason
    assert "+new" in (app.folder(run).path / "changes.diff").read_text()


async def test_a_branch_that_the_owner_takes_meanwhile_loses_neither_work(machine, app, site, job):
    job(f"touch ~/begun; {until(machine.home / 'go')}; echo x >> a")
    run = await start(app, "job")
    wait_for((machine.home / "begun").exists)
    site.git("switch", "-q", "runvigil/job-1")
    site.commit_file("mine", "x")
    machine.touch("go")
    failed = await ended(app, run)
    assert "switch away from it, then resume" in failed.failure_reason
    site.git("switch", "-q", "main")
    [left] = machine.json("clean")["runs"]
    assert "2 unmerged commits" in left["kept_because"]
    assert (await resume(app, failed)).state == "completed"
    assert site.changed_on(failed.branch) == ["a", "mine"]
    assert site.git("show", "runvigil/job-1:a") == "x\nx"


async def test_what_the_owners_commands_do_to_refs_reaches_the_repository(machine, app, site):
    site.git("init", "-q", "--bare", remote := str(machine.home / "remote.git"))
    site.git("remote", "add", "origin", remote)
    site.git("tag", "latest")
    site.write(".git/hooks/pre-push", "#!/bin/sh\ntouch ~/hooked\n")
    (site.path / ".git/hooks/pre-push").chmod(0o755)
    machine.configure("[actions.line]\nsteps = ['one']\ncwd = 'site'\nworktree = true")
    release = "git tag -f latest; git branch staging; git push -q origin HEAD"
    machine.action("one", f"touch a; git add a; {GIT} commit -qm a; {release}")
    run = await finish(app, "line")
    tips = site.git("rev-parse", run.branch, "latest", "staging", f"origin/{run.branch}").split()
    assert tips == [site.git("rev-parse", run.branch)] * 4
    assert (machine.home / "hooked").exists()
    machine.configure("[actions.line]\nsteps = ['one']\ncwd = 'site'\nworktree = true")
    machine.action("one", f"{GIT} commit -q --allow-empty -m b; git branch -f main")
    assert "refusing to fetch into" in (await finish(app, "line")).failure_reason.lower()


@pytest.mark.parametrize("kind", ["agent", "cycle"])
async def test_a_linked_worktree_of_the_last_release_is_resumed(machine, app, site, job, kind):
    job("echo x >> a; false", kind=kind)
    failed = await finish(app, "job")
    shutil.rmtree(place := machine.state / failed.report.worktree)
    site.git("worktree", "add", "-q", str(place), failed.branch)
    (place / "uncommitted").write_text("work")
    job("echo x >> a", kind=kind)
    assert (await resume(app, failed)).state == "completed"
    assert site.git("show", f"{failed.branch}:a") == "x\nx"
    assert ("uncommitted" in site.changed_on(failed.branch)) == (kind == "agent")
    machine.run("clean", "--yes")
    assert (len(site.git("worktree", "list").splitlines()), worktrees(machine)) == (1, [])
