"""The files of a commit, read from git's objects."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wcmatch import glob

from actions.base.git import git, listed

_LONGEST = 2 << 20
_LINK = "120000"


class Entry(NamedTuple):
    mode: str
    id: str
    size: int


class Files:
    """A commit's files, by their paths from the repository's top."""

    def __init__(self, repository: Path, commit: str) -> None:
        self._repository = repository
        self._texts: dict[str, str] = {}
        self.entries: dict[str, Entry] = {}
        for record in listed(repository, "ls-tree", "-r", "--long", "--full-tree", commit):
            facts, _, path = record.partition("\t")
            mode, _, name, size = facts.split()
            self.entries[path] = Entry(mode, name, int(size) if size.isdigit() else 0)

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    @cached_property
    def folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.entries}
        above = {str(folder) for path in parents for folder in PurePosixPath(path).parents}
        return (parents | above | {""}) - {"."}

    def under(self, folder: str) -> list[str]:
        return [path for path in self.entries if not folder or path.startswith(f"{folder}/")]

    def matching(self, pattern: str) -> list[str]:
        return glob.globfilter([*self.entries], pattern, flags=glob.GLOBSTAR | glob.EXTGLOB)

    def is_a_link(self, path: str) -> bool:
        return path in self and self.entries[path].mode == _LINK

    def is_too_long(self, path: str) -> bool:
        return path in self and self.entries[path].size > _LONGEST

    def text(self, path: str) -> str:
        """A file's content, as `os.fsdecode` gives it. Empty if it is missing or too long."""
        self.load([path])
        return self._texts.get(self.entries[path].id, "") if path in self else ""

    def load(self, paths: Iterable[str]) -> None:
        """Read many files with one call of git."""
        entries = (self.entries[path] for path in paths if path in self)
        wanted = {
            e.id: e.size for e in entries if 0 < e.size <= _LONGEST and e.id not in self._texts
        }
        if not wanted:
            return
        said = os.fsencode(git(self._repository, "cat-file", "--batch", stdin="\n".join(wanted)))
        end = -1
        for name, size in wanted.items():
            start = said.index(b"\n", end + 1) + 1
            end = start + size
            self._texts[name] = os.fsdecode(said[start:end])
