"""Loads what can still be read of settings that were never good: above all, the state folder.

That is enough to run a typed command, and to look at runs. It never holds an action, and nothing
that could end a job or make a failure pass: any key in `[defaults]` may be that of an action
whose header was lost.
"""

import codecs
import difflib
import io
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from actions.base import clock, owner_files, variables
from bot.settings import last_good, loading
from bot.settings.last_good import Loaded, SettingsFault
from bot.settings.layers import over
from bot.settings.loading import SettingsError
from bot.settings.model import Settings
from store.files import DATABASE

_KEPT = ("state_dir", "timezone", "max_running", "transcript_limit", "keep", "telegram", "notify")
_KEPT_OF_DEFAULTS = ("env", "env_file")
_SHOW_AN_ACTION = {"command", "steps", "prompt", "schedule"}
_VARIABLE_LEFT_OUT = re.compile("RUNVIGIL_(ACTIONS|DEFAULTS(?!__ENV))")
_MOST_PIECES = 200
_HEADER = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_LIKE_A_PATH = re.compile(r"""^[ \t]*([\w-]{6,12})[ \t]*[=:][ \t"'“‘]*([^"'”’#\r\n]+)""", re.M)


def load(given: Path | None) -> Loaded:
    """Settings for a verb that only reads. Raises SettingsError if no store is found."""
    try:
        return last_good.load(given)
    except SettingsError as error:
        loaded = readable_part(error)
        if os.path.lexists(error.file) and os.path.exists(loaded.settings.state_dir / DATABASE):
            return loaded
        raise


def load_for_exec(given: Path | None) -> Loaded:
    """Settings for `exec`, however broken the file. They omit `[defaults]` of doubtful origin."""
    try:
        loaded = last_good.load(given)
    except SettingsError as error:
        loaded = readable_part(error)
    folder = loaded.settings.state_dir
    if problem := last_good.lost_header(loaded.settings):
        loaded = readable_part(SettingsError(loading.locate(given), problem))
        loaded.settings.state_dir = folder
    if not os.path.isdir(folder) and (problem := last_good.state_dir_problem(folder)):
        loaded.settings.state_dir = Settings.model_construct().state_dir
        return replace(loaded, fault=SettingsFault(problem, clock.now().at, has_last_good=False))
    return loaded


def readable_part(error: SettingsError) -> Loaded:
    """Settings made of each variable and each key that loads, with no deadline for runs."""
    file = error.file
    content: Any = {"defaults": {"timeout": "never"}}
    found: dict[str, str] = {}

    def loads(content: Any, found: dict[str, str]) -> bool:
        with suppress(SettingsError):
            return bool(loading.validated(file, content, {}, found))
        return False

    for name, value in [*_variables_of(file).items()][:_MOST_PIECES]:
        found = more if loads(content, more := found | {name: value}) else found
    for piece in [*_pieces_of(file)][:_MOST_PIECES]:
        content = fuller if loads(fuller := over(content, piece), found) else content
    settings = loading.validated(file, content, {}, found)
    return Loaded(settings, replace(last_good.fault_of(error), has_last_good=False))


def state_dir_named_in(file: Path) -> str | None:
    text = _text_of(file)
    return named if isinstance(named := _content_of(text).get("state_dir"), str) else None


def _pieces_of(file: Path) -> Iterator[dict[str, Any]]:
    content = _content_of(text := _text_of(file))
    for key, value in _LIKE_A_PATH.findall(text):  # The fault may be in this very line.
        is_meant = difflib.get_close_matches(key.lower(), ["state_dir"], cutoff=0.8)
        if is_meant and os.path.exists(file.parent / os.path.expanduser(value.strip()) / DATABASE):
            yield {"state_dir": value.strip()}
    yield from ({key: content[key]} for key in _KEPT if key in content)
    defaults = content.get("defaults")
    if isinstance(defaults, dict) and _SHOW_AN_ACTION.isdisjoint(defaults):
        yield from ({"defaults": {k: defaults[k]}} for k in _KEPT_OF_DEFAULTS if k in defaults)


def _content_of(text: str) -> Any:
    if (whole := _parsed(text)) is not None:
        return whole
    content: Any = {}
    for table in _HEADER.split(text):
        for part in _readable_parts(table):
            content = over(content, part)
    return content


def _readable_parts(table: str) -> Iterator[dict[str, Any] | None]:
    """A broken table ends at its first bad line, which may be what is left of the next header."""
    lines = table.split("\n")
    header = lines.pop(0) if table.lstrip().startswith("[") else ""
    if "actions" in header:
        return
    if (whole := _parsed(table)) is not None:
        yield whole
    elif not re.search("telegram|notify", header):  # Half such a table could misdirect a message.
        parts = (_parsed(f"{header}\n{line}") for line in lines[:_MOST_PIECES])
        yield from takewhile(lambda part: part is not None, parts)


def _parsed(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return tomllib.loads(text + "\n")
    return None


def _variables_of(file: Path) -> dict[str, str]:
    lines = parse_stream(io.StringIO(_text_of(loading.dotenv_beside(file))))
    readable = "".join(line.original.string for line in lines if not line.error)
    named = [*loading.expanded(readable).items(), *os.environ.items()]
    ours = {name.upper(): value for name, value in named if variables.is_ours(name) and value}
    return {name: value for name, value in ours.items() if not _VARIABLE_LEFT_OUT.match(name)}


def _text_of(file: Path) -> str:
    content = b""
    if os.path.isfile(file):
        with suppress(OSError), file.open("rb") as opened:
            content = opened.read(owner_files.SIZE_LIMIT)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return text.replace("\0", "").replace("\r\n", "\n")
