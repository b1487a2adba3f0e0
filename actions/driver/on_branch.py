"""Drives an action that a result has offered: in a worktree of its own, on that result's branch."""

import json
from types import ModuleType

from actions.base.git import commit_named, git
from actions.base.values import encoded
from actions.catalogue.launch import Launch, OnBranch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import own_branch
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved
from actions.driver.own_branch import sum_up
from actions.driver.worktree import Worktree, repository_of
from actions.runs.folder import RUNS, WORKTREE
from store.cause import Cause
from store.report import Report


def drive(context: DriverContext, launch: Launch, kind: ModuleType) -> Proved:
    """`kind` is the driver of its own kind. A command commits for itself, if it wants to."""
    assert launch.on_branch is not None
    on, commits = launch.on_branch, not launch.action.argv
    keys = WorktreeKeys.model_construct(
        cwd=on.cwd, setup=on.setup, setup_timeout=on.setup_timeout, copy=on.copy
    )
    tree = _enter(context, on, keys, commits)
    try:
        own_branch.make_ready(context, tree, keys)
        launch = context.launch = tree.move_in(launch, tree.folder_for(on.cwd))
        context.own_run.action = json.loads(encoded(launch.action))
        arguments = kind.load(context.own_run) if hasattr(kind, "load") else (context, launch)
        proved: Proved = kind.drive(*arguments)
        if commits:
            tree.commit(f"{launch.name}\n\nDone by run {context.spec.run_id}.")
        tree.release(keep_files=bool(launch.action.proof.files))
    finally:
        sum_up(context, tree)
    return proved


def _enter(context: DriverContext, on: OnBranch, keys: WorktreeKeys, commits: bool) -> Worktree:
    context.report(Report(offered_by=on.run))
    repository = repository_of(on.cwd)
    if (head := commit_named(repository, f"refs/heads/{on.branch}")) is None:
        raise Failure(Cause.GIT, f"its branch {on.branch} is gone")
    resumes = context.launch.resumes
    if resumes and (tree := own_branch.take_over(context, keys, resumes)):
        tree.reopen()
        return tree
    place = f"{RUNS}/{context.folder.number}/{WORKTREE}"
    tree = Worktree(repository, context.folder, place, on.branch)
    if commits and tree.is_checked_out_elsewhere():
        raise Failure(Cause.GIT, f"{on.branch} is checked out elsewhere: switch away from it")
    git(repository, "worktree", "add", "--quiet", "--force", str(tree.path), on.branch)
    context.report(Report(worktree=place, branch=on.branch, base=head if commits else None))
    return tree
