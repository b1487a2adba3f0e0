"""What this machine remembers of a store outside its state folder, where no restore reaches.

A watermark is held in the name of a link. So it appears whole, needs no lock and no sync, and an
older one that a backup of the whole home brings back stands beside the newer, which counts.
Nothing here raises: without a watermark we only know less.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = ".local/share/runvigil/watermarks"
"""The watermarks' folder within the home. No XDG variable moves it, since cron sets none."""

SPARE_HOME = f"/var/tmp/runvigil-watermarks-{os.geteuid()}"
"""The fallback for a user whose home is the state folder, and so would be restored with it."""

_REMOVED, _SHARED = "removed", "run-numbers"
_MARKS = "marks.json"


@dataclass(frozen=True, slots=True, order=True)
class Watermark:
    """How far a store has come: its count of commits, and the highest numbers that it gave."""

    commits: int
    runs: int
    entries: int
    notices: int
    lineage: str
    """Shared by a database and all its copies."""

    def __str__(self) -> str:
        return ".".join(map(str, astuple(self)))


def choose_a_home(state_dir: str, homes: list[str]) -> str:
    """The first usable home that keeps the watermarks out of the state folder, if there is one."""
    if not (usable := [home for home in homes if _is_usable(home)]):
        return homes[0]
    for home in usable:
        if not Path(os.path.realpath(Path(home, FOLDER))).is_relative_to(state_dir):
            return home
    with suppress(OSError):
        os.mkdir(SPARE_HOME, 0o700)
    return SPARE_HOME if _is_usable(SPARE_HOME) else usable[0]


def of(home: str, state_dir: str) -> Watermark | None:
    return max(_in(_folder_of(home, state_dir)), default=None)


def of_every_folder(home: str) -> list[Watermark]:
    folder = Path(home, FOLDER)
    return [each for name in _names(folder) for each in _in(folder / name)]


def raise_to(home: str, state_dir: str, reached: Watermark) -> None:
    folder = _folder_of(home, state_dir)
    with suppress(OSError):
        _link(home, folder / str(reached))
        for lower in _in(folder):
            if lower < reached:
                (folder / str(lower)).unlink(missing_ok=True)


def share_run_numbers(home: str, lineage: str, highest: int) -> None:
    """Make a database and its copies share one counter of runs, since both may still start some."""
    folder = Path(home, FOLDER, _SHARED, lineage)
    with suppress(OSError):
        if not _names(folder):
            _link(home, folder / str(highest))


def next_run(home: str, lineage: str, after: int) -> int:
    """Draw the next run number.

    The counter is a link's name, so a rename increments it atomically.
    """
    folder = Path(home, FOLDER, _SHARED, lineage)
    while last := max(filter(str.isdecimal, _names(folder)), key=int, default=None):
        number = max(after, int(last)) + 1
        with suppress(OSError):
            try:
                (folder / last).rename(folder / str(number))
            except FileNotFoundError:
                continue
        return number
    return after + 1


def give_back(home: str, lineage: str, number: int) -> None:
    """Return the number of a run that was never recorded. If a later one was drawn, a gap stays."""
    folder = Path(home, FOLDER, _SHARED, lineage)
    with suppress(OSError):
        (folder / str(number)).rename(folder / str(number - 1))


def keep_marks(home: str, state_dir: str, by_kind: dict[str, dict[str, Any]]) -> None:
    file = _folder_of(home, state_dir) / _MARKS
    with suppress(OSError):
        (draft := file.with_suffix(f".{os.getpid()}")).write_text(json.dumps(by_kind))
        draft.replace(file)


def kept_marks(home: str, state_dir: str) -> dict[str, dict[str, Any]]:
    with suppress(OSError, ValueError):
        return dict(json.loads((_folder_of(home, state_dir) / _MARKS).read_bytes()))
    return {}


def note_removal(home: str, password: str) -> None:
    """Remember that the machine with this password was removed. One that rejoins gets another."""
    with suppress(OSError):
        _link(home, _removal(home, password))


def was_removed(home: str, password: str) -> bool:
    return os.path.lexists(_removal(home, password))


def _is_usable(home: str) -> bool:
    """Whether a home is ours to write to. Under sudo it may be another user's."""
    with suppress(OSError):
        if home == SPARE_HOME and (os.path.islink(home) or os.stat(home).st_mode & 0o022):
            return False  # Anyone may have put a folder or a link in its place.
        is_ours = os.path.isabs(home) and os.stat(home).st_uid == os.geteuid()
        return is_ours and os.access(home, os.W_OK | os.X_OK)
    return False


def _link(home: str, link: Path) -> None:
    """Make a marker as a link. An empty file could vanish as rsync opens it, and fail a backup."""
    if not link.parent.is_dir() and _is_usable(home):
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(home, FOLDER, ".gitignore").write_text("*\n")  # A home may be a repository.
    link.symlink_to(os.devnull)


def _in(folder: Path) -> list[Watermark]:
    found = []
    for name in _names(folder):
        with suppress(ValueError):
            *numbers, lineage = name.split(".")
            commits, runs, entries, notices = map(int, numbers)
            found.append(Watermark(commits, runs, entries, notices, lineage))
    return found


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def _removal(home: str, password: str) -> Path:
    return Path(home, FOLDER, _REMOVED, hashlib.sha256(password.encode()).hexdigest())


@cache
def _folder_of(home: str, state_dir: str) -> Path:
    machine = b""
    with suppress(OSError):  # Several machines may share one home.
        machine = Path("/etc/machine-id").read_bytes()
    return Path(home, FOLDER, hashlib.sha256(machine + os.fsencode(state_dir)).hexdigest()[:16])
