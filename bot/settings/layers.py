"""Lays the settings' sources over each other, before anything is validated."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from bot.settings.action_keys import suited

_variables: ContextVar[tuple[Mapping[str, str], ...]] = ContextVar("variables")


@contextmanager
def variables_from(environ: Mapping[str, str], dotenv: Mapping[str, str]) -> Iterator[None]:
    """While this holds, the settings take these, and read no variables themselves."""
    token = _variables.set((environ, dotenv))
    try:
        yield
    finally:
        _variables.reset(token)


def given_variables() -> list[dict[str, str | None]]:
    """The environment's and the `.env`'s, as the library would have read them."""
    return [
        {name.lower(): value for name, value in layer.items() if value}
        for layer in _variables.get((os.environ, {}))
    ]


def respelt(variables: Any, file: object, path: tuple[str, ...] = ()) -> Any:
    """The library lowers variables' names. Give back the file's spelling, or `env`'s capitals."""
    if not isinstance(variables, dict):
        return variables
    written = file if isinstance(file, dict) else {}
    spelling = {key.lower(): key for key in written}
    if path == ("notify",):  # A shell has no variable with a dash in its name.
        spelling = {key.replace("-", "_"): name for key, name in spelling.items()} | spelling
    is_env = path == ("defaults", "env") or path[2:] == ("env",)
    renamed = {}
    for key, value in variables.items():
        name = spelling.get(key, key.upper() if is_env and key.islower() else key)
        renamed[name] = respelt(value, written.get(name), (*path, name))
    return renamed


def with_defaults(defaults: object, own: object) -> object:
    return over(suited(defaults, own), own)


def over(base: object, own: object) -> object:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: over(base.get(key), value) for key, value in own.items()}
    return own
