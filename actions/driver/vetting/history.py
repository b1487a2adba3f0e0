"""Looks through every commit of a branch, since a push publishes what a later one has removed."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from actions.base import harmless_values, masking
from actions.base.errors import GitError
from actions.base.fingerprint import Fingerprint
from actions.base.git import git, listed
from actions.catalogue.worktree_keys import WorktreeKeys, copied_values
from actions.driver.vetting.files import Blob, contents

LARGE = 5_000_000

_FILES = ("100644", "100755", "120000")
_READ_AT_ONCE = 20_000_000
_PLAIN_ADDRESS = re.compile(r"([a-z+\d]+://)?[\w.-]+(:\d+)?(/[\w./-]*)?")
_RANDOM_FROM = 8


class History:
    """The commits after `base`, up to `head`."""

    def __init__(self, repository: Path, base: str, head: str) -> None:
        self._repository, self._base, self._commits = repository, base, f"{base}..{head}"
        log = "log", "--format=", "--raw", "--no-abbrev", "--no-renames", "-m", "--root"
        options = "--no-show-signature", "--no-relative", "--ignore-submodules=none"
        records = listed(repository, *log, *options, self._commits, "--")
        changes = [(facts.split(), path) for facts, path in [*pairwise(records)][::2]]
        self.paths = sorted({path for _, path in changes})
        written = {new: (path, mode) for (_, mode, _, new, _), path in changes if mode in _FILES}
        sizes = zip(written, self._sizes([*written]), strict=True)
        self._blobs = [Blob(*written[name], name, size) for name, size in sizes]

    def large_files(self) -> list[str]:
        """The files that have become large. One that was so already is the owner's choice."""
        large = sorted({blob.path for blob in self._blobs if blob.size > LARGE})
        return [path for path in large if self._size_at_the_base(path) <= LARGE]

    def with_a_secret(self, known: Sequence[Fingerprint], keys: WorktreeKeys) -> list[str]:
        """The files that hold a known secret, or are a copy of a file of secrets.

        An env file also has plain settings. They are masked, but code may well repeat one.
        """
        if not known:
            return []
        copied = [*copied_values(keys.cwd, keys.copy)]
        secret = {value for _, name, value in copied if masking.secret_values({name: value})}
        settings = {value for *_, value in copied} - secret
        whole_files = {self._name_of(file) for file in {file for file, *_ in copied}}

        def holds_one(text: str, is_a_copy: bool = False) -> bool:
            found = masking.known_in(text, known, also_quoted=len(text) <= LARGE)  # That is slow.
            found = {value for value in found if is_a_copy or _is_secret(value, value in settings)}
            return not all(map(self._is_in_the_base, found))

        places = set()
        for batch in _in_batches(self._blobs):
            for blob, content in zip(batch, contents(self._repository, batch), strict=True):
                if holds_one(os.fsdecode(content), blob.name in whole_files):
                    places.add(blob.path)
        messages = git(self._repository, "rev-list", "--format=%B", self._commits, "--")
        return [*sorted(places), *["a commit's message"] * holds_one(messages)]

    def _sizes(self, names: Sequence[str]) -> list[int]:
        asked = "".join(f"{name}\n" for name in names)
        said = git(self._repository, "cat-file", "--batch-check=%(objectsize)", stdin=asked)
        return [*map(int, said.split())]

    def _size_at_the_base(self, path: str) -> int:
        with suppress(GitError):
            return int(git(self._repository, "cat-file", "-s", f"{self._base}:{path}"))
        return 0

    def _name_of(self, file: Path) -> str:
        return git(self._repository, "hash-object", "--no-filters", "--", os.fspath(file))

    def _is_in_the_base(self, value: str) -> bool:
        with suppress(GitError):  # On stdin, where no list of processes shows it.
            git(self._repository, "grep", "-qF", "-f", "-", self._base, "--", stdin=value)
            return True
        return False


def unpublished(repository: Path, base: str) -> int:
    """How many of the base's commits no remote has, as far as the repository has fetched."""
    if not git(repository, "remote"):
        return 0
    return int(git(repository, "rev-list", "--count", base, "--not", "--remotes", "--"))


def _is_secret(value: str, is_a_setting: bool) -> bool:
    """Whether a masked value could be worth hiding, unlike `production` or `localhost:3000`."""
    if harmless_values.is_irregular(value, _RANDOM_FROM) or masking.mask(value) != value:
        return not harmless_values.is_a_placeholder(value)
    is_an_address = ":" in value and _PLAIN_ADDRESS.fullmatch(value)
    is_a_count = value.isdigit() and len(value) < _RANDOM_FROM
    is_plain = masking.could_be_a_word(value) or harmless_values.is_a_placeholder(value)
    return not (is_a_setting or is_an_address or is_a_count or is_plain)


def _in_batches(blobs: Sequence[Blob]) -> Iterator[list[Blob]]:
    batch: list[Blob] = []
    size = 0
    for blob in blobs:
        if batch and size + blob.size > _READ_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(blob)
        size += blob.size
    yield batch
