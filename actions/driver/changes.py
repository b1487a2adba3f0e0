"""What a run has changed: committed or not, new, renamed or deleted. Ignored files do not count.

The state before is kept in the run's folder, so that a resumed run answers for both attempts.
"""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from actions.base import atomic, globs, snapshot
from actions.base.errors import GitError
from actions.base.git import changed_paths, commit_named, git, git_path, gitlinks, listed, top_of
from actions.base.snapshot import Folder
from actions.driver.outcome import Failure, Unproved, some_files
from actions.driver.own_folder import OwnFolder
from actions.driver.own_run import OwnRun
from actions.driver.retrying import keep_trying
from actions.driver.setup_files import SetupFiles
from actions.runs.folder import RunFolder
from store import watermarks
from store.cause import Cause

_BEFORE, _CHANGED, _EARLIER = "before.json", "changed.json", "earlier"

MOST_FILES = 200_000
"""Outside a git repository, where every file has to be looked at."""
_BASELINE = "baseline"
_BEYOND_A_SPARSE_CHECKOUT = ["core.sparseCheckout=false"]


@dataclass(frozen=True, slots=True)
class Baseline:
    """The state of a folder before a run, against which its changes are found."""

    cwd: Path
    folder: RunFolder
    place: str
    """Where in the run's folder the baseline is kept."""

    @property
    def store(self) -> Path:
        return self.folder.path / self.place

    @property
    def state_dir(self) -> Path:
        return self.folder.path.parents[1]

    def take(self, earlier: RunFolder | None = None) -> None:
        keep_trying(self._take, earlier.path / self.place if earlier else None)

    def changed(self) -> list[str]:
        """The changed paths, relative to `cwd`.

        They are recorded, so that a resumed run can tell them from what the owner changes later.
        """
        return keep_trying(self._changed)

    def expect_more(self) -> None:
        """Forget what `changed` recorded, since the work goes on."""
        (self.store / _CHANGED).unlink(missing_ok=True)

    def forget(self) -> None:
        shutil.rmtree(self.store, ignore_errors=True)

    def _take(self, earlier: Path | None) -> None:
        self.forget()
        (self.store / "objects").mkdir(parents=True)
        if taken := earlier and _latest_taken(earlier):
            Path(shutil.copytree(taken, self.store / "copying")).rename(self.store / _EARLIER)
        before = self._look()
        for submodule in self._submodules(before):
            submodule._take(None)
        atomic.write(self.store / _BEFORE, json.dumps(before).encode())

    def _changed(self) -> list[str]:
        paths = self._since_it_was_taken()
        if taken := _latest_taken(self.store / _EARLIER):
            earlier = replace(self, place=str(taken.relative_to(self.folder.path)))
            blamed = earlier.store / _CHANGED
            at_its_end = set(json.loads(blamed.read_text())) if blamed.exists() else None
            still = set(earlier._changed())
            paths |= still if at_its_end is None else still & at_its_end
        atomic.write(self.store / _CHANGED, json.dumps(sorted(paths)).encode())
        return sorted(paths)

    def _since_it_was_taken(self) -> set[str]:
        before, after = json.loads((self.store / _BEFORE).read_text()), self._look()
        if "files" in before and "files" in after:
            old, new = before["files"], after["files"]
            return {*snapshot.changed(old, new), *(old.keys() - new.keys())}
        if before.get("top") != after.get("top"):
            return {".git"}
        top, names = Path(before["top"]), []
        env = self._environment(top)
        for view in ("tree", "index", "head"):
            names += changed_paths(top, "diff-tree", "-r", before[view], after[view], env=env)
        if after["commit"] != before["commit"] and after["commit"]:
            since = [f"^{before['commit']}"] if before["commit"] else []
            names += changed_paths(top, "log", "--format=", after["commit"], *since, env=env)
        paths = {top / name for name in names}
        paths |= {sub.cwd / name for sub in self._submodules(before) for name in sub._changed()}
        return {os.path.relpath(path, self.cwd.resolve()) for path in paths}

    def _submodules(self, seen: dict[str, Any]) -> list["Baseline"]:
        return [
            Baseline(Path(seen["top"], path), self.folder, f"{self.place}/submodule-{n}")
            for n, path in enumerate(seen.get("submodules", ()))
        ]

    def _look(self) -> dict[str, Any]:
        if (top := top_of(self.cwd)) is None or _is_ignored(top, self.cwd):
            return {"files": self._files()}
        # Staged in an index and an object store of our own, so that the repository stays as it is.
        index = self.store / "index"
        index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(git_path(top, "index"), index)
        env = self._environment(top)
        commit = commit_named(top, "HEAD")  # A new repository has none.
        staged = git(top, "write-tree", env=env)
        _unhide(top, env)
        left_out = [*self._our_own(top), *SetupFiles.of(top).exclusions(top)]
        git(top, "add", "--all", "--", ".", *left_out, env=env, settings=_BEYOND_A_SPARSE_CHECKOUT)
        return {
            "top": str(top),
            "commit": commit,
            "head": commit or git(top, "mktree", env=env),
            "index": staged,
            "tree": git(top, "write-tree", env=env),
            "submodules": [path for path in gitlinks(top) if (top / path / ".git").exists()],
        }

    def _our_own(self, top: Path) -> list[str]:
        state = self.state_dir.resolve()
        # git refuses to be told to leave out what it ignores anyway.
        if not state.is_relative_to(top) or state == top or _is_ignored(top, state):
            return []
        return [f":(exclude,literal){state.relative_to(top)}"]

    def _environment(self, top: Path) -> dict[str, str]:
        objects = git_path(top, "objects")
        return {
            "GIT_INDEX_FILE": str(self.store / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.store / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False),
        }

    def _files(self) -> snapshot.Snapshot:
        try:  # As with git, what lies behind a link is not part of the folder.
            paths = snapshot.find("**", self.cwd, most=MOST_FILES, links=False, skip=self.state_dir)
        except snapshot.TooManyFiles:
            why = f"its cwd is no git repository and has over {MOST_FILES} files to watch"
            raise Failure(Cause.NO_PROOF, why) from None
        # Each commit moves a watermark. In a repository, their own .gitignore hides them.
        theirs = (path for path in paths if watermarks.FOLDER not in f"{self.cwd}/{path}")
        return snapshot.take(theirs, self.cwd, snapshot.last_change)


def _latest_taken(store: Path) -> Path | None:
    """An attempt that stopped while it took its baseline ran nothing, and is passed over."""
    if not store.is_dir():
        return None
    return store if (store / _BEFORE).is_file() else _latest_taken(store / _EARLIER)


def _is_ignored(top: Path, folder: Path) -> bool:
    with suppress(GitError):
        return folder.resolve() != top and bool(git(top, "check-ignore", str(folder.resolve())))
    return False


def _unhide(top: Path, env: dict[str, str]) -> None:
    """Have git look at the files that it was told to assume unchanged, or to skip."""
    for entry in listed(top, "ls-files", "-v", env=env):
        if (entry[0].islower() or entry[0] == "S") and os.path.lexists(top / entry[2:]):
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                git(top, "update-index", flag, "--", entry[2:], env=env)


def take_baseline(own_run: OwnRun, cwd: Folder) -> Baseline:
    baseline = Baseline(Path(cwd), OwnFolder(own_run.folder), _BASELINE)
    baseline.take(RunFolder(Path(own_run.earlier_path)) if own_run.earlier_path else None)
    return baseline


def check(
    changed: list[str],
    only_paths: list[str] | None = None,
    protect: Sequence[str] = (),
    read_only_as: str | None = None,
) -> None:
    """Raise if the run has changed a path that it may not."""
    if read_only_as:
        reason = f"it changed files with {read_only_as} access"
        raise Unproved(Cause.FORBIDDEN_CHANGE, reason, some_files(changed))
    if protected := globs.guarded(changed, protect):
        raise Unproved(Cause.FORBIDDEN_CHANGE, "it changed protected files", some_files(protected))
    if only_paths is not None and (stray := globs.outside(changed, only_paths)):
        reason = "it changed files outside only_paths"
        raise Unproved(Cause.FORBIDDEN_CHANGE, reason, some_files(stray))
