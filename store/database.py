"""Connections and transactions. Queries take a `Reader`, or a `Writer` if they change anything."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from store import bell, schema
from store.errors import StoreError, explained

FILE_NAME = "runvigil.db"
LOCK_PATIENCE = 10.0
CACHE_KIB = 256

Record = TypeVar("Record")

sqlite3.register_converter("JSON", json.loads)
sqlite3.register_converter("BOOLEAN", lambda stored: stored != b"0")


class Reader:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def rows(self, sql: str, *values: object) -> list[Any]:
        with explained():
            return list(await self._connection.execute_fetchall(sql, list(map(_storable, values))))

    async def value(self, sql: str, *values: object) -> Any:
        rows = await self.rows(sql, *values)
        return rows[0][0] if rows else None

    async def all(self, record: type[Record], source: str, *values: object) -> list[Record]:
        """Select by the record's own fields, so that a later release's columns do no harm."""
        columns = ", ".join(_field_names(record))
        return [record(*row) for row in await self.rows(f"SELECT {columns} {source}", *values)]

    async def one(self, record: type[Record], source: str, *values: object) -> Record | None:
        return next(iter(await self.all(record, f"{source} LIMIT 1", *values)), None)


class Writer(Reader):
    """What can wait, the lock and the sync, is left to aiosqlite's thread.

    The statements in between run in place. The trip to the thread would take longer than they do,
    and the lock would be held throughout. They hold up the event loop, so each must be short.
    """

    def __init__(self, connection: aiosqlite.Connection, in_place: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._in_place = in_place

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        try:
            await super().rows("BEGIN IMMEDIATE")
            yield
            await super().rows("COMMIT")
        except BaseException:
            with explained():
                await self._connection.rollback()
            raise

    async def rows(self, sql: str, *values: object) -> list[Any]:
        with explained():
            return self._execute(sql, values).fetchall()

    async def change(self, sql: str, *values: object) -> int:
        """Run a statement and return how many rows it changed."""
        with explained():
            return self._execute(sql, values).rowcount

    async def insert(self, table: str, record: object, *, on_conflict: str = "") -> bool:
        names = _field_names(type(record))
        slots = ", ".join("?" * len(names))
        sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({slots})"
        if on_conflict:
            sql += f" ON CONFLICT {on_conflict}"
        return bool(await self.change(sql, *(getattr(record, name) for name in names)))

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

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        assert self._in_place.in_transaction
        return self._in_place.execute(sql, list(map(_storable, values)))


class Store:
    """One SQLite file, shared by the service and any number of terminal commands."""

    def __init__(self, folder: Path, read: Reader, writer: Writer) -> None:
        self.folder = folder
        self.read = read
        self.on_commit: Callable[[], None] = partial(bell.ring, str(folder / bell.SERVICE_BELL))
        self._writer = writer
        self._turn = asyncio.Lock()
        self._file = self._file_in_place()

    @property
    def was_replaced(self) -> bool:
        """We would go on with a file that no other process can see."""
        return self._file != self._file_in_place()

    def _file_in_place(self) -> int | None:
        with suppress(FileNotFoundError):
            return (self.folder / FILE_NAME).stat().st_ino
        return None

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Writer]:
        """One transaction, on the disk when the block ends. Do not nest it."""
        async with self._turn, self._writer.transaction():
            yield self._writer
        self.on_commit()


@asynccontextmanager
async def open_store(folder: Path) -> AsyncIterator[Store]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with AsyncExitStack() as stack:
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
        yield Store(folder, Reader(reading), Writer(writing, in_place))


async def damage(db: Reader) -> list[str]:
    return [fault for (fault,) in await db.rows("PRAGMA quick_check") if fault != "ok"]


def _connect(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        folder / FILE_NAME,
        timeout=LOCK_PATIENCE,
        isolation_level=None,
        detect_types=sqlite3.PARSE_DECLTYPES,
        check_same_thread=False,
    )


def _on_a_thread(connection: sqlite3.Connection) -> aiosqlite.Connection:
    return aiosqlite.Connection(lambda: connection, iter_chunk_size=64)


def _field_names(record: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(record))


def _storable(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # SQLite refuses a lone surrogate.
    return value
