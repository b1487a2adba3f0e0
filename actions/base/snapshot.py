"""Finds the files of a glob, takes a snapshot of them, and tells what differs between two.

Every run with a proof loads this, so it imports little, and only from the standard library.
"""

import glob
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

Snapshot = dict[str, list[int]]
"""A stamp for each path. It is stored as JSON, so the stamps' layout must not change."""
Folder = str | os.PathLike[str]


class TooManyFiles(Exception):
    pass


def last_write(path: str | int) -> list[int] | None:
    """A regular file's size, mtime and inode.

    This stamp is for proof, so a chmod leaves it alone.
    """
    facts = os.stat(path)
    return [facts.st_size, facts.st_mtime_ns, facts.st_ino] if stat.S_ISREG(facts.st_mode) else None


def last_change(path: str) -> list[int]:
    """A file's size and ctime.

    This stamp shows a chmod too, and a reset mtime cannot hide a change.
    """
    facts = os.lstat(path)
    return [facts.st_size, facts.st_ctime_ns]


def take(
    paths: Iterable[str], cwd: Folder, stamp: Callable[[str], list[int] | None] = last_write
) -> Snapshot:
    taken = {}
    for path in paths:
        with suppress(OSError):
            if found := stamp(os.path.join(cwd, path)):
                taken[path] = found
    return taken


def of_glob(pattern: str, cwd: Folder) -> Snapshot:
    return take(find(pattern, cwd), cwd)


def changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """The paths that are new, or no longer the same."""
    return [path for path, now in after.items() if now != before.get(path)]


def find(
    pattern: str,
    cwd: Folder = "",
    *,
    most: int | None = None,
    hidden: bool = True,
    links: bool = True,
    skip: Folder | None = None,
) -> list[str]:
    """The files among `matching`, sorted. Raises TooManyFiles beyond `most`."""
    found = []
    for path in matching(pattern, cwd, hidden=hidden, links=links, skip=skip):
        if not os.path.isdir(os.path.join(cwd, path)):
            found.append(path)
        if most is not None and len(found) > most:
            raise TooManyFiles
    return sorted(found)


def matching(
    pattern: str,
    cwd: Folder,
    *,
    hidden: bool = True,
    links: bool = True,
    skip: Folder | None = None,
) -> Iterable[str]:
    """The files and folders that a pattern matches. Wildcards match dotfiles if `hidden` is set.

    `**` follows links if `links` is set, and stays out of the folder `skip`. It is walked here,
    since both `glob` and wcmatch go round and round a cycle of links.
    """
    skipped = skip and os.path.realpath(skip)

    def matches(folders: Iterable[str], part: str) -> Iterator[str]:
        for folder in folders:
            for name in glob.iglob(part, root_dir=os.path.join(cwd, folder), include_hidden=hidden):
                yield os.path.join(folder, name)

    def with_all_below(tops: Iterable[str]) -> Iterator[str]:
        """Yield each folder once. Links come last, so that a folder is found by its real name."""
        queue, seen = deque(sorted(tops)), set()
        while queue:
            folder = queue.popleft()
            if (real := os.path.realpath(os.path.join(cwd, folder))) in seen:
                continue
            seen.add(real)
            yield folder
            with suppress(OSError), os.scandir(real) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if entry.path == skipped or (entry.name.startswith(".") and not hidden):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        queue.appendleft(os.path.join(folder, entry.name))
                    elif links and entry.is_symlink() and _links_to_another_folder(entry.path):
                        queue.append(os.path.join(folder, entry.name))

    *parents, name = re.split("/+(?=[^/])", pattern)  # A last slash stays, and asks for folders.
    paths: Iterable[str] = ["/" if pattern.startswith("/") else ""]
    for part in [*filter(None, parents), *(["**", "*"] if name == "**" else [name])]:
        paths = with_all_below(paths) if part == "**" else matches(paths, part)
    return paths


def _links_to_another_folder(link: str) -> bool:
    """Whether a link points to a folder that is not one of its own ancestors."""
    return os.path.isdir(link) and not link.startswith(os.path.join(os.path.realpath(link), ""))
