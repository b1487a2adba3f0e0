"""Finds a backlog's task files and reads them. A name that could not be a choice is refused."""

import glob
import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from actions.base import snapshot
from actions.base.owner_files import UnreadableFile, read_prompt

ALL = "all"
MOST_TASKS = 200

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    """The file's stem. If that is refused, the file's whole name, which is only ever shown."""
    file: str
    text: str = ""
    fault: str | None = None


def find(pattern: Path) -> list[Task]:
    """The tasks of a glob, unread, in the order of their names. Raises UnreadableFile."""
    # The folders that exist are taken as they are, since their names may hold a [ or a *.
    folder = next(path for path in (pattern, *pattern.parents) if os.path.isdir(path))
    rest = "*.md" if folder == pattern else str(pattern.relative_to(folder))
    first, *deeper = rest.split("/")
    if glob.escape(first) == first and (deeper or not os.path.lexists(folder / first)):
        what = "folder" if deeper else "file or folder"
        raise UnreadableFile(f"there is no {what} {first}: create it, or fix the path in tasks")
    try:
        os.scandir(folder).close()  # A glob would take one that cannot be read for empty.
        files = [folder / f for f in snapshot.find(rest, folder, most=MOST_TASKS, hidden=False)]
    except OSError as error:
        raise UnreadableFile(f"cannot read {folder.name}: {error.strerror}") from None
    except snapshot.TooManyFiles:
        raise UnreadableFile(f"over the limit of {MOST_TASKS} tasks: move some away") from None
    stems = Counter(file.stem for file in files)
    return [_named(file, stems[file.stem]) for file in sorted(files, key=_in_order)]


def read(task: Task) -> Task:
    try:
        return task if task.fault else replace(task, text=read_prompt(Path(task.file)))
    except UnreadableFile as error:
        return replace(task, fault=str(error))


def _named(file: Path, namesakes: int) -> Task:
    if file.stem.lower() == ALL:
        remedy = f"rename it, since {ALL} means every task"
    elif not _NAME.fullmatch(file.stem):
        remedy = "name it with up to 64 letters, digits, - or _, and no - first"
    elif namesakes > 1:
        remedy = "another task has the same name, so rename one"
    else:
        return Task(file.stem, str(file))
    shown = "".join(char if char.isprintable() else "?" for char in file.name)[:80]
    return Task(shown, "", fault=f"{shown} is refused: {remedy}")


def _in_order(file: Path) -> list[int | str]:
    """A sort key by which 2 comes before 10."""
    pieces = re.split(r"([0-9]+)", file.stem.lower())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
