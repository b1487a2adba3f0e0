"""Finds and reads the settings, and says what is wrong with them in the owner's terms."""

import difflib
import io
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

import platformdirs
import pydantic_settings
from dotenv import dotenv_values
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from actions import features
from actions.base import owner_files
from actions.base.masking import mask
from actions.base.values import paths_from
from bot.settings.layers import variables_from
from bot.settings.model import TOP_KEYS, Settings, model_with
from bot.settings.tables import TOKEN_VARIABLE

NO_SUCH_FILE = "no such file: check the path, or run runvigil init"

_ADVICE = {
    "missing": "it is missing: add it",
    "list_type": 'write a list, as in ["a", "b"]',
    "too_short": "it is empty: give at least one value",
    "string_too_short": "it is empty: write some text",
    "string_type": "write text in quotes",
    "path_type": "write a path in quotes",
    "int_parsing": "write a whole number",
    "int_from_float": "write a whole number",
    "int_type": "write a whole number",
    "bool_parsing": "write true or false",
    "bool_type": "write true or false",
    "dict_type": "write a table of keys and values",
    "model_type": "write a table of keys and values",
    "zoneinfo_str": 'write a time zone such as "Europe/Berlin"',
    "string_pattern_mismatch": "write up to 32 characters with no brackets or bars",
    "byte_size": 'write a size such as "32 MB"',
    "byte_size_unit": 'write a size such as "32 MB"',
}
_MAY_BE_SECRET = {"token", "heartbeat_url", "notify", "command", "env"}
_PASTED = set("\xa0“”‘’")
_PREFIX = "RUNVIGIL_"
_PLACES = {
    (): "above the first [table]",
    ("telegram",): "under [telegram]",
    ("defaults",): "under [defaults] or [actions.NAME]",
}
_SCHEDULE = "schedule", 'use schedule, as in schedule = "*/15 * * * *"'
_STEPS = (
    "steps",
    'put the actions in order in a pipeline, as in steps = ["dump", "upload"],'
    " or give them one lock if they only must not run together",
)
_FOREIGN_KEYS = {
    "every cron crontab interval oncalendar schedules": _SCHEDULE,
    "after before depends dependson needs requires": _STEPS,
    "retry retrypolicy maxretries attempts restart": ("retries", "use retries, as in retries = 2"),
    "persistent": ("catch_up", "use catch_up = true"),
    "successexitstatus": ("ok_exit_codes", "use ok_exit_codes, as in ok_exit_codes = [0, 24]"),
    "killsignal signalonstop": ("stop_signal", 'use stop_signal, as in stop_signal = "INT"'),
    "finally cleanup execstoppost": ("always", 'use always, as in always = ["start-db"]'),
    "dir workdir workingdir workingdirectory": ("cwd", 'use cwd, as in cwd = "~/site"'),
    "environment": ("env", 'use env, as in env = { NAME = "value" }'),
}
"""By other tools' spellings, in lower case, without `_` or `-`: our key, and how to write it."""


class SettingsError(Exception):
    """`problem` names no folder and no secret, so that it can go to the chat."""

    def __init__(self, file: Path, problem: str) -> None:
        self.file, self.problem = file, mask(problem)
        super().__init__(f"{file}: {self.problem}")


@dataclass(frozen=True, slots=True)
class Sources:
    """The text of the settings file, or None if there is no file, and that of its `.env`."""

    file: Path
    toml: str | None = field(repr=False)
    dotenv: str = field(repr=False)
    is_piped: bool = False
    """One of the two came through a pipe, as from a password manager."""

    @property
    def dotenv_file(self) -> Path:
        return dotenv_beside(self.file)


def locate(given: Path | None) -> Path:
    """The settings file. Never in the current folder, where a cloned repository could put one."""
    named = given or os.environ.get("RUNVIGIL_CONFIG")
    return Path(os.path.abspath(os.path.expanduser(named or usual_place())))


def usual_place() -> Path:
    return platformdirs.user_config_path("runvigil") / "runvigil.toml"


def dotenv_beside(file: Path) -> Path:
    return file.with_name(".env") if file.name else file


def load(given: Path | None) -> Settings:
    """Load the files as they are. A command goes through `last_good`, which also keeps a copy."""
    return build(read(given))


def read(given: Path | None) -> Sources:
    dotenv = dotenv_beside(file := locate(given))
    is_named = bool(given or os.environ.get("RUNVIGIL_CONFIG"))
    if not (has_file := os.path.lexists(file)) and is_named:
        raise SettingsError(file, NO_SUCH_FILE)
    try:
        return Sources(
            file,
            owner_files.read_text(file) if has_file else None,
            owner_files.read_text(dotenv) if os.path.isfile(dotenv) or _is_a_pipe(dotenv) else "",
            is_piped=(has_file and not os.path.isfile(file)) or _is_a_pipe(dotenv),
        )
    except owner_files.UnreadableFile as error:
        raise SettingsError(file, str(error)) from None


def build(sources: Sources, environ: Mapping[str, str] = os.environ) -> Settings:
    file = sources.file
    content = {} if sources.toml is None else _content(file, sources.toml)
    _check_the_dotenv(file, sources.dotenv)
    return validated(file, content, expanded(sources.dotenv), environ, sources.toml is not None)


def validated(
    file: Path,
    content: dict[str, Any],
    dotenv: Mapping[str, str],
    environ: Mapping[str, str],
    has_file: bool = True,
) -> Settings:
    try:
        with paths_from(file.parent if has_file else Path.cwd()), variables_from(environ, dotenv):
            settings = _with_the_features_it_needs(content, [*environ, *dotenv])
    except pydantic_settings.SettingsError as error:
        raise SettingsError(file, f"{error}: write that RUNVIGIL_ variable as JSON") from None
    except ValidationError as error:
        raise SettingsError(file, _explain(error.errors()[0], [*environ, *dotenv])) from None
    settings._file = file if has_file else None
    return settings


def _with_the_features_it_needs(content: dict[str, Any], variables: Iterable[str]) -> Settings:
    """Load only the features whose keys are in sight, and all of them if that is not enough.

    So a rarer way to name a feature's key works too, and every error comes from the whole model.
    """
    ours = (name for name in map(str.upper, variables) if name.startswith(_PREFIX))
    keys = {name.removeprefix(_PREFIX).partition("__")[0].lower() for name in ours}
    actions = content.get("actions")
    tables = [content.get("defaults"), *(actions.values() if isinstance(actions, dict) else ())]
    action_keys = {key for table in tables if isinstance(table, dict) for key in table}
    in_sight = features.called_for(keys | content.keys(), action_keys)
    with suppress(ValidationError, pydantic_settings.SettingsError):
        return model_with(frozenset(in_sight))(**content)
    return model_with()(**content)


def expanded(dotenv: str) -> dict[str, str]:
    """The variables in the text of a `.env`, with each `${NAME}` filled in."""
    found = dotenv_values(stream=io.StringIO(dotenv, newline=None))
    return {name: value for name, value in found.items() if value is not None}


def _is_a_pipe(path: Path) -> bool:
    return os.path.exists(path) and path.is_fifo()


def _content(file: Path, text: str) -> dict[str, Any]:
    try:
        content = tomllib.loads(text + "\n")  # So that a fault on the last line has a number too.
    except (ValueError, RecursionError) as error:
        pasted = ", and retype any no-break space or curly quote" if set(text) & _PASTED else ""
        is_twice = str(error).startswith("Cannot declare")
        remedy = "remove or rename one of the two tables" if is_twice else "fix that line"
        raise SettingsError(file, f"not valid TOML: {error}: {remedy}{pasted}") from None
    for key in content:  # Checked here, since the library takes some names as its own options.
        if key not in TOP_KEYS:
            raise SettingsError(file, f"{_dotted([key])}: {_unknown([], key)}")
    return content


def _check_the_dotenv(file: Path, text: str) -> None:
    """The library would pass over a line that it cannot read."""
    try:
        names = owner_files.variables_in(text, ".env")
    except owner_files.UnreadableFile as error:
        raise SettingsError(file, str(error)) from None
    known = [_PREFIX + key.upper() for key in TOP_KEYS]
    for name in map(str.upper, names):
        if name.startswith(_PREFIX) and name.partition("__")[0] not in known:
            nearest = difflib.get_close_matches(name, [*known, TOKEN_VARIABLE], n=1, cutoff=0.8)
            advice = f"did you mean {nearest[0]}?" if nearest else "remove it"
            raise SettingsError(file, f".env: {name[:60]}: unknown variable: {advice}")


def _explain(error: ErrorDetails, variables: Iterable[str]) -> str:
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    variable = _PREFIX + "__".join(path).upper()
    source = f" (from {variable})" if variable in map(str.upper, variables) else ""
    key, value = _dotted(path), error["input"]
    if error["type"] == "extra_forbidden":
        return f"{key}{source}: {_unknown(path[:-1], path[-1])}"
    if error["type"] == "value_error":
        return ": ".join(filter(None, [key + source, str(error["ctx"]["error"])]))
    is_misplaced = error["type"] in ("dict_type", "model_type")  # It could be anything.
    if (
        isinstance(value, str | int | float)
        and _MAY_BE_SECRET.isdisjoint(path)
        and not is_misplaced
    ):
        key += f" = {mask(repr(value)):.60}"
    return f"{key}{source}: {_ADVICE.get(error['type'], error['msg'].replace('Input', 'it'))}"


def _unknown(table: Sequence[str], key: str) -> str:
    known = _keys_at(table)
    if advice := _foreign_advice(key, known):
        return f"unknown key: {advice}"
    homes = [home for path, home in _PLACES.items() if key in _keys_at(path)]
    if nearest := difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.8 if homes else 0.6):
        return f"unknown key: did you mean {nearest[0]}?"
    if homes:
        return f"unknown key here: it belongs {homes[0]}"
    return f"unknown key: use one of {', '.join(known)}"


def _dotted(path: Sequence[str]) -> str:
    return ".".join(
        part if part.isprintable() else repr(part) for part in (mask(p)[:60] for p in path)
    )


def _keys_at(path: Sequence[str | int]) -> list[str]:
    shape: Any = model_with()
    for part in path:
        is_named = get_origin(shape) is dict
        shape = get_args(shape)[1] if is_named else shape.model_fields[part].annotation
        if type(None) in get_args(shape):
            shape = get_args(shape)[0]
    return list(shape.model_fields)


def _foreign_advice(key: str, known: Collection[str]) -> str | None:
    """Advice on another tool's key, if this table has ours. Spelling would not lead there."""
    plain = key.lower().replace("_", "").replace("-", "")
    found = (ours for theirs, ours in _FOREIGN_KEYS.items() if plain in theirs.split())
    return next((text for our_key, text in found if our_key in known), None)
