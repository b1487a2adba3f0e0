"""Makes a worktree fit to work in: brings along what `copy` names, and runs `setup`."""

import glob
import os
import shutil
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from actions.base.durations import worded
from actions.base.git import changed_paths, git
from actions.base.phrases import status_reason
from actions.catalogue.worktree_keys import WorktreeKeys, named_by
from actions.driver.child import Child, told_to_stop
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.own_run import say
from actions.driver.retrying import keep_trying
from actions.driver.setup_files import SetupFiles
from actions.driver.worktree import Worktree
from actions.keeper.spawning import LaunchError
from store.cause import Cause

_NAME_DEPENDENCIES = (
    *("package.json", "*-lock.*", "*.lock", "*.lockb", "go.mod", "Cargo.toml", "Gemfile"),
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile", "composer.json"),
)


def set_up(tree: Worktree, action: WorktreeKeys) -> None:
    """Set a worktree up, or renew its copies. Unless it is ready, uncommitted work is lost."""
    if not (action.copy or action.setup):
        return
    if (left := SetupFiles.of(tree.path)).is_ready:
        _renew_the_copies(tree, action, left)
    else:
        from_scratch(tree, action)


def bring_up_to_date(tree: Worktree, action: WorktreeKeys) -> None:
    """Set a worktree up again if new commits have changed the project's dependencies."""
    if not action.setup or not (since := SetupFiles.of(tree.path).since):
        return
    patterns = (*_NAME_DEPENDENCIES, *(glob.escape(os.path.basename(w)) for w in action.setup))
    names = map(os.path.basename, changed_paths(tree.path, "diff", since, "HEAD"))
    if any(fnmatch(name, pattern) for name in names for pattern in patterns):
        from_scratch(tree, action)


def to_copy(repository: Path, action: WorktreeKeys) -> list[str]:
    """The paths that `copy` names, from the repository's top.

    A pattern may match nothing, but a plain name must be there.
    """
    cwd, found = action.cwd.resolve(), []
    for pattern in action.copy:
        if glob.escape(pattern) == pattern and not os.path.exists(cwd / pattern):
            reason = f"copy: {pattern} is not in its folder (cwd): create it, or take it off"
            raise Failure(Cause.SETUP, reason)
        for match in named_by(pattern, cwd):
            path = Path(os.path.normpath(cwd / match))
            if repository not in path.parents:
                raise Failure(Cause.SETUP, f"copy: {pattern} is not inside its repository")
            if ".git" not in (relative := path.relative_to(repository)).parts:
                found.append(str(relative))
    return sorted(set(found))


def from_scratch(tree: Worktree, action: WorktreeKeys) -> None:
    top, since = tree.path, git(tree.path, "rev-parse", "HEAD")
    SetupFiles.of(top).remove(top)
    keep_trying(SetupFiles(since).keep, top)
    tree.restore()
    copied = _still_to_copy(tree, action)
    # Written first, so that a kill cannot leave a secret that nobody knows of.
    keep_trying(SetupFiles(since, copied).keep, top)
    is_ready = False
    try:
        _install(tree, action, copied)
        is_ready = True
    finally:
        keep_trying(SetupFiles.found(top, since, copied, is_ready=is_ready).keep, top)


def for_one_use(tree: Worktree, action: WorktreeKeys) -> None:
    """Set up a worktree from which nothing will be committed."""
    _install(tree, action, _still_to_copy(tree, action))


def run_again(tree: Worktree, action: WorktreeKeys) -> None:
    """Run `setup` on the files as they are, to take back what another worktree's has claimed."""
    _install(tree, action, [])


def _still_to_copy(tree: Worktree, action: WorktreeKeys) -> list[str]:
    return [each for path in to_copy(tree.repository, action) for each in _missing(tree, path)]


def _install(tree: Worktree, action: WorktreeKeys, copied: list[str]) -> None:
    for path in copied:
        _copy(tree, path)
    if action.setup:
        _run(action.setup, tree.folder_for(action.cwd), action)


def _renew_the_copies(tree: Worktree, action: WorktreeKeys, left: SetupFiles) -> None:
    """Copy what the owner has changed or added to `copy` since, as before a resume."""
    named = to_copy(tree.repository, action)
    new = [each for path in named for each in _missing(tree, path)]
    keep_trying(replace(left, added=sorted({*left.added, *new})).keep, tree.path)
    for path in [*new, *(path for path in named if path in left.added and _is_stale(tree, path))]:
        _copy(tree, path)


def _is_stale(tree: Worktree, path: str) -> bool:
    ours, theirs = tree.path / path, tree.repository / path
    are_files = theirs.is_file() and ours.is_file() and ours.resolve() == tree.path.resolve() / path
    return are_files and theirs.stat().st_mtime_ns > ours.stat().st_mtime_ns


def _missing(tree: Worktree, path: str) -> list[str]:
    """The files at or below a path that the worktree lacks. The branch's own are kept."""
    ours, theirs = tree.path / path, tree.repository / path
    if not ours.parent.resolve().is_relative_to(tree.path.resolve()):
        return []  # Behind a link that leads out of the worktree.
    if not os.path.lexists(ours):
        return [path]
    inside = os.listdir(theirs) if ours.is_dir() and theirs.is_dir() else []
    return [each for name in inside for each in _missing(tree, f"{path}/{name}")]


def _copy(tree: Worktree, path: str) -> None:
    source, target = tree.repository / path, tree.path / path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            keep_trying(shutil.copytree, source, target, symlinks=True, dirs_exist_ok=True)
        else:
            keep_trying(shutil.copy2, source, target)
    except OSError as error:
        why = error.strerror or "some of its files cannot be read"
        raise Failure(Cause.SETUP, f"copy: cannot copy {path}: {why}") from None


def _run(argv: list[str], cwd: Path, action: WorktreeKeys) -> None:
    name = os.path.basename(argv[0])
    say(f"setting up with {name}")
    try:
        child = Child(argv, cwd, marker={"RUNVIGIL_SETUP": os.urandom(8).hex()})
    except LaunchError as error:
        raise Failure(Cause.SETUP, f"setup {error}") from None
    if (status := child.wait(action.setup_timeout, until=told_to_stop.is_set)) is None:
        child.stop(action.stop_signal, action.stop_grace)
        stop_if_told()
        late = f"passed its {worded(action.setup_timeout)} deadline: raise setup_timeout"
        raise Failure(Cause.SETUP, f"setup command {name} {late}")
    if status != 0:
        raise Failure(Cause.SETUP, f"setup command {name} failed: {status_reason(status)}")
