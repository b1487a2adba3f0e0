"""Runs git on a repository that an agent may have written to, so with its hooks off."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, Unpack

from actions.base import variables
from actions.base.errors import GitError

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false")
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class GitOptions(TypedDict, total=False):
    """The keyword arguments that the queries below pass on to `git`."""

    env: Mapping[str, str]
    settings: Sequence[str]
    timeout: float


def git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    settings: Sequence[str] = (),
    timeout: float = 600,
    stdin: str = "",
) -> str:
    """Run git, and return its output without the last newline.

    Bytes that are not UTF-8 survive as surrogate escapes.
    """
    inherited = variables.without_ours()
    for name in _OF_ANOTHER_REPOSITORY:
        inherited.pop(name, None)
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *options, *args],
            cwd=cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en", **(env or {})},
            input=stdin.encode(errors="replace"),
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(args[0], str(error)) from None
    if done.returncode:
        raise GitError(args[0], (done.stderr or done.stdout).decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")


def listed(cwd: Path, command: str, *args: str, **options: Unpack[GitOptions]) -> list[str]:
    """Run a git command with `-z` and split its output, so that a path may hold any character."""
    return [record for record in git(cwd, command, "-z", *args, **options).split("\0") if record]


def changed_paths(cwd: Path, *command: str, **options: Unpack[GitOptions]) -> list[str]:
    """The paths that a diff or a log names. A renamed file appears under both of its names."""
    return listed(cwd, *command, "--name-only", "--no-renames", **options)


def commit_named(cwd: Path, name: str, **options: Unpack[GitOptions]) -> str | None:
    try:
        return git(cwd, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", **options)
    except GitError:
        return None


def git_path(cwd: Path, name: str) -> Path:
    """Where git keeps one of its own files for this worktree."""
    return cwd / git(cwd, "rev-parse", "--git-path", name)


def gitlinks(top: Path) -> list[str]:
    """The repositories within a repository, submodules or not."""
    staged = listed(top, "ls-files", "--stage")
    return [entry.partition("\t")[2] for entry in staged if entry.startswith("160000")]


def without_filters(cwd: Path, **options: Unpack[GitOptions]) -> list[str]:
    """Git settings that turn off every configured filter, so that a diff runs no program."""
    keys = listed(cwd, "config", "--list", "--name-only", **options)
    filters = sorted({key.rpartition(".")[0] for key in keys if key.startswith("filter.")})
    if any("=" in name for name in filters):
        raise GitError("config", "a filter with = in its name cannot be turned off")
    return [f"{name}.{off}" for name in filters for off in ("clean=", "process=", "required=false")]


def top_of(folder: Path, **options: Unpack[GitOptions]) -> Path | None:
    """The root of the worktree that holds the folder, if one does."""
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel", **options))
    except GitError:
        return None


def follow_a_move(worktree: Path) -> None:
    """Repair a worktree that was moved, unless this is a copy and the original still exists."""
    with suppress(GitError, OSError):
        registered = git_path(worktree, "gitdir").read_bytes()
        if not os.path.exists(registered.strip()):
            git(worktree, "worktree", "repair")


def detach(worktree: Path) -> None:
    """Detach a worktree's HEAD to free its branch.

    No file is touched, so a kill cannot block it.
    """
    follow_a_move(worktree)
    with suppress(GitError, OSError):
        registered = git_path(worktree, "gitdir").read_bytes().strip()
        if os.path.samefile(registered, worktree / ".git"):
            git(worktree, "update-ref", "--no-deref", "HEAD", "HEAD")


def branch_of(folder: Path) -> str | None:
    """The branch that is checked out in a folder.

    It is read from git's files, since running git would double the time to start a run.
    """
    try:
        git = next(p / ".git" for p in (folder, *folder.parents) if (p / ".git").exists())
        if git.is_file():  # A worktree or a submodule.
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text(errors="replace").strip()
    except (StopIteration, OSError, ValueError):
        return None
    if not head.startswith("ref:"):
        return f"detached at {head[:8]}"
    branch = head.removeprefix("ref: refs/heads/")
    return None if branch == ".invalid" else branch  # A reftable repository keeps it elsewhere.
