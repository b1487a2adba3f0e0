"""A run's own branch from start to end. Its worktree is checked before any work is paid for."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

from actions.base.errors import GitError
from actions.base.git import commit_named, git, listed
from actions.catalogue.action import Proof
from actions.catalogue.launch import Launch, OnBranch, Resumption
from actions.catalogue.parent import ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import setup
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved
from actions.driver.proof_reach import Reach
from actions.driver.worktree import Worktree, repository_of, start_of
from actions.runs.folder import DIFF, RUNS, WORKTREE
from store import codec
from store.cause import Cause
from store.report import Diffstat, Report

_FOR_A_RESUME = ("baseline", "write-baseline", "files-before.json", "failed-proof.json")
_PLAIN_WORD = re.compile(r"[\w:-]+")


def begin(context: DriverContext, keys: WorktreeKeys) -> Worktree:
    """Create the branch and its worktree. A failed start removes both again."""
    repository = repository_of(keys.cwd)
    name = context.launch.branch_name or context.spec.run_id
    tree = Worktree.create(repository, context.folder, WORKTREE, name, start_of(repository, keys))
    try:
        make_ready(context, tree, keys)
    except BaseException:
        tree.discard()
        raise
    context.report(Report(worktree=tree.place, branch=tree.branch, base=tree.head()))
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
    context.report(Report(worktree=earlier.worktree, branch=earlier.branch, base=earlier.base))
    return Worktree(repository, context.folder, earlier.worktree, earlier.branch)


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
        if argv and "test" in " ".join([launch.name, *argv]):  # As good as a proof.
            reach.check_its_imports(argv)
        may_be_built |= bool(argv)
        if proof := launch.action.proof.command:
            if not may_be_built:
                reach.check_it_can_start(proof)
            reach.check_it_stays_inside(proof)


def work_on_offered(context: DriverContext, launch: Launch, kind: ModuleType) -> Proved:
    """Drive an offered action in a worktree of its own, on the branch that offered it.

    `kind` is the driver module of the action's kind. A command commits for itself, if it wants to.
    """
    assert launch.on_branch is not None
    on, commits = launch.on_branch, not launch.action.argv
    keys = WorktreeKeys.model_construct(
        cwd=on.cwd, setup=on.setup, setup_timeout=on.setup_timeout, copy=on.copy
    )
    tree = _enter_the_offered(context, on, keys, commits)
    try:
        make_ready(context, tree, keys)
        launch = context.launch = tree.move_in(launch, tree.folder_for(on.cwd))
        context.own_run.action = codec.dump(launch.action)
        arguments = kind.load(context.own_run) if hasattr(kind, "load") else (context, launch)
        proved: Proved = kind.drive(*arguments)
        if commits:
            tree.commit(f"{launch.name}\n\nDone by run {context.spec.run_id}.")
        tree.release(keep_files=bool(launch.action.proof.files))
    finally:
        release_and_measure(context, tree)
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
    if commits and tree.is_checked_out_elsewhere():
        raise Failure(Cause.GIT, f"{on.branch} is checked out elsewhere: switch away from it")
    git(repository, "worktree", "add", "--quiet", "--force", str(tree.path), on.branch)
    context.report(Report(worktree=place, branch=on.branch, base=head if commits else None))
    return tree


def release_and_measure(context: DriverContext, tree: Worktree) -> None:
    """Free the branch and report its diffstat. A run does this last, however it ends.

    The diff is kept, so that it can be read after the branch has moved on or gone.
    """
    tree.release(keep_files=True)
    if (base := context.progress.base) is None:
        return
    with suppress(GitError):
        compare = "diff-tree", "-r", "-M", base, tree.head()
        stat = _counted(listed(tree.repository, *compare, "--numstat"))
        proof = context.own_run.masked(_named(context.launch.action.proof))
        context.report(Report(diffstat=stat, proof=proof))
        output = f"--output={context.folder.path / DIFF}"
        git(tree.repository, *compare, "--patch", output, settings=["core.quotePath=false"])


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
    keys = ("files", "output", "findings", "only_paths")
    return ", ".join(f"proof.{key}" for key in keys if getattr(proof, key))
