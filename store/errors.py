"""What goes wrong with the store, said with its remedy and without a path."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class StoreError(Exception):
    """The store cannot be used until its owner fixes something."""


class StoreBusy(StoreError):
    """Another process holds the write lock. Trying again may work."""


class WrongUser(StoreError):
    """The store is well, and someone else's."""


class StoreReplaced(StoreError):
    """Another file, or none, stands where the open database was. Reopening it helps."""

    def __init__(self) -> None:
        super().__init__("The database was removed or replaced. Start the service again.")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise StoreBusy("The database is locked by another program. Try again.") from error
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                advice = "The database cannot be written: the disk is full or failing. Free space."
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                advice = "The database cannot be opened. Check state_dir's owner, mode and space."
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                advice = "The database is damaged. Restore runvigil.db in state_dir, or move it."
            case _:
                raise
        raise StoreError(advice) from error
