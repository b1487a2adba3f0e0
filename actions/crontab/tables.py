"""A crontab's lines and comments as TOML."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from actions.base.masking import readable
from actions.crontab.conversion import LeftLine, MovedLine

_STOCK_START = "# Edit this file to introduce tasks to be run by cron."
_STOCK_END = "# m h  dom mon dow   command"


def blocks(lines: Iterable[MovedLine | LeftLine], last_comments: Sequence[str]) -> Iterator[str]:
    for line in lines:
        comments = [*map(readable, _the_owners(line.entry.comments))]
        if isinstance(line, LeftLine):
            if comments:
                yield "\n".join([*comments, "# (This line was left in the crontab.)"])
        elif line.is_new:
            keys = (_pair(key, value) for key, value in line.keys.items())
            yield "\n".join([*comments, f"[actions.{line.name}]", *keys])
    if last_comments:
        yield "\n".join(map(readable, last_comments))


def _the_owners(comments: Sequence[str]) -> Sequence[str]:
    """Without the lesson on cron with which Debian begins a crontab."""
    if _STOCK_END in comments and comments[0] == _STOCK_START:
        return comments[comments.index(_STOCK_END) + 1 :]
    return comments


def _pair(key: str, value: object) -> str:
    return f"{tomlkit.key([key]).as_string()} = {_value(value)}"


def _value(value: Any) -> str:
    """On one line, and a command with its quotes and backslashes as they were typed."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pair(*item) for item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value and {*'"\\'} & {*value}:
        return tomlkit.string(value, literal=True).as_string()
    return str(tomlkit.item(value).as_string())
