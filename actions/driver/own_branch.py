"""A run's own branch from start to end. Its worktree is checked before any work is paid for."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from actions.base.errors import GitError
from actions.base.git import branch_of, checked_out, commit_named, git, listed
from actions.catalogue.action import Proof
from actions.catalogue.launch import Host, Launch, OnBranch, Resumption
from actions.catalogue.parent import ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import setup
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved
from actions.driver.proof_reach import Reach
from actions.driver.vetting import cautions
from actions.driver.vetting.branch import Vetting
from actions.driver.worktree import Worktree, repository_of, start_of
from actions.runs.folder import DIFF, RUNS, WORKTREE
from store import codec
from store.cause import Cause
from store.report import Diffstat, Report

_FOR_A_RESUME = ("baseline", "write-baseline", "files-before.json", "failed-proof.json")
_FILES_NAMED = 20
_PLAIN_WORD = re.compile(r"[\w:-]+")


def begin(context: DriverContext, keys: WorktreeKeys) -> Worktree:
    """Create the branch and its worktree. A failed start removes both again."""
    repository = repository_of(keys.cwd)
    name = context.launch.branch_name or context.spec.run_id
    tree = Worktree.create(repository, context.folder, WORKTREE, name, start_of(repository, keys))
    try:
        make_ready(context, tree, keys)
    except BaseException:
        tree.discard(is_an_agents=False)
        raise
    host = context.launch.host
    base_name = host.on.branch if host else keys.base or branch_of(repository)
    _report(context, tree, Report(base=tree.head(), base_name=base_name))
    return tree


def take_over(
    context: DriverContext, keys: WorktreeKeys, earlier: Report | Resumption
) -> Worktree | None:
    """Return the worktree of the run that this one resumes, as it was left, if it had one."""
    if not (earlier.worktree and earlier.branch):
        return None
    repository = repository_of(keys.cwd)
    if not commit_named(repository, f"refs/heads/{earlier.branch}"):
        raise Failure(Cause.GIT, f"its branch {earlier.branch} is gone: run it from the start")
    tree = Worktree(repository, context.folder, earlier.worktree, earlier.branch)
    _report(context, tree, Report(base=earlier.base, base_name=earlier.base_name))
    cautions.carry_over(context)
    return tree


def _report(context: DriverContext, tree: Worktree, start: Report) -> None:
    """Until the run ends in good order, nobody has looked at what its agents commit."""
    is_cleared = False if context.launch.needs_vetting else None
    context.report(replace(start, worktree=tree.place, branch=tree.branch, is_cleared=is_cleared))
    if (on := context.launch.on_branch) and on.branch != tree.branch:  # It holds that one's work.
        cautions.adopt(context, on.branch, on.cautions)


def vetting_of(context: DriverContext, tree: Worktree, keys: WorktreeKeys) -> Vetting | None:
    return Vetting(context, tree, keys) if context.launch.needs_vetting else None


def as_a_host(context: DriverContext, tree: Worktree, keys: WorktreeKeys) -> Host:
    on = keys.for_the_branch(context.folder.number, tree.branch)
    return Host(on, tree.repository, tree.place, context.progress.base or tree.head())


def vetting_in_its_host(context: DriverContext) -> Vetting | None:
    """The vetting of a launch that has been moved into a worktree."""
    if (host := context.launch.host) is None:
        return None
    return vetting_of(context, Worktree.of(host, context.folder), WorktreeKeys.on(host.on))


@contextmanager
def keeping_resume_files(context: DriverContext) -> Iterator[None]:
    """If a resume fails to start, copy what it inherited, for the next resume."""
    try:
        yield
    except BaseException:
        earlier = context.earlier_folder
        for source in [earlier.path / name for name in _FOR_A_RESUME] if earlier else ():
            with suppress(OSError):
                copy = shutil.copytree if source.is_dir() else shutil.copy2
                copy(source, context.folder.path / source.name)
        raise


def make_ready(context: DriverContext, tree: Worktree, keys: WorktreeKeys) -> None:
    """Set the worktree up, and check that each proof can start there and would test it."""
    copied = setup.to_copy(tree.repository, keys) or None
    context.report(Report(repository=str(tree.repository), copied=copied))
    setup.set_up(tree, keys)
    setup.bring_up_to_date(tree, keys)
    own = context.launch
    may_be_built = False
    for launch in [*(own.steps if isinstance(own, ParentLaunch) else ()), own]:
        if not ((cwd := tree.place_of(launch.action.cwd)) or own.action.has_a_worktree):
            continue  # It stays where it is.
        cwd = cwd or tree.folder_for(keys.cwd)
        reach, argv = Reach(tree, cwd, launch.environment), launch.action.argv
        if launch.seems_to_run_tests:
            reach.check_its_imports(argv)
        may_be_built |= bool(argv)
        if proof := launch.action.proof.command:
            # An agent's proof runs in a fresh clone, which lacks what the steps have built.
            if not may_be_built or (launch.needs_vetting and not launch.action.proof.files):
                reach.check_it_can_start(proof)
            reach.check_it_stays_inside(proof)


def work_on_offered(context: DriverContext, launch: Launch, kind: ModuleType) -> Proved:
    """Drive an offered action in a worktree of its own, on the branch that offered it.

    `kind` is the driver module of the action's kind. A command commits for itself, if it wants to.
    """
    assert launch.on_branch is not None
    on, commits = launch.on_branch, not launch.action.argv
    keys = WorktreeKeys.on(on)
    tree = _enter_the_offered(context, on, keys, commits)
    try:
        make_ready(context, tree, keys)
        host = as_a_host(context, tree, keys)
        launch = context.launch = tree.move_in(launch, tree.folder_for(on.cwd), host)
        context.own_run.action = codec.dump(launch.action)
        arguments = kind.load(context.own_run) if hasattr(kind, "load") else (context, launch)
        with nullcontext() if commits else tree.handing_back():
            proved: Proved = kind.drive(*arguments)
        if commits:
            tree.commit(f"{launch.name}\n\nDone by run {context.spec.run_id}.")
        if not launch.action.proof.files:
            tree.tidy_up(is_an_agents=launch.needs_vetting)
    finally:
        conclude(context, tree, vetting_of(context, tree, keys))
    return proved


def _enter_the_offered(
    context: DriverContext, on: OnBranch, keys: WorktreeKeys, commits: bool
) -> Worktree:
    context.report(Report(offered_by=on.run))
    repository = repository_of(on.cwd)
    if (head := commit_named(repository, f"refs/heads/{on.branch}")) is None:
        raise Failure(Cause.GIT, f"its branch {on.branch} is gone")
    resumes = context.launch.resumes
    if resumes and (tree := take_over(context, keys, resumes)):
        tree.reopen()
        return tree
    place = f"{RUNS}/{context.folder.number}/{WORKTREE}"
    tree = Worktree(repository, context.folder, place, on.branch)
    if commits and on.branch in checked_out(repository):
        raise Failure(Cause.GIT, f"{on.branch} is checked out elsewhere: switch away from it")
    tree.check_out(head)
    _report(context, tree, Report(base=head, base_name=on.branch) if commits else Report())
    return tree


def conclude(
    context: DriverContext, tree: Worktree, vetting: Vetting | None, unmerged: Sequence[str] = ()
) -> None:
    """Report what the branch holds. A run does this last, however it ends.

    The diff is kept, so that it can be read after the branch has moved on or gone. It ends with
    the work that failed before the branch took it, whose commits are in `unmerged`.
    """
    if (base := context.progress.base) is None:
        return
    with suppress(GitError):
        head, masked = tree.head(), context.own_run.masked
        compare = "diff-tree", "-r", "-M", base, head
        stat = _counted(listed(tree.repository, *compare, "--numstat"))
        names = listed(tree.repository, *compare, "--name-only")[:_FILES_NAMED]
        files = [masked(name) or "?" for name in names]
        proof = masked(_named(context.launch.action.proof))
        context.report(Report(diffstat=stat, changed_files=files, proof=proof))
        _keep_the_diff(context.folder.path / DIFF, tree, base, unmerged)
    with suppress(GitError):
        if vetting:
            context.report(Report(is_cleared=vetting.is_cleared()))


def _keep_the_diff(file: Path, tree: Worktree, base: str, unmerged: Sequence[str]) -> None:
    patch, settings = ("diff-tree", "-r", "-M", "--patch"), ["core.quotePath=false"]
    git(tree.repository, *patch, base, head := tree.head(), f"--output={file}", settings=settings)
    for commit in unmerged:
        fork = git(tree.path, "merge-base", head, commit)
        if more := git(tree.path, *patch, fork, commit, settings=settings):
            with suppress(OSError), file.open("ab") as diff:
                diff.write(os.fsencode(f"\nNot on the branch, since it failed:\n\n{more}\n"))


def _counted(records: list[str]) -> Diffstat:
    """Sum `--numstat`. A binary file has dashes, and a rename has two more records."""
    counts, rest = [], iter(records)
    for record in rest:
        added, removed, path = record.split("\t", 2)
        counts.append([int(count) if count.isdigit() else 0 for count in (added, removed)])
        if not path:
            next(rest), next(rest)
    return Diffstat(len(counts), sum(c[0] for c in counts), sum(c[1] for c in counts))


def _named(proof: Proof) -> str:
    """Describe a proof in a few words, without arguments that could be secrets."""
    if proof.command:
        program, *arguments = proof.command
        are_plain = len(arguments) <= 3 and all(map(_PLAIN_WORD.fullmatch, arguments))
        return " ".join([os.path.basename(program), *(arguments if are_plain else ())])
    keys = ("files", "output", "findings", "only_paths", "protect")
    return ", ".join(f"proof.{key}" for key in keys if getattr(proof, key))
