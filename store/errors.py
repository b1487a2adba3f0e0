"""What goes wrong with the store, said with its remedy and without a path."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class StoreError(Exception):
    """The store cannot be used until its owner fixes something."""


class StoreBusy(StoreError):
    """Another process holds the write lock. Trying again may work."""

    def __init__(self) -> None:
        super().__init__("The database is locked by another program. Try again.")


class WrongUser(StoreError):
    """The store is well, and someone else's."""


class StoreReplaced(StoreError):
    """Another file, or none, stands where the open database was. Reopening it helps."""

    def __init__(self) -> None:
        super().__init__("The database was removed or replaced. Start the service again.")


class StateFolderGone(StoreError):
    def __init__(self) -> None:
        super().__init__("The state folder was moved or removed. Point state_dir at it.")


@contextmanager
def needing_room() -> Iterator[None]:
    """For the state folder's other files. The database may have room left when they have none."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = "The state folder cannot be written: the disk is full. Free space or inodes."
        raise StoreError(advice) from error


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise StoreBusy from error
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                advice = "The database cannot be written: the disk is full or failing. Free space."
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                advice = "The database cannot be opened. Check state_dir's owner, mode and space."
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                advice = "The database is damaged. Restore runvigil.db in state_dir, or move it."
            case _:
                raise
        raise StoreError(advice) from error
