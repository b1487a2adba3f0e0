"""What `copy` and `setup` have left in a worktree. It is no part of the work, and is not committed.

The record lies among git's own files for that worktree, so the two go together.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from actions.base import atomic
from actions.base.git import changed_paths, git, git_path, listed
from actions.driver import unseen_files
from store import codec

_RECORD = "runvigil-leftovers.json"


@dataclass(frozen=True, slots=True)
class SetupFiles:
    since: str = ""
    """The commit at which the worktree was set up."""
    added: list[str] = field(default_factory=list)
    """Files and whole folders that git does not track, from the worktree's top."""
    altered: dict[str, str] = field(default_factory=dict)
    """Tracked files, each with a digest of what set-up made of it."""
    is_ready: bool = False
    overlooked: dict[str, str] = field(default_factory=dict)
    """What set-up changed where git does not look, such as in submodules, each with its digest."""

    @classmethod
    def of(cls, top: Path) -> "SetupFiles":
        with suppress(FileNotFoundError, ValueError):
            return codec.loads(cls, git_path(top, _RECORD).read_bytes())
        return cls()

    @classmethod
    def found(cls, top: Path, since: str, copied: list[str], *, is_ready: bool) -> "SetupFiles":
        """Record all that differs from the commit. A copied file does not claim its folder."""
        added = [path.rstrip("/") for path in listed(top, "ls-files", "--others", "--directory")]
        added = [each for path in added for each in _around(top, path, copied)]
        differing = changed_paths(top, "diff", "--ignore-submodules=dirty", "HEAD")
        altered = {path: _digest(top / path) for path in differing}
        overlooked = {path: _digest(top / path) for path in unseen_files.overlooked(top)}
        return cls(since, sorted({*added, *copied}), altered, is_ready, overlooked)

    @property
    def is_half_made(self) -> bool:
        return bool(self.since) and not self.is_ready

    def keep(self, top: Path) -> None:
        atomic.write(git_path(top, _RECORD), codec.dumps(self).encode())

    def exclusions(self, top: Path) -> list[str]:
        """Pathspecs that leave these files out. `git add` refuses one for an ignored file."""
        if not (paths := self._untouched(top)):
            return []
        visible = "ls-files", "--cached", "--others", "--exclude-standard", "--"
        seen = listed(top, *visible, *literally(paths))
        hit = {str(each) for file in seen for each in (Path(file), *Path(file).parents)}
        return [f":(exclude,literal){path}" for path in paths if path in hit]

    def unstage(self, top: Path) -> None:
        """Take these files out of the index, and out of any commits that an agent has made."""
        if not (paths := literally(self._untouched(top))):
            return
        since = f"{self.since}..HEAD"
        if added := literally(self.added):
            commits = git(top, "rev-list", "--first-parent", since, "--", *added).split()
            if commits:
                git(top, "reset", "--quiet", "--soft", f"{commits[-1]}^")
        git(top, "reset", "--quiet", "HEAD", "--", *paths)

    def others_among(self, top: Path, paths: Iterable[str]) -> list[str]:
        """The paths that are not set-up's own, as it left them."""
        own = {
            *self.added,
            *(p for p, was in self.overlooked.items() if _digest(top / p) == was),
        }
        return [p for p in paths if own.isdisjoint(map(str, (Path(p), *Path(p).parents)))]

    def written_since(self, top: Path) -> list[str]:
        """The files in set-up's folders that somebody has written since it ended."""
        if not self.added:
            return []
        ended = git_path(top, _RECORD).stat().st_mtime_ns
        inside = unseen_files.below(top, (path for path in self.added if (top / path).is_dir()))
        return [path for path in inside if (top / path).lstat().st_ctime_ns > ended]

    def remove(self, top: Path) -> None:
        for path in self.added:
            remove(top / path)

    def _untouched(self, top: Path) -> list[str]:
        """These files, less tracked ones that have changed again and so are part of the work."""
        return [*self.added, *(p for p, was in self.altered.items() if _digest(top / p) == was)]


def literally(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _around(top: Path, path: str, copied: list[str]) -> list[str]:
    if not any(each.startswith(f"{path}/") for each in copied):
        return [path]
    inside = (f"{path}/{name}" for name in os.listdir(top / path))
    return [each for entry in inside for each in _around(top, entry, copied)]


def _digest(file: Path) -> str:
    with suppress(OSError), file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
    return ""
