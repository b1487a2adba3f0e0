"""The files of a commit, read from git's objects."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wcmatch import glob

from actions.base.errors import GitError
from actions.base.git import git, listed

_LONGEST = 2 << 20
_LINK = "120000"


class Blob(NamedTuple):
    path: str
    mode: str
    name: str
    size: int


def blobs(repository: Path, commit: str) -> dict[str, Blob]:
    """All that a commit holds, by path. A submodule, or what a partial clone lacks, is empty."""
    found = {}
    for record in listed(repository, "ls-tree", "-r", "--long", "--full-tree", commit):
        facts, _, path = record.partition("\t")
        mode, _, name, size = facts.split()
        found[path] = Blob(path, mode, name, int(size) if size.isdigit() else 0)
    return found


def contents(repository: Path, wanted: Sequence[Blob]) -> Iterator[bytes]:
    """Read many files with one call of git."""
    names = "".join(f"{blob.name}\n" for blob in wanted if blob.size)
    said = os.fsencode(git(repository, "cat-file", "--batch", stdin=names)) if names else b""
    end = -1
    for blob in wanted:
        if blob.size:
            end = said.index(b"\n", end + 1) + 1 + blob.size
        yield said[end - blob.size : end]


class Files:
    """A commit's files, by their paths from the repository's top."""

    def __init__(self, repository: Path, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self._texts: dict[str, str] = {}
        self.entries = blobs(repository, commit)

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

    def mentioning(self, word: str) -> list[str]:
        with suppress(GitError):  # git grep fails if it finds nothing.
            found = listed(self._repository, "grep", "-lIwF", "-e", word, self._commit, "--")
            return [record.removeprefix(f"{self._commit}:") for record in found]
        return []

    def is_a_link(self, path: str) -> bool:
        return path in self and self.entries[path].mode == _LINK

    def is_too_long(self, path: str) -> bool:
        return path in self and self.entries[path].size > _LONGEST

    def text(self, path: str) -> str:
        """A file's content, as `os.fsdecode` gives it. Empty if it is missing or too long."""
        self.load([path])
        return self._texts.get(path, "")

    def load(self, paths: Iterable[str]) -> None:
        """Read many files at once, which is quicker than one by one."""
        new = (self.entries[path] for path in paths if path in self and path not in self._texts)
        wanted = [blob for blob in new if blob.size <= _LONGEST]
        for blob, content in zip(wanted, contents(self._repository, wanted), strict=True):
            self._texts[blob.path] = os.fsdecode(content)
