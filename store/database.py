"""Connections and transactions. A query takes a `Reader`, or a `Writer` if it changes anything."""

import asyncio
import errno
import json
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, partial
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, cast, get_args

import aiosqlite

from store import codec, files, schema, wakeup
from store.errors import StoreBusy, StoreError, StoreReplaced
from store.pinned import PinnedFolder

LOCK_TIMEOUT = 10.0
CACHE_KIB = 256
COLUMN = "column"
"""A key of a field's metadata: its column's name, or None for a last field that has no column."""

THESE = "(SELECT value FROM json_each(?))"
"""SQL to put after IN, for a list that is passed as one value."""
Record = TypeVar("Record")

sqlite3.register_converter("JSON", json.loads)
sqlite3.register_converter("BOOLEAN", lambda stored: stored != b"0")


class Reader:
    """Runs queries, and maps their rows to dataclasses."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def rows(self, sql: str, *values: object) -> list[Any]:
        with explained():
            return list(await self._connection.execute_fetchall(sql, list(map(_storable, values))))

    async def value(self, sql: str, *values: object) -> Any:
        rows = await self.rows(sql, *values)
        return rows[0][0] if rows else None

    async def column(self, sql: str, *values: object) -> list[Any]:
        return [value for (value,) in await self.rows(sql, *values)]

    async def all(self, record: type[Record], source: str, *values: object) -> list[Record]:
        """Select a record's own columns. `source` is the rest of the query, from FROM on."""
        columns = ", ".join(_columns(cast(type, record)))
        rows = await self.rows(f"SELECT {columns} {source}", *values)
        return [record(*_loaded(record, row)) for row in rows]

    async def one(self, record: type[Record], source: str, *values: object) -> Record | None:
        return next(iter(await self.all(record, f"{source} LIMIT 1", *values)), None)


class Writer(Reader):
    """Runs the statements of a write transaction.

    BEGIN and COMMIT, which wait for the lock and the disk, run on aiosqlite's thread. The
    statements in between run in place: the trip to the thread would take longer than they do, with
    the lock held. They block the event loop, so each must be short.
    """

    def __init__(self, connection: aiosqlite.Connection, in_place: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._in_place = in_place
        self._undo: list[Callable[[], None]] = []
        self._sequels: list[Callable[[], None]] = []

    @property
    def changes(self) -> int:
        """A counter of the rows that this connection has changed."""
        return self._in_place.total_changes

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        try:
            await super().rows("BEGIN IMMEDIATE")
            yield
            await super().rows("COMMIT")
        except BaseException as error:
            if isinstance(error, Exception):  # A commit that was cancelled may yet take effect.
                self._run_undo()
            with explained():
                await self._connection.rollback()
            raise
        else:
            for sequel in self._sequels:
                sequel()
        finally:
            self._undo.clear()
            self._sequels.clear()

    def after_commit(self, sequel: Callable[[], None]) -> None:
        """Call `sequel` once the commit is on the disk."""
        self._sequels.append(sequel)

    def on_rollback(self, undo: Callable[[], None]) -> None:
        """Call `undo` if the transaction fails, to reverse what it did outside the database."""
        self._undo.append(undo)

    @asynccontextmanager
    async def rehearsal(self) -> AsyncIterator[None]:
        """A dry run: the block's changes are undone.

        The commit still writes, to show that it can.
        """
        await self.rows("SAVEPOINT rehearsal")
        yield
        await self.rows("ROLLBACK TO rehearsal")
        self._run_undo()
        await self.rows(f"PRAGMA user_version = {await self.value('PRAGMA user_version')}")

    async def rows(self, sql: str, *values: object) -> list[Any]:
        with explained():
            return self._execute(sql, values).fetchall()

    async def change(self, sql: str, *values: object) -> int:
        """Run a statement and return how many rows it changed."""
        with explained():
            return self._execute(sql, values).rowcount

    async def insert(self, table: str, record: object, *, on_conflict: str = "") -> bool:
        columns = _columns(cast(type, type(record)))
        slots = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({slots})"
        if on_conflict:
            sql += f" ON CONFLICT {on_conflict}"
        return bool(await self.change(sql, *(getattr(record, name) for name in columns.values())))

    async def put(self, table: str, key: str, record: object) -> None:
        """Insert a record, or update the row that has its key."""
        updates = ", ".join(
            f"{column} = excluded.{column}" for column in _columns(cast(type, type(record)))
        )
        await self.insert(table, record, on_conflict=f"({key}) DO UPDATE SET {updates}")

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """If the block raises, its changes are undone and the transaction can go on."""
        await self.rows("SAVEPOINT part")
        try:
            yield
        except StoreError:
            raise  # SQLite may have given up the whole transaction.
        except Exception:
            await self.rows("ROLLBACK TO part")
            raise
        await self.rows("RELEASE part")

    def _run_undo(self) -> None:
        while self._undo:
            self._undo.pop()()

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        assert self._in_place.in_transaction
        return self._in_place.execute(sql, list(map(_storable, values)))


class Store:
    """One SQLite file, shared by the service and any number of terminal commands."""

    read: Reader
    around_a_write: Callable[[Writer], AbstractAsyncContextManager[object]]
    """Entered inside each transaction. A new connection has none."""

    def __init__(self, folder: PinnedFolder) -> None:
        self.on_commit: Callable[[], None] = self.wake_the_service
        self._folder = folder
        self._turn = asyncio.Lock()
        self._lock_timeouts = 0
        # In this order, since a first service makes its database before its pipe.
        was_served = (self.folder / wakeup.SERVICE_WAKEUP).exists()
        self.was_lost = was_served and not (self.folder / files.DATABASE).exists()
        """This folder once had a database, and had none when the store was opened."""
        self._connections = AsyncExitStack()
        self._inode: int | None = None

    @property
    def folder(self) -> Path:
        """The state folder, wherever it has been moved to."""
        return Path(self._folder.path)

    @property
    def was_replaced(self) -> bool:
        """Whether the open database is no longer the file in the state folder."""
        return self._inode is None or self._inode != files.inode(self.folder / files.DATABASE)

    def disown(self) -> None:
        """Take the database as replaced, though its file is the same."""
        self._inode = None

    def wake_the_service(self, hint: str = "*") -> None:
        wakeup.wake(str(self.folder / wakeup.SERVICE_WAKEUP), hint)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Writer]:
        """One transaction, on the disk when the block ends. Do not nest it."""
        timeouts = self._lock_timeouts
        async with self._turn:
            if self.was_replaced:
                raise StoreReplaced
            if self._lock_timeouts > timeouts:  # Or the tenth in line would wait ten times as long.
                raise StoreBusy
            try:
                with needing_room():
                    async with self._writer.transaction(), self.around_a_write(self._writer):
                        yield self._writer
            except StoreBusy:
                self._lock_timeouts += 1
                raise
        self.on_commit()

    async def connect(self) -> None:
        """Connect to the database that is in place now.

        A failure leaves the old connections open.
        """
        async with self._turn, AsyncExitStack() as stack:
            if not self.was_replaced:
                return
            folder = self.folder
            files.clear_side_files(folder)
            await asyncio.to_thread(files.clear_a_stale_log, folder)
            with explained():
                in_place = _connect(folder)
                writing = await stack.enter_async_context(_on_a_thread(in_place))
                await schema.migrate(writing, folder)
                await writing.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON"
                )
                # Reads have their own connection: they see only what is committed, and never wait.
                reading = await stack.enter_async_context(_on_a_thread(_connect(folder)))
                for connection in (writing, reading):  # The system caches the file as well.
                    await connection.execute_fetchall(f"PRAGMA cache_size = -{CACHE_KIB}")
            stack.enter_context(files.held_open(folder))
            self.read, self._writer = Reader(reading), Writer(writing, in_place)
            self._inode = files.inode(folder / files.DATABASE)
            self.around_a_write = nullcontext
            self._connections.push_async_exit(stack.pop_all())

    async def close(self) -> None:
        if self._inode and self.was_replaced:
            files.clear_side_files(self.folder)
            with suppress(StoreError):  # The file that was moved away is then whole.
                await self.read.rows("PRAGMA wal_checkpoint")
        await self._connections.aclose()
        self._folder.close()


@asynccontextmanager
async def open_store(folder: Path) -> AsyncIterator[Store]:
    files.check_the_owner(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.check_the_mount(folder)
    store = Store(PinnedFolder(str(folder)))
    try:
        await store.connect()
        yield store
    finally:
        await store.close()


async def copy_to(db: Reader, file: Path) -> None:
    """Write a consistent copy of the database to one file, without blocking writers."""
    await db.rows("VACUUM INTO ?", str(file))


async def damage(db: Reader) -> list[str]:
    return [fault for fault in await db.column("PRAGMA quick_check") if fault != "ok"]


def _connect(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        folder / files.DATABASE,
        timeout=LOCK_TIMEOUT,
        isolation_level=None,
        detect_types=sqlite3.PARSE_DECLTYPES,
        check_same_thread=False,
    )


def _on_a_thread(connection: sqlite3.Connection) -> aiosqlite.Connection:
    return aiosqlite.Connection(lambda: connection, iter_chunk_size=64)


def _loaded(record: Any, row: tuple[Any, ...]) -> list[Any]:
    values = list(row)
    for place, load in _loaders(record):
        values[place] = values[place] if values[place] is None else load(values[place])
    return values


@cache
def _loaders(record: Any) -> list[tuple[int, Callable[[Any], Any]]]:
    """For each field that is an enum or a record: its place, and what reads its column."""
    loaders: list[tuple[int, Callable[[Any], Any]]] = []
    for place, each in enumerate(fields(record)):
        shape = get_args(each.type)[0] if isinstance(each.type, UnionType) else each.type
        if isinstance(shape, type) and issubclass(shape, Enum):
            loaders.append((place, shape))
        elif is_dataclass(shape):
            loaders.append((place, partial(_nested, shape)))
    return loaders


def _nested(shape: Any, stored: Any) -> Any:
    """A column that is declared as JSON has been parsed already."""
    return codec.loads(shape, stored) if isinstance(stored, str) else codec.load(shape, stored)


@cache
def _columns(record: Any) -> dict[str, str]:
    """Map each of a record's columns to its field's name."""
    named = {field.metadata.get(COLUMN, field.name): field.name for field in fields(record)}
    return {column: name for column, name in named.items() if column}


def _storable(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return codec.dumps(value)
    if is_dataclass(value):
        return codec.dumps(value, defaults=False)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # SQLite refuses a lone surrogate.
    return value


async def has_rows(db: Reader, table: str) -> bool:
    """Whether a table has any row. Its name must come from our own source."""
    return bool(await db.value(f"SELECT 1 FROM {table} LIMIT 1"))


@contextmanager
def needing_room() -> Iterator[None]:
    """Turn a full disk into a StoreError, for the state folder's files other than the database."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = "The state folder cannot be written: the disk is full. Free space or inodes."
        raise StoreError(advice) from error


@contextmanager
def explained() -> Iterator[None]:
    """Turn SQLite's errors into StoreErrors that name a remedy."""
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
