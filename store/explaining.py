"""Turns the errors of SQLite and of the disk into the store's own."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from store.errors import StoreBusy, StoreError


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
