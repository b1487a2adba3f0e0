"""A branch of runvigil's own in a worktree of its own. The owner's checkout is never touched."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from actions.base import atomic
from actions.base.errors import GitError
from actions.base.git import (
    changed_paths,
    commit_named,
    detach,
    follow_a_move,
    git,
    git_path,
    gitlinks,
    listed,
    top_of,
)
from actions.base.masking import showable
from actions.catalogue.launch import Launch
from actions.catalogue.parent import ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver.outcome import Failure
from actions.driver.retrying import keep_trying
from actions.driver.setup_files import SetupFiles, literally, remove
from actions.keeper import files
from actions.runs.folder import RUNS, Masks, RunFolder
from store.cause import Cause

BRANCHES = "runvigil/"
L = TypeVar("L", bound=Launch)

_LONGEST_SUBJECT = 72
_STAND_IN = {"NAME": "runvigil", "EMAIL": "runvigil@localhost"}


def repository_of(cwd: Path) -> Path:
    if (top := top_of(cwd)) is None:
        raise Failure(Cause.GIT, "its folder (cwd) is not in a git repository")
    if not commit_named(top, "HEAD"):
        raise Failure(Cause.GIT, "its repository has no commit to start from")
    return top


def start_of(repository: Path, action: WorktreeKeys) -> str:
    """The commit at which a new branch begins."""
    base = action.base or "HEAD"
    names = [] if base.startswith("-") else [f"refs/heads/{base}", base] if action.base else [base]
    if commit := next(filter(None, (commit_named(repository, name) for name in names)), None):
        return commit
    raise Failure(Cause.GIT, f"its repository has no branch {base}: fetch it, or change base")


@dataclass(frozen=True, slots=True)
class Worktree:
    repository: Path
    owner: RunFolder
    """The folder of the run that works here. A moved state folder is followed through it."""
    place: str
    """Relative to the state folder."""
    branch: str

    @classmethod
    def create(
        cls, repository: Path, owner: RunFolder, folder: str, name: str, start: str
    ) -> "Worktree":
        branch, count = BRANCHES + name, 1
        while git(repository, "branch", "--list", branch):  # From another state folder.
            count += 1
            branch = f"{BRANCHES}{name}.{count}"
        tree = cls(repository, owner, f"{RUNS}/{owner.number}/{folder}", branch)
        add = "worktree", "add", "--quiet", "--no-track", "-B", branch, str(tree.path), start
        keep_trying(git, repository, *add)
        return tree

    @property
    def path(self) -> Path:
        return self.owner.path.parents[1] / self.place

    def head(self) -> str:
        return git(self.repository, "rev-parse", "--verify", f"refs/heads/{self.branch}")

    def place_of(self, folder: Path) -> Path | None:
        """The counterpart of a folder of the owner's checkout."""
        folder = folder.resolve()
        is_inside = folder.is_relative_to(self.repository)
        return self.path / folder.relative_to(self.repository) if is_inside else None

    def folder_for(self, cwd: Path) -> Path:
        if not (folder := self.place_of(cwd) or self.path).is_dir():
            raise Failure(Cause.GIT, "its folder (cwd) is not committed, so its branch lacks it")
        return folder

    def move_in(self, launch: L, otherwise: Path) -> L:
        """The launch with its cwd in this worktree, or `otherwise` if that is outside of git.

        A program with a relative path is then still found where the owner left it.
        """
        action = launch.action
        cwd = self.place_of(action.cwd)
        if cwd is None and top_of(action.cwd):
            reason = (
                f"the cwd of {launch.name} is in another repository than its pipeline's worktree"
            )
            raise Failure(Cause.GIT, reason)
        action = action if cwd else action.with_its_program_pinned()
        # On yet another branch, its work would be out of the later steps' sight.
        settled = {"worktree": False} if hasattr(action, "worktree") else {}
        moved = action.model_copy(update={"cwd": cwd or otherwise, **settled})
        if launch.branches_off:
            moved = launch.action.model_copy(update={"base": self.head()})
        elif isinstance(launch, ParentLaunch):
            launch = replace(launch, steps=[self.move_in(s, moved.cwd) for s in launch.steps])
        return replace(
            launch, action=moved, environment=launch.environment | {"PWD": str(moved.cwd)}
        )

    def commit(self, message: str) -> str:
        """Commit whatever has changed, and return the branch's head."""
        return keep_trying(self._commit, message)

    def _commit(self, message: str) -> str:
        self._check_it_is_ours()
        self._stage()
        self._check_for_nested_repositories()
        if git(self.path, "diff", "--cached", "--name-only"):
            self._record(message)
        return self.head()

    def _record(self, message: str) -> None:
        """Commit what is staged. A model may have written the message: it is masked, on stdin."""
        masks = self.owner.read(files.SPEC, Masks)
        subject, _, body = showable(message, masks.secrets if masks else ()).partition("\n\n")
        subject = " ".join(subject.split())
        if len(subject) > _LONGEST_SUBJECT:
            subject = f"{subject[: _LONGEST_SUBJECT - 1]}…"
        commit = "commit", "--quiet", "--cleanup=whitespace", "--file=-"
        git(self.path, *commit, env=self.identity(), stdin=f"{subject}\n\n{body}")

    def merge(self, other: "Worktree") -> str:
        """Take in another branch of our own, and return the new head."""
        self._check_it_is_ours()
        self.restore()
        incoming = changed_paths(self.path, "diff", f"HEAD...{other.head()}")
        if in_the_way := SetupFiles.of(self.path).altered.keys() & incoming:
            git(self.path, "checkout", "--quiet", "HEAD", "--", *literally(in_the_way))
        try:
            git(self.path, "merge", "--ff", "--no-commit", other.head(), env=self.identity())
        except GitError:
            if not git(self.path, "ls-files", "--unmerged"):
                raise
            git(self.path, "merge", "--abort")
            reason = f"it conflicts with another part, and stays on {other.branch}"
            raise Failure(Cause.CONFLICT, reason) from None
        if commit_named(self.path, "MERGE_HEAD"):
            subject = git(self.path, "rev-list", "-1", "--format=%s", "MERGE_HEAD").split("\n")[-1]
            self._record(f"Merge: {subject}")
        return self.head()

    def restore(self) -> None:
        """Undo what is not committed, such as what a proof wrote. Set-up and ignored files stay."""
        work = "--", ".", *SetupFiles.of(self.path).exclusions(self.path)
        for path in listed(self.path, "ls-files", "--others", "--exclude-standard", *work):
            remove(self.path / path)
        if listed(self.path, "diff", "--name-only", "HEAD", *work):
            git(self.path, "restore", "--source=HEAD", "--staged", "--worktree", *work)

    def discard(self) -> None:
        """Remove the worktree and the branch, which must have been merged or hold nothing."""
        self.release()
        with suppress(GitError):
            git(self.repository, "branch", "--delete", "--force", self.branch)

    def reopen(self) -> None:
        """Take the worktree up as an earlier run left it, with its files."""
        self._bring_back()
        if not git(self.path, "branch", "--show-current"):
            git(self.path, "checkout", "--quiet", self.branch, "--")

    def has_moved_on(self) -> bool:
        """Whether the owner has committed to the branch since a run released it."""
        follow_a_move(self.path)
        left_at = commit_named(self.path, "HEAD") if (self.path / ".git").exists() else None
        return left_at not in (None, self.head())

    def rewind(self, commit: str, patch: Path) -> bool:
        """Go back to a commit, after saving all that came later. Return whether there was any."""
        self._bring_back()
        self._stage()
        rest = git(self.path, "diff-index", "--cached", "--binary", "--patch", commit)
        if rest:
            atomic.write(patch, os.fsencode(f"{rest}\n"))
        git(self.path, "checkout", "--quiet", "--force", "-B", self.branch, commit)
        if (left := SetupFiles.of(self.path)).altered:
            replace(left, is_ready=False).keep(self.path)
        return bool(rest)

    def _stage(self) -> None:
        left = SetupFiles.of(self.path)
        left.unstage(self.path)
        git(self.path, "add", "--all", "--", ".", *left.exclusions(self.path))

    def _bring_back(self) -> None:
        follow_a_move(self.path)
        if self.is_checked_out_elsewhere():
            reason = f"{self.branch} is checked out elsewhere: switch away from it, then resume"
            raise Failure(Cause.GIT, reason)
        if not (self.path / ".git").exists():
            shutil.rmtree(self.path, ignore_errors=True)
            git(self.repository, "worktree", "add", "--force", str(self.path), self.branch)
        # No run is at work here, so a lock can only be one that a kill or a reboot left behind.
        git_path(self.path, "index.lock").unlink(missing_ok=True)

    def release(self, *, keep_files: bool = False) -> None:
        """Free the branch to be checked out elsewhere. Unless `keep_files`, the worktree goes."""
        detach(self.path)
        if not keep_files:
            with suppress(GitError):
                git(self.repository, "worktree", "remove", "--force", str(self.path))

    def is_checked_out_elsewhere(self) -> bool:
        trees = git(self.repository, "worktree", "list", "--porcelain").split("\n\n")
        holders = [each for each in trees if f"branch refs/heads/{self.branch}" in each.split("\n")]
        return any(not each.startswith(f"worktree {self.path.resolve()}\n") for each in holders)

    def _check_for_nested_repositories(self) -> None:
        """Refuse a new repository that is no submodule: git would commit none of its files."""
        declared = self.path / ".gitmodules"
        known = declared.read_text(errors="replace") if declared.is_file() else ""
        if nested := [path for path in gitlinks(self.path) if f"= {path}\n" not in f"{known}\n"]:
            added = git(self.path, "diff", "--cached", "--name-only", "-z", "--", *nested)
            if first := added.partition("\0")[0]:
                reason = "it made a git repository inside its worktree, which cannot be committed"
                raise Failure(Cause.GIT, reason, first)

    def _check_it_is_ours(self) -> None:
        if git(self.path, "branch", "--show-current") != self.branch:
            raise Failure(Cause.GIT, f"its worktree is no longer on {self.branch}")

    def identity(self) -> dict[str, str]:
        """The variables that name a committer, if git does not know the owner's name."""
        with suppress(GitError):
            git(self.path, "var", "GIT_COMMITTER_IDENT")
            return {}
        roles = ("AUTHOR", "COMMITTER")
        return {f"GIT_{role}_{key}": value for role in roles for key, value in _STAND_IN.items()}
