from actions.base.git import branch_of
from tests.rig.repository import Repository


def test_the_branch_of_a_checkout_a_worktree_and_a_detached_head(tmp_path):
    git = Repository(tmp_path / "site").git
    git("switch", "-q", "-c", "feature/search")
    git("worktree", "add", "-q", "-b", "other", "../other")
    git("worktree", "add", "-q", "--detach", "../detached")
    (tmp_path / "site/docs").mkdir()
    assert branch_of(tmp_path / "site/docs") == "feature/search"
    assert branch_of(tmp_path / "other") == "other"
    head = git("rev-parse", "HEAD")[:8]
    assert branch_of(tmp_path / "detached") == f"detached at {head}"
    assert branch_of(tmp_path / "nowhere") is None
