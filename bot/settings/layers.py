"""Lays the settings' sources over each other, before anything is validated."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_variables: ContextVar[tuple[Mapping[str, str], ...]] = ContextVar("variables")


@contextmanager
def variables_from(environ: Mapping[str, str], dotenv: Mapping[str, str]) -> Iterator[None]:
    """Within this context the settings take these variables, and read none themselves."""
    token = _variables.set((environ, dotenv))
    try:
        yield
    finally:
        _variables.reset(token)


def given_variables() -> list[dict[str, str | None]]:
    """The variables of the environment and of the `.env`, as the library would have read them."""
    return [
        {name.lower(): value for name, value in layer.items() if value}
        for layer in _variables.get((os.environ, {}))
    ]


def with_the_files_spelling(variables: Any, file: object, path: tuple[str, ...] = ()) -> Any:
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
        renamed[name] = with_the_files_spelling(value, written.get(name), (*path, name))
    return renamed


def over(base: object, own: object) -> object:
    """Merge two values, table by table. `own` wins."""
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: over(base.get(key), value) for key, value in own.items()}
    return own
