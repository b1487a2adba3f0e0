"""Applies the numbered SQL migrations that a database lacks."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

import aiosqlite

from store import files
from store.errors import StoreError

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


async def migrate(connection: aiosqlite.Connection, folder: Path) -> None:
    if await _version(connection) == len(MIGRATIONS) and await _uses_wal(connection):
        return
    # SQLite does not wait for a lock while it switches to WAL, so first users queue up here.
    with ExitStack() as turn:
        await asyncio.to_thread(turn.enter_context, files.exclusively(folder))
        version = await _version(connection)
        if version and not await _uses_wal(connection) and files.is_an_unused_snapshot(folder):
            # Switching to WAL erases the sign of a snapshot, so keep it for the recovery to find.
            await connection.execute_fetchall(
                "INSERT OR REPLACE INTO marks VALUES ('store', 'is a snapshot', 'true')"
            )
        await connection.execute_fetchall("PRAGMA journal_mode = WAL")
        for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
            script = migration.read_text(encoding="utf-8")
            await connection.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT"
            )


async def _uses_wal(connection: aiosqlite.Connection) -> bool:
    [[mode]] = await connection.execute_fetchall("PRAGMA journal_mode")
    return bool(mode == "wal")


async def _version(connection: aiosqlite.Connection) -> int:
    [[version]] = await connection.execute_fetchall("PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The database was written by a newer runvigil (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade runvigil, or choose another state_dir."
        )
    return int(version)
