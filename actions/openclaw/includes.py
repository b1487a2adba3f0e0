"""Loads a JSON5 file and all that it includes, as OpenClaw would."""

import os
import re
from pathlib import Path
from typing import Any

import json5

from actions.base import owner_files
from actions.base.refusal import Refusal

_INCLUDE = "$include"
_INCLUDE_DEPTH = 10


def load(file: Path) -> tuple[Any, tuple[Path, ...]]:
    """The whole tree, and the files that it came from."""
    sources: list[Path] = []
    tree = _load(file, (), sources)
    return tree, tuple(dict.fromkeys(sources))


def _load(file: Path, includers: tuple[Path, ...], sources: list[Path]) -> Any:
    if file in includers or len(includers) > _INCLUDE_DEPTH:
        cause = f"{includers[-1]} includes {file.name} in a circle, or over {_INCLUDE_DEPTH} deep"
        raise Refusal(cause, f"Remove that {_INCLUDE}.")
    try:
        text = owner_files.read_text(file)
    except owner_files.UnreadableFile as error:
        if includers:
            cause = f"{includers[-1]} has an include that cannot be read ({error})"
            raise Refusal(cause, f"Fix {file}, or that {_INCLUDE}.") from None
        raise Refusal(f"In {file.parent}, {error}", "Fix that file, or openclaw.file.") from None
    sources.append(file)
    try:
        return _expanded(json5.loads(text), (*includers, file), sources)
    except (ValueError, RecursionError) as error:
        # Only the number is passed on: the library quotes the text, which may be a secret.
        line = re.match(r"<string>:(\d+)", str(error))
        cause = f"{file}, line {line[1] if line else 1}: not valid JSON5"
        raise Refusal(cause, "Look for a missing comma, quote or bracket there.") from None


def _expanded(value: Any, files: tuple[Path, ...], sources: list[Path]) -> Any:
    if isinstance(value, list):
        return [_expanded(each, files, sources) for each in value]
    if not isinstance(value, dict):
        return value
    own = {key: _expanded(each, files, sources) for key, each in value.items() if key != _INCLUDE}
    if _INCLUDE not in value:
        return own
    whole: Any = {}
    for name in value[_INCLUDE] if isinstance(value[_INCLUDE], list) else [value[_INCLUDE]]:
        if not isinstance(name, str) or not name.isprintable():
            raise Refusal(f"{files[-1]}: an {_INCLUDE} is no path", "Write a path in quotes.")
        included = Path(os.path.normpath(files[-1].parent / name))
        whole = _merged(whole, _load(included, files, sources))
    return _merged(whole, own) if own else whole


def _merged(base: Any, over: Any) -> Any:
    """As OpenClaw merges includes: lists are joined."""
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over
