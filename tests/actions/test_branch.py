import subprocess

from actions.branch import branch_of


def test_the_branch_of_a_checkout_a_worktree_and_a_detached_head(tmp_path):
    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=tmp_path, text=True)

    git("init", "-q", "-b", "feature/search", "site")
    git("-C", "site", "commit", "-q", "--allow-empty", "-m", "Start")
    git("-C", "site", "worktree", "add", "-q", "-b", "other", "../other")
    git("-C", "site", "worktree", "add", "-q", "--detach", "../detached")
    (tmp_path / "site/docs").mkdir()
    assert branch_of(tmp_path / "site/docs") == "feature/search"
    assert branch_of(tmp_path / "other") == "other"
    head = git("-C", "site", "rev-parse", "HEAD")[:8]
    assert branch_of(tmp_path / "detached") == f"detached at {head}"
    assert branch_of(tmp_path / "nowhere") is None
