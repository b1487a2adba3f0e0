"""The database's files, which an owner may move or replace while they are open.

SQLite finds its log and its shared memory by name. Left beside another database, they would be
played into it. So whoever has a database open holds a lock on a file that is named after its
inodes, and the next to open one can tell whose side files these are.
"""

import ctypes
import fcntl
import os
import pwd
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from store.errors import StoreError, WrongUser

DATABASE = "runvigil.db"

_LOG, _SHARED_MEMORY, _OPEN = f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-open"
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX = struct.Struct("=I76xqI164x")
"""Two fields of Linux's `struct statx`: the mask of valid fields, and the birth time."""
_HEADER = struct.Struct(">18xB5xI")
"""Two fields of SQLite's header: the write format (2 for WAL), and the change counter."""


def inode(file: Path) -> int | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return file.stat().st_ino
    return None


def birth_time(file: Path) -> int | None:
    """A file's creation time in nanoseconds, where Linux knows it. No copy preserves it."""
    answer = ctypes.create_string_buffer(_STATX.size)
    with suppress(AttributeError):  # Python has no statx, and nor has every C library.
        ctypes.CDLL(None).statx(_AT_FDCWD, os.fsencode(file), 0, _STATX_BTIME, answer)
    filled, seconds, nanoseconds = _STATX.unpack(answer)
    return seconds * 10**9 + nanoseconds if filled & _STATX_BTIME else None


def identity(folder: str) -> tuple[int | None, int | None]:
    """The database's inode and its birth time. No copy has both."""
    file = Path(folder, DATABASE)
    with suppress(OSError):
        return file.stat().st_ino, birth_time(file)
    return None, None


def is_an_unused_snapshot(folder: Path) -> bool:
    """Whether the database is as `state save` writes it: not in WAL mode, and changed only once.

    Do not call this while the database is open: closing a file drops SQLite's locks on it.
    """
    with suppress(OSError, struct.error), (folder / DATABASE).open("rb") as file:
        return _HEADER.unpack(file.read(_HEADER.size)) == (1, 1)
    return False


def check_the_owner(folder: Path) -> None:
    """Refuse another user's store. Root would leave files in it that its owner cannot read."""
    place = folder / DATABASE if os.path.exists(folder / DATABASE) else folder
    if not os.path.exists(place) or (owner := place.stat().st_uid) == os.geteuid():
        return
    if os.geteuid() == 0 or not os.access(place, os.W_OK):
        name = f"'#{owner}'"
        with suppress(KeyError):
            name = pwd.getpwuid(owner).pw_name
        raise WrongUser(
            f"The state folder belongs to the user {name}. "
            f"Run runvigil as that user (sudo -u {name} …), or choose another state_dir."
        )


def check_the_mount(folder: Path) -> None:
    """Refuse a read-only disk, of which SQLite would only say that it cannot open the file."""
    if os.statvfs(folder).f_flag & os.ST_RDONLY:
        raise StoreError(
            "The state folder's disk is read-only. Check it, and mount it for writing."
        )


@contextmanager
def held_open(folder: Path) -> Iterator[None]:
    """Hold the lock that shows other processes which database and log this one has open."""
    with ExitStack() as stack:
        with suppress(OSError):  # A full disk must not keep anyone from reading.
            lock = folder / f"{_OPEN}.{inode(folder / DATABASE)}.{inode(folder / _LOG)}"
            stack.callback(_remove_unless_held, lock)
            fcntl.flock(stack.enter_context(lock.open("a")), fcntl.LOCK_SH)
        yield


def clear_side_files(folder: Path) -> None:
    """Remove the log and shared memory of a database that is still open, but has been replaced."""
    database, log = (str(inode(folder / name)) for name in (DATABASE, _LOG))
    for lock in folder.glob(f"{_OPEN}.*.*"):
        *_, its_database, its_log = lock.name.split(".")
        if (its_database, its_log) == (database, log):
            continue
        with suppress(OSError), exclusively(folder):
            if _is_held(lock):
                if its_database == database:
                    continue
                (folder / _SHARED_MEMORY).unlink(missing_ok=True)
                if its_log == log:
                    (folder / _LOG).unlink(missing_ok=True)
            lock.unlink()


def clear_a_stale_log(folder: Path) -> None:
    """Remove a killed service's log, if a snapshot has been unpacked over its database."""
    with suppress(OSError):
        if not (folder / _LOG).exists() or any(map(_is_held, folder.glob(f"{_OPEN}.*.*"))):
            return
        with exclusively(folder):
            if is_an_unused_snapshot(folder):
                (folder / _LOG).unlink()
                (folder / _SHARED_MEMORY).unlink()


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    turn = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield
    finally:
        os.close(turn)


def _remove_unless_held(lock: Path) -> None:
    with suppress(OSError):
        if not _is_held(lock):
            lock.unlink()


def _is_held(lock: Path) -> bool:
    with lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
