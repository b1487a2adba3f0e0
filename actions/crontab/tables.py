"""A crontab's lines and comments as TOML, and the file for the variables that they share."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from actions.base.masking import readable
from actions.catalogue.action import Action
from actions.crontab.conversion import ImportedLine, RejectedLine

_STOCK_START = "# Edit this file to introduce tasks to be run by cron."
_STOCK_END = "# m h  dom mon dow   command"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def blocks(
    lines: Iterable[ImportedLine | RejectedLine], last_comments: Sequence[str]
) -> Iterator[str]:
    for line in lines:
        comments = [*map(readable, _without_the_stock_text(line.entry.comments))]
        if isinstance(line, RejectedLine):
            if comments:
                yield "\n".join([*comments, "# (This line was left in the crontab.)"])
        elif line.is_new:
            keys = (_pair(key, value) for key, value in line.keys.items())
            yield "\n".join([*comments, f"[actions.{line.name}]", *keys])
    if last_comments:
        yield "\n".join(map(readable, last_comments))


def _without_the_stock_text(comments: Sequence[str]) -> Sequence[str]:
    """The comments, less the introduction with which Debian begins a crontab."""
    if _STOCK_END in comments and comments[0] == _STOCK_START:
        return comments[comments.index(_STOCK_END) + 1 :]
    return comments


def _pair(key: str, value: object) -> str:
    return f"{tomlkit.key([key]).as_string()} = {_value(value)}"


def _value(value: Any) -> str:
    """TOML on one line, and a command with its quotes and backslashes as they were typed."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pair(*item) for item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value and {*'"\\'} & {*value}:
        return tomlkit.string(value, literal=True).as_string()
    return str(tomlkit.item(value).as_string())


@dataclass(frozen=True, slots=True)
class EnvFile:
    """Where shared variables are written once.

    `[defaults]` is no place for them: it would give cron's short PATH, and the crontab's secrets,
    to every other action and to `exec`.
    """

    path: Path
    variables: dict[str, str]

    @property
    def content(self) -> bytes:
        return "".join(f"{name}='{value}'\n" for name, value in self.variables.items()).encode()

    def used_by(self, line: ImportedLine) -> ImportedLine:
        own = {
            name: value for name, value in line.keys["env"].items() if name not in self.variables
        }
        keys = {key: value for key, value in line.keys.items() if key != "env"}
        return replace(
            line, keys=keys | {"env_file": self.path.name} | ({"env": own} if own else {})
        )


def shared_by(lines: Sequence[ImportedLine], folder: Path, defaults: Action) -> EnvFile | None:
    """A new file for the variables that all lines share, less those that `defaults` override."""
    if len(lines) < 2 or defaults.env_file:
        return None
    variables = {
        name: value
        for name, value in lines[0].keys["env"].items()
        if all(line.keys["env"].get(name) == value for line in lines)
        and name not in defaults.env
        and _needs_no_escape(name, value)
    }
    if not variables:
        return None
    paths = (folder / f"crontab{number if number > 1 else ''}.env" for number in count(1))
    return EnvFile(next(p for p in paths if not (p.exists() or p.is_symlink())), variables)


def _needs_no_escape(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name)) and value.isprintable() and not {*"'\\"} & {*value}
