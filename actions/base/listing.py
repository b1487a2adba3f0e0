"""Names a few of many things, within a line."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def as_many_as_fit(names: Sequence[str], room: int) -> str:
    """Always at least one. `room` is in characters, for the names alone."""
    fitting = (n for n in range(1, min(len(names), room) + 1) if len(", ".join(names[:n])) <= room)
    return first_few(names, max(fitting, default=1))
