"""A branch of runvigil's own, and the clone in a run's folder in which it is worked on.

The branch that counts is in the owner's repository, where each commit is published. The owner's
checkout is never touched.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from actions.base import atomic
from actions.base.errors import GitError
from actions.base.git import (
    HEADS,
    changed_paths,
    checked_out,
    commit_named,
    git,
    git_path,
    gitlinks,
    is_linked,
    is_within,
    listed,
    remove_worktree,
    top_of,
)
from actions.base.masking import showable
from actions.catalogue.launch import Host, Launch
from actions.catalogue.parent import ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import clone, loose_work
from actions.driver.outcome import Failure, git_failure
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
    try:
        top = Path(git(cwd, "rev-parse", "--show-toplevel"))
    except GitError as error:
        if "not a git repository" in error.said:
            raise Failure(Cause.GIT, "its folder (cwd) is not in a git repository") from None
        raise git_failure(error, "git cannot open its repository") from None
    if not commit_named(top, "HEAD"):
        raise Failure(Cause.GIT, "its repository has no commit to start from")
    return top


def delete_branch(repository: Path, name: str, tip: str) -> None:
    """Delete a branch, but only if it is still at `tip`."""
    git(repository, "update-ref", "-d", HEADS + name, tip)
    with suppress(GitError):  # A push may have given it an upstream.
        git(repository, "config", "--remove-section", f"branch.{name}")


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
        place, count = folder, 1
        while (owner.path / place).exists():  # An earlier round's, which was kept.
            count += 1
            place = f"{folder}.{count}"
        tree = cls(repository, owner, f"{RUNS}/{owner.number}/{place}", branch)
        tree.check_out(start)
        keep_trying(git, repository, "update-ref", HEADS + branch, start, "")
        return tree

    @classmethod
    def of(cls, host: Host, owner: RunFolder) -> "Worktree":
        return cls(host.repository, owner, host.place, host.on.branch)

    @property
    def path(self) -> Path:
        return self.owner.path.parents[1] / self.place

    def head(self) -> str:
        return git(self.repository, "rev-parse", "--verify", HEADS + self.branch)

    def check_out(self, commit: str, *sources: Path) -> None:
        """Make the clone, with the branch at a commit, which may be one of `sources`."""
        where = self.repository, self.path, self.branch
        try:
            keep_trying(clone.on_a_branch, *where, commit, *sources)
        except GitError as error:
            raise git_failure(error, "git cannot check out its worktree") from None

    def place_of(self, folder: Path) -> Path | None:
        """The counterpart of a folder of the owner's checkout."""
        folder = folder.resolve()
        is_inside = folder.is_relative_to(self.repository)
        return self.path / folder.relative_to(self.repository) if is_inside else None

    def folder_for(self, cwd: Path) -> Path:
        if not (folder := self.place_of(cwd) or self.path).is_dir():
            raise Failure(Cause.GIT, "its folder (cwd) is not committed, so its branch lacks it")
        return folder

    def move_in(self, launch: L, otherwise: Path, host: Host) -> L:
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
            steps = [self.move_in(step, moved.cwd, host) for step in launch.steps]
            launch = replace(launch, steps=steps)
        environment = launch.environment | {"PWD": str(moved.cwd)}
        return replace(launch, action=moved, environment=environment, host=host)

    def commit(self, message: str) -> str:
        """Commit whatever has changed, and return the branch's head."""
        return keep_trying(self._commit, message)

    def _commit(self, message: str) -> str:
        self._check_it_is_ours()
        self._stage()
        self._check_for_nested_repositories()
        if git(self.path, "diff", "--cached", "--name-only"):
            self._record(message)
        return self._publish()

    def save(self, message: str) -> None:
        """Commit work that is not proved, even if its worker has left the branch or rewound it."""
        self._check_it_is_there()
        git(self.path, "symbolic-ref", "HEAD", HEADS + self.branch)
        if not is_within(self.path, published := clone.published(self.path), "HEAD"):
            git(self.path, "reset", "--quiet", "--soft", published)
        self.commit(message)

    def snapshot(self) -> str:
        """A commit of all the work so far. Only the clone has it, and no branch is moved."""
        keep_trying(self._stage)
        if not git(self.path, "diff", "--cached", "--name-only"):
            return git(self.path, "rev-parse", "HEAD")
        record = "commit-tree", "-p", "HEAD", "-m", "Not yet proved", git(self.path, "write-tree")
        return keep_trying(git, self.path, *record, env=self.identity())

    @contextmanager
    def handing_back(self) -> Iterator[None]:
        """Pass on to the repository what a command of the owner's commits, tags or pushes."""
        before = clone.refs_of(self.path)
        try:
            yield
        finally:
            clone.hand_back(self.path, self.repository, self.branch, before)

    def _publish(self) -> str:
        return clone.publish(self.path, self.repository, self.branch)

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
        clone.fill_submodules(self.repository, self.path)
        return self._publish()

    def restore(self) -> None:
        """Undo what is not committed. Set-up and ignored files stay."""
        self._check_it_is_there()
        work = "--", ".", *SetupFiles.of(self.path).exclusions(self.path)
        for path in listed(self.path, "ls-files", "--others", "--exclude-standard", *work):
            remove(self.path / path)
        if listed(self.path, "diff", "--name-only", "HEAD", *work):
            git(self.path, "restore", "--source=HEAD", "--staged", "--worktree", *work)

    def discard(self, *, is_an_agents: bool = True) -> None:
        """Remove the branch, which must have been merged or hold nothing, and tidy up."""
        self.tidy_up(is_an_agents=is_an_agents)
        with suppress(GitError):
            if self.branch not in checked_out(self.repository):
                delete_branch(self.repository, self.branch, self.head())

    def reopen(self) -> None:
        """Take the worktree up as an earlier run left it, and catch up with the owner's commits."""
        self._bring_back()
        git(self.path, "symbolic-ref", "HEAD", HEADS + self.branch)
        if self.has_moved_on():
            git(self.path, "reset", "--quiet", "--soft", clone.published(self.path))
            git(self.path, "checkout", "--quiet", "-B", self.branch, head := self.head())
            clone.mark_published(self.path, head)
            clone.fill_submodules(self.repository, self.path)

    def has_moved_on(self) -> bool:
        """Whether the owner has committed to the branch since a run last did."""
        if not (self.path / ".git").exists():
            return False
        return self.head() not in (commit_named(self.path, "HEAD"), clone.published(self.path))

    def rewind(self, commit: str, patch: Path) -> bool:
        """Go back to a commit, after saving all that came later. Return whether there was any."""
        self._bring_back()
        self._stage()
        rest = git(self.path, "diff-index", "--cached", "--binary", "--patch", commit)
        if rest:
            atomic.write(patch, os.fsencode(f"{rest}\n"))
        git(self.path, "checkout", "--quiet", "--force", "-B", self.branch, commit)
        clone.mark_published(self.path, self.head())
        self._publish()
        if (left := SetupFiles.of(self.path)).altered:
            replace(left, is_ready=False).keep(self.path)
        return bool(rest)

    def _stage(self) -> None:
        self._check_it_is_there()
        left = SetupFiles.of(self.path)
        left.unstage(self.path)
        git(self.path, "add", "--all", "--", ".", *left.exclusions(self.path))
        # The branch would name a commit that nobody else can fetch.
        if stranded := loose_work.submodules_with_commits(self.path, self.repository):
            published = clone.published(self.path)
            git(self.path, "reset", "--quiet", published, "--", *literally(stranded))

    def _bring_back(self) -> None:
        if is_linked(self.path):
            self._replace_the_linked_one()
        if self.branch in checked_out(self.repository):
            reason = f"{self.branch} is checked out elsewhere: switch away from it, then resume"
            raise Failure(Cause.GIT, reason)
        if not (self.path / ".git").exists():
            if self.path.exists():  # Whatever is left of it may be work.
                self.path.rename(mkdtemp(prefix=f"{self.path.name}.", dir=self.path.parent))
            self.check_out(self.head())
        # No run is at work here, so a lock can only be one that a kill or a reboot left behind.
        git_path(self.path, "index.lock").unlink(missing_ok=True)
        own = {HEADS + self.branch, *loose_work.own_tips(self.path, self.repository)}
        clone.renew_refs(self.path, self.repository, but=own)

    def _replace_the_linked_one(self) -> None:
        """Move the work from a worktree of 0.2.0 into a clone. The old one stays beside it."""
        git_path(self.path, "index.lock").unlink(missing_ok=True)
        git(self.path, "update-ref", "--no-deref", "HEAD", "HEAD")
        left_at, work = git(self.path, "rev-parse", "HEAD"), self.snapshot()
        is_linked(self.path.rename(self.path.with_suffix(".old")))
        self.check_out(left_at)
        git(self.path, "read-tree", "--reset", "-u", work)

    def tidy_up(self, *, is_an_agents: bool = True) -> None:
        """Remove the clone, unless it holds more than the owner's repository has.

        The files that the owner's own commands leave do not count.
        """
        with suppress(GitError, OSError):
            has_files = is_an_agents and loose_work.files(self.path)
            if not (has_files or loose_work.own_commits(self.path, self.repository)):
                remove_worktree(self.path)

    def _check_for_nested_repositories(self) -> None:
        """Refuse a new repository that is no submodule: git would commit none of its files."""
        declared = self.path / ".gitmodules"
        known = declared.read_text(errors="replace") if declared.is_file() else ""
        if nested := [path for path in gitlinks(self.path) if f"= {path}\n" not in f"{known}\n"]:
            added = git(self.path, "diff", "--cached", "--name-only", "-z", "--", *nested)
            if first := added.partition("\0")[0]:
                reason = "it made a git repository inside its worktree, which cannot be committed"
                raise Failure(Cause.GIT, reason, first)

    def _check_it_is_there(self) -> None:
        """Or git would go on to a repository around the state folder, which is the owner's."""
        if not (self.path / ".git").exists():
            reason = f"its worktree has lost its .git: its files are in {self.place}"
            raise Failure(Cause.GIT, reason)

    def _check_it_is_ours(self) -> None:
        self._check_it_is_there()
        if git(self.path, "branch", "--show-current") != self.branch:
            raise Failure(Cause.GIT, f"its worktree is no longer on {self.branch}")
        if not is_within(self.path, clone.published(self.path), "HEAD"):
            raise Failure(Cause.GIT, f"it dropped or rewrote commits that {self.branch} had")

    def identity(self) -> dict[str, str]:
        """The variables that name a committer, if git does not know the owner's name."""
        with suppress(GitError):
            git(self.path, "var", "GIT_COMMITTER_IDENT")
            return {}
        roles = ("AUTHOR", "COMMITTER")
        return {f"GIT_{role}_{key}": value for role in roles for key, value in _STAND_IN.items()}
