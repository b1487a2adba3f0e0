"""The settings, who can read and write them, the database and the disk."""

import os
import shutil
import stat
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from actions.base import owner_files, owner_paths
from actions.catalogue.checks import Diagnosis, Level
from bot.app import open_app
from bot.settings.copies import Copies
from bot.settings.model import Settings
from bot.setup.checks.context import CheckContext
from bot.texts import doctor as texts
from store import database as db
from store.errors import StoreError
from store.files import DATABASE, check_the_owner

TOO_LITTLE_SPACE = 100 * 10**6
LITTLE_SPACE = 10**9


async def settings(context: CheckContext) -> AsyncIterator[Diagnosis]:
    loaded = context.settings
    if loaded.file:
        yield texts.settings_load(loaded.file, len(loaded.actions), str(loaded.zone))
        if not Copies(loaded.file).paths:
            yield texts.NO_COPY
    else:
        yield texts.no_settings(context.file)
    loaded.check_can_serve()


async def modes(context: CheckContext) -> AsyncIterator[Diagnosis]:
    for diagnosis in list(_loose_modes(context.settings, context.file)) or [texts.MODES_ARE_TIGHT]:
        yield diagnosis


async def database(context: CheckContext) -> AsyncIterator[Diagnosis]:
    state_dir = context.settings.state_dir
    check_the_owner(state_dir)
    nearest = _nearest_existing(state_dir)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield texts.state_dir_unusable(nearest)
        return
    file = state_dir / DATABASE
    if not file.exists():
        yield texts.no_database_yet(file)
        return
    try:
        app = await context.resources.enter_async_context(open_app(context.settings))
        damage = await db.damage(app.store.read)
    except StoreError as error:
        yield texts.database_unusable(file, str(error))
        return
    context.app = None if damage else app
    yield texts.database_damaged(file, damage[0]) if damage else texts.database_sound(file)


async def disk(context: CheckContext) -> AsyncIterator[Diagnosis]:
    free = shutil.disk_usage(_nearest_existing(context.settings.state_dir)).free
    level: Level = (
        "error" if free < TOO_LITTLE_SPACE else "warning" if free < LITTLE_SPACE else "ok"
    )
    yield texts.free_space(level, free)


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
            yield texts.others_can_write("error" if mode & stat.S_IWOTH else "warning", path)
    holding_the_token = [file.with_name(".env"), *([file] if _holds_the_token(file) else [])]
    for path in filter(_is_open_to_others, holding_the_token):
        yield texts.secrets_exposed("error", path)
    env_files = {action.env_file for action in settings.actions.values() if action.env_file}
    for path in filter(_is_open_to_others, sorted(env_files.difference(holding_the_token))):
        yield texts.secrets_exposed("warning", path)
    if settings.state_dir.is_dir() and _is_open_to_others(settings.state_dir):
        yield texts.state_exposed(settings.state_dir)


def _holds_the_token(file: Path) -> bool:
    content = tomllib.loads(owner_files.read_text(file)) if file.is_file() else {}
    has_a_url = any("url" in channel for channel in content.get("notify", {}).values())
    return has_a_url or any("token" in content.get(name, {}) for name in ("telegram", "openclaw"))


def _is_open_to_others(path: Path) -> bool:
    return bool(_mode(path) & (stat.S_IRWXG | stat.S_IRWXO))


def _mode(path: Path) -> int:
    return path.stat().st_mode if os.path.exists(path) else 0


def _nearest_existing(path: Path) -> Path:
    return next(filter(os.path.exists, (path, *path.parents)))
