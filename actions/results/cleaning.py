"""Finds what would be lost with a run's branches and worktrees, and removes them."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from actions.base.git import commit_named, follow_a_move, git, listed, top_of
from actions.base.git_error import GitError
from actions.base.owner_paths import on_its_own_thread, with_timeout
from actions.base.refusal import Refusal
from actions.driver.leftovers import Leftovers
from actions.driver.worktree import BRANCHES
from actions.results.offered import frozen_launch
from actions.results.remains import Remains
from actions.runs.folder import RunFolder
from store import branches
from store.database import Store

_HEADS = "refs/heads/"


@dataclass(slots=True)
class Survey:
    """What is still there of a run's remains."""

    remains: Remains
    repository: Path
    tips: dict[str, str] = field(default_factory=dict)
    worktrees: list[Path] = field(default_factory=list)
    unmerged: set[str] = field(default_factory=set)
    """Commits that only runvigil's branches have."""
    loose_files: set[str] = field(default_factory=set)
    """Work that no commit has."""

    @property
    def is_empty(self) -> bool:
        return not (self.tips or self.worktrees)

    @property
    def would_lose_work(self) -> bool:
        return bool(self.unmerged or self.loose_files)

    @property
    def digest(self) -> str:
        """A confirmation holds only for the work that it was given for."""
        work = sorted(self.unmerged), sorted(self.loose_files)
        return hashlib.sha256(ascii(work).encode()).hexdigest()


async def survey(store: Store, remains: Remains, *, patiently: bool = False) -> Survey:
    """Raises Refusal for remains that cannot be removed now."""
    if user := remains.in_use_by:
        raise Refusal(f"{user.run_id} is still at work on it", "Wait for it, or cancel it.")
    wait = on_its_own_thread if patiently else with_timeout
    try:
        found: Survey = await wait(_survey, store.folder, remains)
    except GitError as error:
        raise Refusal(f"{error}", "Look at the repository with git status.") from None
    return found


async def remove(store: Store, found: Survey, *, patiently: bool = False) -> None:
    """Safe to repeat. What is left to resume goes with it."""
    try:
        await (on_its_own_thread if patiently else with_timeout)(_remove, found)
    except GitError as error:
        raise Refusal(f"{error}", "Look at it with git worktree list.") from None
    async with store.write() as tx:
        await branches.mark_discarded(tx, [r.number for r in found.remains.runs if r.report.branch])


def _survey(state_dir: Path, remains: Remains) -> Survey:
    run = remains.run
    launch = None if run.report.repository else frozen_launch(RunFolder.of(state_dir, run.number))
    named = run.report.repository or (launch and launch.action.cwd)
    if (top := top_of(Path(named)) if named else None) is None:
        raise Refusal("Its repository cannot be found", "Put it back, then try again.")
    found, names = Survey(remains, top), set(remains.branches)
    for each in remains.runs:
        for link in RunFolder.of(state_dir, each.number).path.glob("*/.git"):
            follow_a_move(place := link.parent.resolve())
            found.worktrees.append(place)
            on = git(place, "branch", "--show-current")
            names |= {on} if on.startswith(f"{BRANCHES}{each.run_id}-") else set()
            found.loose_files |= _loose_files(place, keeps_proof=each.state == "completed")
    found.tips = {name: tip for name in names if (tip := commit_named(top, _HEADS + name))}
    for holder, name in _checked_out(top):
        if name in found.tips and holder not in found.worktrees:
            raise Refusal(f"{name} is checked out", "Switch away from it, then try again.")
    heads = (commit_named(place, "HEAD") for place in found.worktrees)
    # A copy that was only pushed is not merged.
    others = f"--exclude={BRANCHES}*", "--branches", f"--exclude=*/{BRANCHES}*", "--remotes"
    if ours := [*found.tips.values(), *filter(None, heads)]:
        unmerged = git(top, "rev-list", *ours, "--not", *others, "--")
        found.unmerged = set(unmerged.split())
    return found


def _loose_files(place: Path, keeps_proof: bool) -> set[str]:
    """The worktree of a completed run is there for its `proof.files`, which git may ignore."""
    work = "--", ".", *Leftovers.of(place).exclusions(place)
    ignored = ["--ignored"] if keeps_proof else []
    status = "status", "--porcelain", "--no-renames", "--untracked-files=normal"
    return {record[3:] for record in listed(place, *status, *ignored, *work)}


def _checked_out(top: Path) -> list[tuple[Path, str]]:
    trees = git(top, "worktree", "list", "--porcelain").split("\n\n")
    facts = [dict(line.partition(" ")[::2] for line in tree.split("\n")) for tree in trees]
    return [
        (Path(each["worktree"]).resolve(), each["branch"].removeprefix(_HEADS))
        for each in facts
        if "branch" in each and "prunable" not in each
    ]


def _remove(found: Survey) -> None:
    for place in found.worktrees:
        git(found.repository, "worktree", "remove", "--force", str(place))
    for name, tip in found.tips.items():  # Only as it was surveyed.
        git(found.repository, "update-ref", "-d", _HEADS + name, tip)
        with suppress(GitError):  # A push may have given it an upstream.
            git(found.repository, "config", "--remove-section", f"branch.{name}")
