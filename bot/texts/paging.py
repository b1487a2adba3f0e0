"""A list that takes several pages, and the buttons that turn them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bot.texts.message import Button, Line, page

TURN = "more"
"""Begins the words of a button that turns a page, either way."""

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ListPage(Generic[T]):
    lines: Sequence[Line | None]
    shown: Sequence[T]
    turns: Sequence[Button]


def page_at(
    skip: int,
    items: Sequence[T],
    worded: Callable[[T], Line],
    command: Sequence[str],
    *,
    most: int,
    above: Sequence[Line | None],
    below: Sequence[Line | None] = (),
    once: bool = False,
    beyond: int = 0,
) -> ListPage[T]:
    """The page that holds item number `skip`, or the last: a list may change between turns.

    `beyond` counts items that were left off the end, at least a page after that one.
    """
    previous, start = None, 0
    while True:
        entries = [*map(worded, items[start : start + most])]
        listed = page(above, entries, below, out_of=len(items) + beyond - start)
        end = start + listed.shown
        if skip < end or not listed.left:
            break
        previous, start = start, end
    leads_to = {"Back": previous, "More": end if listed.left else None}
    turns = [
        Button(label, (TURN, str(first), *command), once)
        for label, first in leads_to.items()
        if first is not None
    ]
    return ListPage(listed.lines, items[start:end], turns)
