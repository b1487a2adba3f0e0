"""Lays the settings' sources over each other, before anything is validated."""

from typing import Any

from actions.catalogue.action import CONDUCTING, keys_not_for, kind_of


def respelt(variables: Any, file: object, path: tuple[str, ...] = ()) -> Any:
    """The library lowers variables' names. Give back the file's spelling, or `env`'s capitals."""
    if not isinstance(variables, dict):
        return variables
    written = file if isinstance(file, dict) else {}
    spelling = {key.lower(): key for key in written}
    is_env = path == ("defaults", "env") or path[2:] == ("env",)
    renamed = {}
    for key, value in variables.items():
        name = spelling.get(key, key.upper() if is_env and key.islower() else key)
        renamed[name] = respelt(value, written.get(name), (*path, name))
    return renamed


def with_defaults(defaults: object, own: object) -> object:
    return _over(_suited(defaults, own), own)


def _suited(defaults: object, own: object) -> object:
    """Leave out the defaults that are meant for another kind of action."""
    if not isinstance(defaults, dict) or not isinstance(own, dict):
        return defaults
    kind = kind_of(own) or kind_of(defaults) or "command"
    foreign = keys_not_for(kind)
    if kind in CONDUCTING:
        foreign |= {"timeout", "quiet_after", "proof"}  # These are for single runs.
    return {key: value for key, value in defaults.items() if key not in foreign}


def _over(base: object, own: object) -> object:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _over(base.get(key), value) for key, value in own.items()}
    return own
