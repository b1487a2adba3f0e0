import json
import subprocess

import pytest

from actions.driver import changes
from actions.driver.changes import Baseline
from actions.driver.outcome import Failure
from actions.runs.folder import RunFolder
from tests.rig.machine import RUNVIGIL
from tests.rig.records import report
from tests.rig.repository import Repository
from tests.rig.running import finish

GIT = "git -c user.name=agent -c user.email=agent@example.com"


def changed_by(script, cwd, tmp_path, state=None):
    baseline = Baseline(cwd, RunFolder.of(state or tmp_path / "state", 1), "baseline")
    baseline.take(None)
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)
    return baseline.changed()


@pytest.mark.parametrize(
    ("script", "paths"),
    [
        ("true", []),
        ("touch README.md; echo x > build.log", []),
        ("echo x > 'new file.é'", ["new file.é"]),
        ("rm README.md", ["README.md"]),
        ("chmod +x src/app.py", ["src/app.py"]),
        ("mkdir docs; git mv src/app.py docs/", ["docs/app.py", "src/app.py"]),
        ("echo more >> draft.txt", ["draft.txt"]),
        ("echo x > a; git add a; rm a", ["a"]),
        (f"echo x > a; git add a; {GIT} commit -m a", ["a"]),
        (f"echo x > a; git add a; {GIT} commit -m a; git rm a; {GIT} commit -m b", ["a"]),
        ("rm -rf .git", [".git"]),
    ],
)
def test_every_kind_of_change_is_seen_and_the_owners_own_are_not(site, tmp_path, script, paths):
    site.write(".gitignore", "*.log\n")
    site.write("draft.txt", "not yet committed")
    assert changed_by(script, site.path, tmp_path) == paths


def test_looking_leaves_the_repository_as_it_was(site, tmp_path):
    site.write("draft.txt", "not yet committed")
    before = site.git("count-objects"), (site.path / ".git/index").read_bytes()
    changed_by("echo x > new", site.path, tmp_path)
    assert (site.git("count-objects"), (site.path / ".git/index").read_bytes()) == before


def test_a_change_above_the_cwd_is_seen(site, tmp_path):
    assert changed_by("echo x >> ../README.md", site.path / "src", tmp_path) == ["../README.md"]


@pytest.mark.parametrize("prepare", ["true", "git init -q", "git init -q; echo state > .gitignore"])
def test_our_own_state_folder_is_no_change_with_git_or_without(tmp_path, prepare):
    (folder := tmp_path / "folder/state").mkdir(parents=True)
    subprocess.run(["sh", "-c", prepare], cwd=folder.parent, check=True)
    assert changed_by("echo x > state/a; echo x > b", folder.parent, tmp_path, folder) == ["b"]


def test_a_folder_with_too_many_files_to_watch_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "MOST_FILES", 1)
    (tmp_path / "a").touch(), (tmp_path / "b").touch()
    with pytest.raises(Failure, match="no git repository"):
        changed_by("true", tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("script", "stray"),
    [
        ("mkdir -p docs/.a/b; echo x > docs/.a/b/c; echo x >> README.md", None),
        ("echo x > src/README.md; echo x > docs.md", "docs.md, src/README.md"),
    ],
)
async def test_only_paths(machine, app, site, script, stray):
    machine.action("job", script, "cwd = 'site'\nproof.only_paths = ['docs/**', 'README.md']")
    run = await finish(app, "job")
    assert (run.state, run.quote) == ("failed" if stray else "completed", stray)


async def test_a_commands_findings_report_must_be_new(machine, app):
    (machine.home / "blocked").write_text(json.dumps(report("No licence")))
    (machine.home / "report.json").write_text(json.dumps(report()))
    machine.action("idle", "true", "proof.findings = 'report.json'")
    machine.action("audit", "cat blocked > report.json", "proof.findings = 'report.json'")
    assert "was not written during this run" in (await finish(app, "idle")).failure_reason
    assert (await finish(app, "audit")).failure_reason == "found a blocker: No licence"


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_git_was_told_not_to_look_at_is_seen(site, tmp_path, flag):
    site.git("update-index", flag, "README.md")
    assert changed_by("echo x >> README.md", site.path, tmp_path) == ["README.md"]


def test_a_change_inside_a_submodule_is_seen(site, tmp_path):
    Repository(tmp_path / "library")
    site.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library")
    assert changed_by("echo x >> library/README.md", site.path, tmp_path) == ["library/README.md"]


def test_a_folder_that_a_repository_above_it_ignores_is_watched_whole(site, tmp_path):
    site.write(".gitignore", "*\n")
    site.write("project/notes", "mine")
    assert changed_by("rm notes", site.path / "project", tmp_path) == ["notes"]


async def test_our_own_watermarks_are_no_change_of_a_run_in_the_home(machine, app):
    script = f"{RUNVIGIL} exec -- true; echo x > mine"
    machine.action("job", script, f"cwd = '{machine.home}'\nproof.only_paths = ['mine']")
    machine.run("status")  # It keeps the first copy of the settings.
    run = await finish(app, "job")
    assert (run.state, run.quote) == ("completed", None)
