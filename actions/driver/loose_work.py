"""Finds the work in a run's worktree that would be lost with it. Set-up's files do not count."""

from pathlib import Path

from actions.base.git import (
    HEADS,
    commit_named,
    git,
    gitlinks,
    is_within,
    lacking,
    uncommitted_paths,
)
from actions.driver import clone, unseen_files
from actions.driver.setup_files import SetupFiles


def files(top: Path, *, all_ignored: bool = False) -> list[str]:
    """The files that no commit has. With `all_ignored`, also those that tools have made."""
    left = SetupFiles.of(top)
    work = *["--ignored"] * all_ignored, "--", ".", *left.exclusions(top)
    seen = uncommitted_paths(top, "-unormal", "--ignore-submodules=all", *work)
    ignored = [] if all_ignored else unseen_files.ignored(top)
    others = left.others_among(top, [*seen, *ignored, *unseen_files.overlooked(top)])
    return [*others, *left.written_since(top)]


def beyond_a_commit(top: Path, repository: Path, branch: str) -> list[str]:
    """The work that committing would leave behind, in words. Of ignored files, only source."""
    unseen = [*filter(unseen_files.is_source, unseen_files.ignored(top))]
    unseen += unseen_files.overlooked(top)
    aside = [
        f"branch {name.removeprefix(HEADS)}" if name.startswith(HEADS) else "its stash"
        for name, tip in own_tips(top, repository).items()
        if name != HEADS + branch and not is_within(top, tip, "HEAD")
    ]
    ours = SetupFiles.of(top).others_among(top, unseen)
    return [*submodules_with_commits(top, repository), *ours, *aside]


def submodules_with_commits(top: Path, repository: Path) -> list[str]:
    """The submodules that have moved to a commit which neither the owner nor a remote has."""
    found = []
    for name in gitlinks(top):
        own, owners = top / name, repository / name
        head = commit_named(own, "HEAD") if (own / ".git").exists() else None
        recorded = git(top, "ls-tree", clone.published(top), "--", name)
        if head is None or not recorded.startswith("160000") or head in recorded:
            continue
        is_the_owners = (owners / ".git").exists() and not lacking(owners, [head])
        if not is_the_owners and git(own, "rev-list", "-1", head, "--not", "--remotes"):
            found.append(name)
    return found


def own_tips(top: Path, repository: Path) -> dict[str, str]:
    """The branches, the stash and HEAD, where they are at commits that the repository lacks."""
    rows = git(top, "for-each-ref", "--format=%(refname) %(objectname)", HEADS, "refs/stash")
    tips = dict(row.split(" ") for row in rows.split("\n") if row)
    if head := commit_named(top, "HEAD"):
        tips["HEAD"] = head
    missing = lacking(repository, tips.values())
    return {name: commit for name, commit in tips.items() if commit in missing}


def own_commits(top: Path, repository: Path) -> set[str]:
    """The commits that have never reached the repository, those in submodules too."""
    found = {
        git(top / name, "rev-parse", "HEAD") for name in submodules_with_commits(top, repository)
    }
    if tips := own_tips(top, repository).values():
        recent = git(top, "rev-list", "--first-parent", "--max-count=1000", *tips, "--")
        found |= lacking(repository, recent.split())
    return found
