"""Finds and reads the settings, and says what is wrong with them in the owner's terms."""

import difflib
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import platformdirs
import pydantic_settings
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from actions import owner_files
from actions.masking import mask
from actions.values import paths_from
from bot.settings import Settings

_WANTED = {
    "list_type": 'write a list, as in ["a", "b"]',
    "too_short": "it is empty: give at least one value",
    "string_type": "write text in quotes",
    "path_type": "write a path in quotes",
    "int_parsing": "write a whole number",
    "int_type": "write a whole number",
    "bool_parsing": "write true or false",
    "bool_type": "write true or false",
    "dict_type": "write a table of keys and values",
    "model_type": "write a table of keys and values",
    "zoneinfo_str": 'write a time zone such as "Europe/Berlin"',
    "byte_size": 'write a size such as "32 MB"',
    "byte_size_unit": 'write a size such as "32 MB"',
}
_MAY_BE_SECRET = {"token", "heartbeat_url", "command", "env"}


class SettingsError(Exception):
    """`problem` names no folder and no secret, so that it can go to the chat."""

    def __init__(self, file: Path, problem: str) -> None:
        self.problem = problem
        super().__init__(f"{file}: {problem}")


def locate(given: Path | None) -> Path:
    """Never the current folder: a cloned repository must not be able to register actions."""
    named = given or os.environ.get("RUNVIGIL_CONFIG")
    file = named or platformdirs.user_config_path("runvigil") / "runvigil.toml"
    return Path(os.path.abspath(os.path.expanduser(file)))


def load(given: Path | None) -> Settings:
    file = locate(given)
    has_file = bool(given or os.environ.get("RUNVIGIL_CONFIG")) or file.exists()
    dotenv = file.with_name(".env")
    try:
        if has_file and not file.exists():
            raise SettingsError(file, "no such file: check the path, or run runvigil init")
        content = tomllib.loads(owner_files.read_text(file)) if has_file else {}
        if dotenv.is_file():
            owner_files.read_variables(dotenv)  # The library would pass over a line it cannot read.
        if private := [key for key in content if key.startswith("_")]:
            raise SettingsError(file, f"{private[0]}: unknown key: remove it")
        with paths_from(file.parent if has_file else Path.cwd()):
            settings = Settings(_env_file=dotenv, **content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(file, f"not valid TOML: {error}: mend that line") from None
    except owner_files.UnreadableFile as error:
        raise SettingsError(file, str(error)) from None
    except pydantic_settings.SettingsError as error:
        raise SettingsError(file, f"{error}: write that RUNVIGIL_ variable as JSON") from None
    except ValidationError as error:
        raise SettingsError(file, _explain(error.errors()[0])) from None
    settings._file = file if has_file else None
    return settings


def _explain(error: ErrorDetails) -> str:
    *parents, last = error["loc"] or ("",)
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        known = _keys_at(parents)
        nearest = difflib.get_close_matches(str(last), known, n=1)
        advice = f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(known)}"
        return f"{key}: unknown key: {advice}"
    if error["type"] == "value_error":
        return ": ".join(filter(None, [key, str(error["ctx"]["error"])]))
    value = error["input"]
    can_be_shown = isinstance(value, str | int | float) and _MAY_BE_SECRET.isdisjoint(error["loc"])
    named = f"{key} = {mask(repr(value)):.60}" if can_be_shown else key
    return f"{named}: {_WANTED.get(error['type'], error['msg'].replace('Input', 'it'))}"


def _keys_at(path: Sequence[str | int]) -> list[str]:
    shape: Any = Settings
    for part in path:
        is_named = get_origin(shape) is dict
        shape = get_args(shape)[1] if is_named else shape.model_fields[part].annotation
        if type(None) in get_args(shape):
            shape = get_args(shape)[0]
    return list(shape.model_fields)
