"""Runs git on a repository that an agent may have written to, so with its hooks off."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, Unpack

from actions.base import variables
from actions.base.errors import GitError

HEADS = "refs/heads/"

_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false"),
    *("core.safecrlf=false", "merge.verifySignatures=false", "submodule.recurse=false"),
    "core.ignoreStat=false",
)
_MAY_RUN_HOOKS = {
    *("add", "checkout", "commit", "fetch", "merge", "read-tree", "reset", "restore", "rm"),
    *("symbolic-ref", "update-index", "update-ref", "write-tree"),
}
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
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
    if args[0] in _MAY_RUN_HOOKS:  # From git 2.54, these run whatever core.hooksPath says.
        hooks = _subsections(cwd, "hook", env=env or {}, timeout=timeout)
        settings = [*settings, *(f"{hook}.enabled=false" for hook in hooks)]
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *options, *args],
            cwd=cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en", **(env or {})},
            input=os.fsencode(stdin),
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


def uncommitted_paths(top: Path, *options: str) -> list[str]:
    """The paths that `git status` names. A folder that it does not enter ends with a slash."""
    return [record[3:] for record in listed(top, "status", "--porcelain", "--no-renames", *options)]


def commit_named(cwd: Path, name: str, **options: Unpack[GitOptions]) -> str | None:
    try:
        return git(cwd, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", **options)
    except GitError:
        return None


def is_within(cwd: Path, commit: str, tip: str) -> bool:
    """Whether a commit is in the history of another."""
    return not git(cwd, "rev-list", "-1", commit, "--not", tip, "--")


def git_path(cwd: Path, name: str) -> Path:
    """Where git keeps one of its own files for this worktree."""
    own = cwd / ".git"
    return own / name if own.is_dir() else cwd / git(cwd, "rev-parse", "--git-path", name)


def gitlinks(top: Path) -> dict[str, str]:
    """The repositories within a repository, submodules or not, each with its staged commit."""
    staged = (entry.partition("\t") for entry in listed(top, "ls-files", "--stage"))
    return {path: facts.split()[1] for facts, _, path in staged if facts.startswith("160000")}


def lacking(repository: Path, objects: Iterable[str]) -> set[str]:
    """Those of the objects that a repository does not have."""
    asked = "".join(f"{name}\n" for name in objects)
    answers = git(repository, "cat-file", "--batch-check", env=_NO_FETCH, stdin=asked)
    return {each.split()[0] for each in answers.splitlines() if each.endswith(" missing")}


def checked_out(repository: Path) -> dict[str, Path]:
    """The branches that are checked out in a repository's worktrees, each with its place."""
    trees = git(repository, "worktree", "list", "--porcelain").split("\n\n")
    facts = [dict(line.partition(" ")[::2] for line in tree.split("\n")) for tree in trees]
    return {
        each["branch"].removeprefix(HEADS): Path(each["worktree"]).resolve()
        for each in facts
        if "branch" in each and "prunable" not in each
    }


def without_filters(cwd: Path, **options: Unpack[GitOptions]) -> list[str]:
    """Git settings that turn off every configured filter, so that a diff runs no program."""
    filters = _subsections(cwd, "filter", **options)
    return [f"{name}.{off}" for name in filters for off in ("clean=", "process=", "required=false")]


def _subsections(cwd: Path, section: str, **options: Unpack[GitOptions]) -> list[str]:
    """The configured filters or hooks, each as the beginning of its keys."""
    keys = listed(cwd, "config", "--list", "--name-only", **options)
    names = {key.rpartition(".")[0] for key in keys}
    found = sorted(name for name in names if name.startswith(f"{section}."))
    if any("=" in name for name in found):
        raise GitError("config", f"a {section} with = in its name cannot be turned off")
    return found


def top_of(folder: Path, **options: Unpack[GitOptions]) -> Path | None:
    """The root of the worktree that holds the folder, if one does."""
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel", **options))
    except GitError:
        return None


def is_linked(worktree: Path) -> bool:
    """Whether a run's worktree is a linked one, as in the folders that 0.2.0 has left.

    One that was moved is repaired, unless this is a copy and the original still exists.
    """
    if not (worktree / ".git").is_file():
        return False
    with suppress(GitError, OSError):
        registered = git_path(worktree, "gitdir")
        if not (registered.parent / os.fsdecode(registered.read_bytes().strip())).exists():
            git(worktree, "worktree", "repair")
    return True


def remove_worktree(worktree: Path) -> None:
    """Delete a run's worktree. A linked one goes through git, which would hold on to its branch."""
    if is_linked(worktree):
        with suppress(GitError):
            git(worktree, "worktree", "remove", "--force", ".")
    shutil.rmtree(worktree, ignore_errors=True)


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
