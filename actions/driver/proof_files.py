"""Pictures the files that a glob of `proof.files` matches. It needs only the standard library."""

import glob
import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Picture = dict[str, list[int]]
"""For each path, the size, time and inode of its file. It is stored as JSON."""


def picture(pattern: str, cwd: Path) -> Picture:
    found = {}
    for path in sorted(_matches(pattern, str(cwd))):
        with suppress(OSError):
            facts = os.stat(os.path.join(cwd, path))
            if stat.S_ISREG(facts.st_mode):
                found[path] = [facts.st_size, facts.st_mtime_ns, facts.st_ino]
    return found


def written(before: Picture, after: Picture) -> dict[str, int]:
    """The files that are new or changed, each with its size."""
    return {path: facts[0] for path, facts in after.items() if facts != before.get(path)}


def _matches(pattern: str, cwd: str) -> list[str]:
    """As `glob` finds them, but its own `**` would go round a circle of links without end."""
    *folders, name = pattern.split("/")
    paths = ["/" if pattern.startswith("/") else ""]
    for part in [*filter(None, folders), *(["**", "*"] if name == "**" else [name])]:
        if part == "**":
            paths = list(_with_all_below(paths, cwd))
        else:
            paths = [
                os.path.join(path, match)
                for path in paths
                for match in glob.glob(part, root_dir=os.path.join(cwd, path), include_hidden=True)
            ]
    return paths


def _with_all_below(tops: list[str], cwd: str) -> Iterator[str]:
    """Each folder once. Links wait until last, so that a folder goes by its own name."""
    queue, seen = deque(sorted(tops)), set()
    while queue:
        path = queue.popleft()
        real = Path(os.path.realpath(os.path.join(cwd, path)))
        if real in seen:
            continue
        seen.add(real)
        yield path
        with suppress(OSError), os.scandir(real) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False):
                    queue.appendleft(os.path.join(path, entry.name))
                elif entry.is_symlink() and _leads_on(entry.path, real):
                    queue.append(os.path.join(path, entry.name))


def _leads_on(link: str, folder: Path) -> bool:
    """To a folder, and not back up to one that holds the link."""
    return os.path.isdir(link) and not folder.is_relative_to(os.path.realpath(link))
