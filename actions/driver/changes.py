"""What a run has changed: committed or not, new, renamed or deleted. Ignored files do not count.

The state before is kept in the run's folder, so that a resumed run answers for both attempts.
"""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.driver.assignment import Failure
from actions.git import GitError, git, top_of

MOST_FILES = 200_000
"""Outside a git repository, where every file has to be looked at."""


@dataclass(frozen=True, slots=True)
class Baseline:
    cwd: Path
    store: Path
    state_dir: Path

    def take(self, earlier: Path | None) -> None:
        if earlier and earlier.is_dir():
            shutil.copytree(earlier, self.store)
            return
        (self.store / "objects").mkdir(parents=True)
        (self.store / "before.json").write_text(json.dumps(self._look()))

    def changed(self) -> list[str]:
        """Relative to `cwd`."""
        before, after = json.loads((self.store / "before.json").read_text()), self._look()
        if "files" in before and "files" in after:
            old, new = before["files"], after["files"]
            return sorted(path for path in old | new if old.get(path) != new.get(path))
        if before.get("top") != after.get("top"):
            return [".git"]
        top, paths = Path(before["top"]), set()
        for view in ("tree", "index", "head"):
            paths |= self._names(top, "diff-tree", "-r", before[view], after[view])
        if after["commit"] != before["commit"] and after["commit"]:
            since = [f"^{before['commit']}"] if before["commit"] else []
            paths |= self._names(top, "log", "--format=", after["commit"], *since)
        return sorted(os.path.relpath(top / path, self.cwd.resolve()) for path in paths)

    def _look(self) -> dict[str, Any]:
        if (top := top_of(self.cwd)) is None:
            return {"files": self._files()}
        # Staged in an index and an object store of our own, so that the repository stays as it is.
        index = self.store / "index"
        index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(top / git(top, "rev-parse", "--git-path", "index"), index)
        env = self._environment(top)
        commit = None
        with suppress(GitError):  # A new repository has none.
            commit = git(top, "rev-parse", "--verify", "HEAD")
        staged = git(top, "write-tree", env=env)
        git(top, "add", "--all", "--", ".", *self._our_own(top), env=env)
        tree = git(top, "write-tree", env=env)
        head = commit or git(top, "mktree", env=env)
        return {"top": str(top), "commit": commit, "head": head, "index": staged, "tree": tree}

    def _our_own(self, top: Path) -> list[str]:
        state = self.state_dir.resolve()
        if not state.is_relative_to(top) or state == top:
            return []
        with suppress(GitError):
            git(top, "check-ignore", str(state))
            return []  # git refuses to be told to leave out what it ignores anyway.
        return [f":(exclude,literal){state.relative_to(top)}"]

    def _names(self, top: Path, *args: str) -> set[str]:
        listed = git(top, *args, "--name-only", "--no-renames", "-z", env=self._environment(top))
        return set(filter(None, listed.split("\0")))

    def _environment(self, top: Path) -> dict[str, str]:
        objects = top / git(top, "rev-parse", "--git-path", "objects")
        return {
            "GIT_INDEX_FILE": str(self.store / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.store / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False),
        }

    def _files(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        state = self.state_dir.resolve()
        for folder, folders, names in os.walk(self.cwd):
            folders[:] = [name for name in folders if Path(folder, name).resolve() != state]
            for path in (os.path.join(folder, name) for name in names):
                with suppress(OSError):
                    facts = os.lstat(path)
                    found[os.path.relpath(path, self.cwd)] = [facts.st_size, facts.st_ctime_ns]
            if len(found) > MOST_FILES:
                why = f"its cwd is no git repository and has over {MOST_FILES} files to watch"
                raise Failure("no proof", why, status=None)
        return found
