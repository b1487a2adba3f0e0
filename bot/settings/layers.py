"""Lays the settings' sources over each other, before anything is validated."""

from typing import Any

from bot.settings.action_keys import suited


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
    return _over(suited(defaults, own), own)


def _over(base: object, own: object) -> object:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _over(base.get(key), value) for key, value in own.items()}
    return own
