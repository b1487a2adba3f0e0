"""Edits an owner's JSON in place, so that every other character stays as they saved it.

The text must be valid JSON. A path is keys and indexes, and of a repeated key the last counts.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

JsonPath = Sequence[str | int]

_BLANK = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"\n([ \t]+)")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class _Item:
    key: str | int
    start: int
    value_start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Container:
    opening: int
    closing: int
    items: list[_Item]

    def place_of(self, key: str | int) -> int:
        return max(place for place, item in enumerate(self.items) if item.key == key)


def appended(text: str, path: JsonPath, value: object, key: str | None = None) -> str:
    """Add an element to the list at `path`, or with `key` a member to the object there."""
    container = _container_at(text, path)
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := _INDENT.search(text)) else "  "
    written = json.dumps(value, indent=step, ensure_ascii=False)
    written = written if key is None else f"{json.dumps(key)}: {written}"
    outer = newline + step * len(path)
    written = f"\n{written}".replace("\n", outer + step)
    if container.items:
        end = container.items[-1].end
        return f"{text[:end]},{written}{text[end:]}"
    return text[: container.opening + 1] + written + outer + text[container.closing :]


def without(text: str, path: JsonPath) -> str:
    """Remove the element or the member at `path`. It is the reverse of `appended`."""
    container = _container_at(text, path[:-1])
    items, place = container.items, container.place_of(path[-1])
    if len(items) == 1:
        return text[: container.opening + 1] + text[container.closing :]
    if place == 0:
        return text[: items[0].start] + text[items[1].start :]
    return text[: items[place - 1].end] + text[items[place].end :]


def _container_at(text: str, path: JsonPath) -> _Container:
    container = _read(text, _past_blanks(text, 0))
    for key in path:
        container = _read(text, container.items[container.place_of(key)].value_start)
    return container


def _read(text: str, opening: int) -> _Container:
    items: list[_Item] = []
    at = _past_blanks(text, opening + 1)
    while text[at] not in "]}":
        key, value_start = len(items), at
        if text[opening] == "{":
            key, after_key = _DECODER.raw_decode(text, at)
            value_start = _past_blanks(text, _past_blanks(text, after_key) + 1)
        _, end = _DECODER.raw_decode(text, value_start)
        items.append(_Item(key, at, value_start, end))
        at = _past_blanks(text, end)
        at = _past_blanks(text, at + 1) if text[at] == "," else at
    return _Container(opening, at, items)


def _past_blanks(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at
