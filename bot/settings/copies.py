"""Where the text of the last good settings is kept. `last_good` decides what is good.

A copy holds secrets, so it is neither in the state folder nor beside the settings, which may be
in a repository or read-only. Its place follows from the user and the settings file's path, and
from no XDG variable, since cron has none.
"""

import errno
import hashlib
import json
import os
import pwd
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from actions.base import atomic, owner_files
from bot.settings.loading import Sources
from store.files import exclusively

_IN_A_HOME = ".local/state/runvigil-settings"
_WITHOUT_A_HOME = "/var/tmp/runvigil-settings-{}"
_LATEST, _SERVED = ".json", ".served"
_POINTER = "settings-copy.path"


class Copies:
    """This user's copies of one settings file. There is one, unless processes differ in HOME."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._name = hashlib.sha256(os.fsencode(file)).hexdigest()[:32]
        places = [Path(os.path.expanduser("~"), _IN_A_HOME), *_folders_of(os.geteuid())]
        self._places = [place for place in dict.fromkeys(places) if place.is_absolute()]

    @property
    def paths(self) -> list[Path]:
        """The copies that exist. One that we cannot replace may be stale, and does not count."""
        paths = (place / (self._name + _LATEST) for place in self._places)
        return [path for path in paths if os.path.exists(path) and _is_ours(path.parent)]

    def latest(self) -> Sources | None:
        return next((self._read(path) for path in self.paths), None)

    def served(self) -> Sources | None:
        """The last settings that a service could use in full, token and channels too."""
        return next((self._read(path.with_suffix(_SERVED)) for path in self.paths), None)

    def lie_in(self, state_dir: Path) -> bool:
        return any(_is_under(state_dir, path) for path in self.paths)

    def keep(self, sources: Sources, state_dir: Path, is_current: Callable[[], bool]) -> bool:
        """Write the copy. False if the files have changed: another process may have a newer one."""
        is_nothing = sources.toml is None and not sources.dotenv
        is_wanted = not (sources.is_piped or is_nothing)  # What is piped is kept off the disk.
        for path in self.paths:
            if not is_wanted or _is_under(state_dir, path):
                _remove(path.with_suffix(_SERVED), path)
        if not is_wanted:
            return True
        for path in self.paths or self._new_path(state_dir):
            with suppress(OSError), exclusively(path.parent):
                if not is_current():
                    return False
                _write(path, entry := _entry(sources))
                _update_the_aliases(path, entry)
        return True

    def note_served(self, sources: Sources) -> None:
        for path in self.paths:
            _write(path.with_suffix(_SERVED), _entry(sources))

    def name_in(self, state_dir: Path) -> None:
        """A service says where its copy is, for the processes that have another HOME."""
        for path in self.paths[:1]:
            with suppress(OSError):
                if _named_in(state_dir) != [path.parent]:
                    atomic.write(state_dir / _POINTER, os.fsencode(path.parent))

    def keep_for_others(
        self, sources: Sources, state_dir: Path, replaces: Callable[[Sources], bool]
    ) -> None:
        """Update the service's copy and, as root, the owners'. Each file keeps its owner."""
        users = {os.geteuid()}
        if os.geteuid() == 0:
            owned = filter(os.path.exists, (self._file, state_dir))
            users |= {path.stat().st_uid for path in owned} | {int(os.environ.get("SUDO_UID") or 0)}
        own = self.paths
        for user in users:
            for folder in {self._places[0], *_folders_of(user), *_named_in(state_dir)}:
                if (path := folder / (self._name + _LATEST)) not in own:
                    with suppress(OSError), _in_place(path, user) as copy:
                        self._overwrite(copy, user, sources, replaces)

    def _overwrite(
        self, copy: BinaryIO, user: int, sources: Sources, replaces: Callable[[Sources], bool]
    ) -> None:
        old = self._sources_in(_parsed(copy.read()))
        if old and old != sources and replaces(old):
            copy.seek(0)
            copy.truncate()
            if all(_may_read(user, each) for each in (self._file, sources.dotenv_file)):
                copy.write(json.dumps(_entry(sources)).encode())

    def _new_path(self, state_dir: Path) -> list[Path]:
        home, *_, elsewhere = self._places
        is_borrowed = "SUDO_UID" in os.environ and os.geteuid() == 0
        for place in [home] if is_borrowed else [home, elsewhere]:
            if _is_under(state_dir, place):
                continue
            try:
                if place == elsewhere or place.parents[2].stat().st_uid == os.geteuid():
                    place.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _is_ours(place):
                    atomic.write(place / ".gitignore", b"*\n")  # A home may be a repository.
                    return [place / (self._name + _LATEST)]
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    break  # That passes, and a copy elsewhere would stay for good.
        return []

    def _read(self, path: Path) -> Sources | None:
        with suppress(OSError):
            return self._sources_in(_parsed(path.read_bytes()))
        return None

    def _sources_in(self, entry: dict[str, Any]) -> Sources | None:
        match entry:
            case {"toml": str() | None as toml, "dotenv": str(dotenv)}:
                return Sources(self._file, toml, dotenv)
        return None


def _folders_of(user: int) -> Iterator[Path]:
    with suppress(KeyError):
        yield Path(pwd.getpwuid(user).pw_dir, _IN_A_HOME)
    yield Path(_WITHOUT_A_HOME.format(user))


def _named_in(state_dir: Path) -> list[Path]:
    with suppress(owner_files.UnreadableFile):
        if os.path.isfile(pointer := state_dir / _POINTER):
            return [Path(owner_files.read_text(pointer))]
    return []


def _is_under(folder: Path, path: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_ours(folder: Path) -> bool:
    """Whether only we can write in the folder. Whoever can write a copy can register actions."""
    with suppress(OSError):
        facts = folder.lstat()
        is_private = stat.S_ISDIR(facts.st_mode) and not facts.st_mode & 0o022
        return is_private and facts.st_uid == os.geteuid() and os.access(folder, os.W_OK)
    return False


def _entry(sources: Sources) -> dict[str, Any]:
    return {
        "file": str(sources.file),
        "toml": sources.toml,
        "toml_from": os.path.realpath(sources.file),
        "dotenv": sources.dotenv,
        "dotenv_from": os.path.realpath(sources.dotenv_file),
    }


def _parsed(content: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(entry := json.loads(content), dict):
            return entry
    return {}


def _write(path: Path, entry: dict[str, Any]) -> None:
    content = json.dumps(entry).encode()
    with suppress(OSError):
        atomic.write(path, content)
        return
    try:
        with _in_place(path, os.geteuid()) as copy:  # A full disk may still allow this.
            copy.write(content)
            copy.truncate()
    except OSError:  # Better none than an older one, which may list whom the owner has removed.
        _remove(path)


def _remove(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def _update_the_aliases(own: Path, entry: dict[str, Any]) -> None:
    """Update the copies of the same settings file under another path, as through a link."""
    for path in own.parent.glob(f"*{_LATEST}"):
        with suppress(OSError):
            other = _parsed(path.read_bytes())
            if path != own and other.get("toml_from") == entry["toml_from"]:
                shares_the_dotenv = other.get("dotenv_from") == entry["dotenv_from"]
                shared = ["toml", "dotenv"] if shares_the_dotenv else ["toml"]
                _write(path, other | {key: entry[key] for key in shared})


@contextmanager
def _in_place(path: Path, user: int) -> Iterator[BinaryIO]:
    """Open a copy only if it is that user's file, wherever the user's links may lead."""
    with open(os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "r+b") as file:
        facts = os.fstat(file.fileno())
        if facts.st_uid != user or not stat.S_ISREG(facts.st_mode):
            raise PermissionError
        yield file


def _may_read(user: int, file: Path) -> bool:
    if user == os.geteuid() or not os.path.exists(file):
        return True
    facts, groups = file.stat(), []
    with suppress(KeyError):
        account = pwd.getpwuid(user)
        groups = os.getgrouplist(account.pw_name, account.pw_gid)
    by_its_group = facts.st_gid in groups and facts.st_mode & stat.S_IRGRP
    return facts.st_uid == user or bool(by_its_group or facts.st_mode & stat.S_IROTH)
