"""The settings, who can read and write them, the database and the disk."""

import os
import shlex
import shutil
import stat
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from actions.base import owner_files, owner_paths
from bot.app import open_app
from bot.settings.copies import Copies
from bot.settings.model import Settings
from bot.setup.checks.context import CheckContext
from bot.setup.diagnosis import Diagnosis, Level
from bot.texts.message import counted
from store import database as db
from store.errors import StoreError
from store.files import DATABASE, check_the_owner

TOO_LITTLE_SPACE = 100 * 10**6
LITTLE_SPACE = 10**9
_NO_COPY = Diagnosis(
    "warning",
    "No copy of the settings can be kept, so a typo would stop the service at its next start",
    "Give this user a home that it can write to, and keep the settings in plain files.",
)


async def settings(context: CheckContext) -> AsyncIterator[Diagnosis]:
    loaded = context.settings
    if loaded.file:
        actions = counted(len(loaded.actions), "action")
        yield Diagnosis("ok", f"{loaded.file}: {actions}, time zone {loaded.zone}")
        if not Copies(loaded.file).paths:
            yield _NO_COPY
    else:
        yield Diagnosis("warning", f"There is no {context.file}", "Run: runvigil init")
    loaded.check_can_serve()


async def modes(context: CheckContext) -> AsyncIterator[Diagnosis]:
    tight = Diagnosis("ok", "Nobody else can read the token or change the settings")
    for diagnosis in list(_loose_modes(context.settings, context.file)) or [tight]:
        yield diagnosis


async def database(context: CheckContext) -> AsyncIterator[Diagnosis]:
    state_dir = context.settings.state_dir
    check_the_owner(state_dir)
    nearest = _nearest_existing(state_dir)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        text = f"{nearest} is not a folder that you can write in"
        yield Diagnosis("error", text, "Fix its owner or mode, or choose another state_dir.")
        return
    file = state_dir / DATABASE
    if not file.exists():
        yield Diagnosis("ok", f"None yet: the first use will make {file}")
        return
    try:
        app = await context.resources.enter_async_context(open_app(context.settings))
        damage = await db.damage(app.store.read)
    except StoreError as error:
        yield Diagnosis("error", f"{file} cannot be used", str(error))
        return
    if damage:
        text = f"{file} is damaged: {' '.join(damage[0].split()):.100}"
        yield Diagnosis("error", text, "Stop the service, then restore that file or move it away.")
    else:
        context.app = app
        yield Diagnosis("ok", f"{file} passes SQLite's quick check")


async def disk(context: CheckContext) -> AsyncIterator[Diagnosis]:
    free = shutil.disk_usage(_nearest_existing(context.settings.state_dir)).free
    level: Level = (
        "error" if free < TOO_LITTLE_SPACE else "warning" if free < LITTLE_SPACE else "ok"
    )
    size = f"{free / 10**9:.1f} GB" if free >= 10**9 else f"{free // 10**6} MB"
    remedy = None if level == "ok" else "Free some space, or lower keep and transcript_limit."
    yield Diagnosis(level, f"{size} free for the state folder", remedy)


async def first_to_hang(settings: Settings) -> Path | None:
    def touch(path: Path) -> None:
        with suppress(OSError), path.open("rb") as file:
            file.read(1)

    actions = settings.actions.values()
    named = (path for each in actions for path in (each.cwd, each.env_file, each.task_file))
    for path in dict.fromkeys(filter(None, named)):
        try:
            await owner_paths.with_timeout(touch, path)
        except owner_paths.NoAnswer:
            return path
    return None


def _loose_modes(settings: Settings, file: Path) -> Iterator[Diagnosis]:
    # Whoever can change these can run anything as the owner. A group is often the owner's alone.
    for path in (file, file.parent):
        if (mode := _mode(path)) & (stat.S_IWGRP | stat.S_IWOTH) and not mode & stat.S_ISVTX:
            level: Level = "error" if mode & stat.S_IWOTH else "warning"
            who = "Any user" if level == "error" else "Its group"
            text = f"{who} can change {path}, and so run anything"
            yield Diagnosis(level, text, chmod("go-w", path))
    holding_the_token = [file.with_name(".env"), *([file] if _holds_the_token(file) else [])]
    for path in filter(_is_open_to_others, holding_the_token):
        yield _secrets_exposed("error", path)
    env_files = {action.env_file for action in settings.actions.values() if action.env_file}
    for path in filter(_is_open_to_others, sorted(env_files.difference(holding_the_token))):
        yield _secrets_exposed("warning", path)
    if settings.state_dir.is_dir() and _is_open_to_others(settings.state_dir):
        text = f"{settings.state_dir} holds transcripts, and is open to others"
        yield Diagnosis("warning", text, chmod("700", settings.state_dir))


def _holds_the_token(file: Path) -> bool:
    content = tomllib.loads(owner_files.read_text(file)) if file.is_file() else {}
    has_a_url = any("url" in channel for channel in content.get("notify", {}).values())
    tables = (table for table in content.values() if isinstance(table, dict))
    return has_a_url or any(isinstance(table.get("token"), str) for table in tables)


def _is_open_to_others(path: Path) -> bool:
    return bool(_mode(path) & (stat.S_IRWXG | stat.S_IRWXO))


def _mode(path: Path) -> int:
    return path.stat().st_mode if os.path.exists(path) else 0


def _nearest_existing(path: Path) -> Path:
    return next(filter(os.path.exists, (path, *path.parents)))


def _secrets_exposed(level: Level, file: Path) -> Diagnosis:
    return Diagnosis(level, f"{file} is for secrets, and open to others", chmod("600", file))


def chmod(mode: str, path: Path) -> str:
    return f"Run: chmod {mode} {shlex.quote(str(path))}"
