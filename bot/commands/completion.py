"""The names that a shell offers at the Tab key."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import typer

from actions.base.refusal import Refusal
from bot.settings import last_good
from bot.settings.loading import SettingsError
from bot.settings.model import Settings
from store import files, jobs
from store.database import open_store
from store.errors import StoreError

Completer = Callable[[typer.Context], list[str]]


def _completer(names: Callable[[Settings, Sequence[str]], list[str]]) -> Completer:
    """`names` gets the words so far. A fault is not told in the middle of a line."""

    def complete(context: typer.Context) -> list[str]:
        arguments = (p.name for p in context.command.params if p.param_type_name == "argument")
        given = [context.params.get(name or "") or () for name in arguments]
        words = [word for each in given for word in ([each] if isinstance(each, str) else each)]
        config = context.find_root().params.get("config")
        with suppress(SettingsError, StoreError, Refusal, OSError):
            return names(last_good.load(config and Path(config)).settings, words)
        return []

    return complete


def _action(settings: Settings, words: Sequence[str]) -> list[str]:
    return [] if words else list(settings.actions)


def _scheduled_action(settings: Settings, words: Sequence[str]) -> list[str]:
    return [] if words else list(settings.schedules)


def _choice(settings: Settings, words: Sequence[str]) -> list[str]:
    action = settings.catalogue.listing(words[0]).actions.get(words[0]) if words else None
    still_open = list(action.choices.values())[len(words) - 1 :] if action else []
    return still_open[0] if still_open else []


def _line(settings: Settings, words: Sequence[str]) -> list[str]:
    async def stored() -> list[str]:
        async with open_store(settings.state_dir) as store:
            return [job.name for job in await jobs.everything(store.read) if job.is_a_line]

    has_a_store = (settings.state_dir / files.DATABASE).exists()  # A Tab must not make one.
    return asyncio.run(stored()) if has_a_store and not words else []


def _job(settings: Settings, words: Sequence[str]) -> list[str]:
    return _choice(settings, words) if words else [*settings.actions, *_line(settings, words)]


ACTION = _completer(_action)
SCHEDULED_ACTION = _completer(_scheduled_action)
CHOICE = _completer(_choice)
LINE = _completer(_line)
JOB = _completer(_job)
