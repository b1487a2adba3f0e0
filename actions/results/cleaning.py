"""Finds the branches and worktrees of a run and what would be lost with them, and removes them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from actions.base.errors import GitError
from actions.base.git import (
    HEADS,
    checked_out,
    commit_named,
    git,
    is_linked,
    remove_worktree,
    top_of,
)
from actions.base.owner_paths import on_its_own_thread, with_timeout
from actions.base.refusal import Refusal
from actions.catalogue.launch import resume_key
from actions.driver import loose_work
from actions.driver.worktree import BRANCHES, delete_branch
from actions.results.offered import frozen_launch
from actions.runs.folder import TRIAL, RunFolder
from store import branches, runs
from store.database import Reader, Store
from store.runs import Run


@dataclass(slots=True)
class RunBranches:
    """The branches that are a run's own, by the store's records. git may have lost some."""

    run: Run
    runs: list[Run] = field(default_factory=list)
    """The run, its resumes, the runs that it offered, and the children of all these."""
    branches: set[str] = field(default_factory=set)
    in_use_by: Run | None = None


def has_a_branch(run: Run) -> bool:
    report = run.report
    return bool(report.branch) and not (run.is_open or report.is_discarded or report.offered_by)


async def branches_of_all(db: Reader) -> list[RunBranches]:
    found: dict[int, RunBranches] = {}
    seen: set[int] = set()
    for run in await branches.with_their_own(db):
        if run.number not in seen and not run.report.offered_by:
            found[run.number] = own = await branches_of(db, run)
            seen |= {each.number for each in own.runs}
    return [*found.values()]


async def branches_of(db: Reader, run: Run) -> RunBranches:
    own = RunBranches(run)
    await _gather(db, run, own)
    users = [each for name in own.branches for each in await branches.runs_on(db, name)]
    resumed = [await runs.by_request(db, resume_key(each)) for each in own.runs]
    parent = await runs.by_number(db, run.parent or 0)
    related = [*own.runs, *users, *resumed, parent if parent and parent.report.branch else None]
    own.in_use_by = next((r for r in related if r and (r.is_open or r.has_orphans)), None)
    return own


async def is_superseded(db: Reader, run: Run) -> bool:
    """Whether a later run has made another branch of that name, after this one was deleted."""
    report = run.report
    return any(
        other.number > run.number
        and (other.report.branch, other.report.repository) == (report.branch, report.repository)
        and other.report.worktree != report.worktree
        and not other.report.offered_by
        for other in await branches.runs_on(db, report.branch or "")
    )


async def _gather(db: Reader, run: Run, own: RunBranches) -> None:
    on_it = await branches.runs_on(db, run.report.branch or "")
    attempts = [each for each in on_it if each.report.worktree == run.report.worktree]
    numbers = {each.number for each in attempts}
    own.runs += [*attempts, *(each for each in on_it if each.report.offered_by in numbers)]
    if run.report.branch and not (run.report.is_discarded or await is_superseded(db, run)):
        own.branches.add(run.report.branch)
    for attempt in attempts:
        for child in await branches.children(db, attempt.number):
            if child.report.branch and child not in own.runs:
                await _gather(db, child, own)
            elif child.branch and child.branch.startswith(f"{BRANCHES}{attempt.run_id}-"):
                own.runs.append(child)
                own.branches.add(child.branch)


@dataclass(slots=True)
class Survey:
    """What git still has of a run's branches and worktrees."""

    own: RunBranches
    repository: Path
    tips: dict[str, str] = field(default_factory=dict)
    worktrees: list[Path] = field(default_factory=list)
    trials: list[Path] = field(default_factory=list)
    """Clones in which a proof was running when its run was killed. They hold no work."""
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
        """A digest of the work at stake. A confirmation holds only while that stays the same."""
        work = sorted(self.unmerged), sorted(self.loose_files)
        return hashlib.sha256(ascii(work).encode()).hexdigest()


async def survey(store: Store, own: RunBranches, *, patiently: bool = False) -> Survey:
    """Raises Refusal if the branches cannot be removed now. `patiently` lifts the time limit."""
    if user := own.in_use_by:
        raise Refusal(f"{user.run_id} is still at work on it", "Wait for it, or cancel it.")
    wait = on_its_own_thread if patiently else with_timeout
    try:
        found: Survey = await wait(_survey, store.folder, own)
    except GitError as error:
        raise Refusal(f"{error}", "Look at the repository with git status.") from None
    return found


async def remove(store: Store, found: Survey, *, patiently: bool = False) -> None:
    """Remove what was surveyed, after which its runs cannot be resumed. Safe to repeat."""
    try:
        await (on_its_own_thread if patiently else with_timeout)(_remove, found)
    except GitError as error:
        raise Refusal(f"{error}", "Look at the repository with git status.") from None
    async with store.write() as tx:
        await branches.mark_discarded(tx, [r.number for r in found.own.runs if r.report.branch])


def _survey(state_dir: Path, own: RunBranches) -> Survey:
    run = own.run
    launch = None if run.report.repository else frozen_launch(RunFolder.of(state_dir, run.number))
    named = run.report.repository or (launch and launch.action.cwd)
    if (top := top_of(Path(named)) if named else None) is None:
        raise Refusal("Its repository cannot be found", "Put it back, then try again.")
    found = Survey(own, top)
    names, elsewhere = set(own.branches), set()
    for each in own.runs:
        folder = RunFolder.of(state_dir, each.number).path
        found.trials += folder.glob(f"{TRIAL}*")
        for link in folder.glob("*/.git"):
            found.worktrees.append(place := link.parent.resolve())
            try:
                elsewhere |= set() if is_linked(place) else loose_work.own_commits(place, top)
                # `proof.files` may be ignored, and may look like a tool's output.
                is_proved = each.state == "completed"
                found.loose_files.update(loose_work.files(place, all_ignored=is_proved))
            except GitError:  # The repository may have dropped objects that it borrowed.
                found.loose_files.add(place.name)
            on = git(place, "branch", "--show-current")
            names |= {on} if on.startswith(f"{BRANCHES}{each.run_id}-") else set()
    found.tips = {name: tip for name in names if (tip := commit_named(top, HEADS + name))}
    for name, holder in checked_out(top).items():
        if name in found.tips and holder not in found.worktrees:
            raise Refusal(f"{name} is checked out", "Switch away from it, then try again.")
    heads = {commit_named(place, "HEAD") for place in found.worktrees} - elsewhere
    # A copy that was only pushed is not merged.
    others = f"--exclude={BRANCHES}*", "--branches", f"--exclude=*/{BRANCHES}*", "--remotes"
    if ours := [*found.tips.values(), *filter(None, heads)]:
        found.unmerged = set(git(top, "rev-list", *ours, "--not", *others, "--").split())
    found.unmerged |= elsewhere
    return found


def _remove(found: Survey) -> None:
    for place in (*found.worktrees, *found.trials):
        remove_worktree(place)
    for name, tip in found.tips.items():  # Only as it was surveyed.
        delete_branch(found.repository, name, tip)
