"""Lists, exit statuses and sizes in words. Every driver imports this."""

import signal
from collections.abc import Sequence


def first_few(names: Sequence[str], most: int) -> str:
    """List at most `most` names, and count the rest: "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def as_many_as_fit(names: Sequence[str], room: int) -> str:
    """List as many names as fit in `room` characters, and at least one. Count the rest."""
    fitting = (n for n in range(1, min(len(names), room) + 1) if len(", ".join(names[:n])) <= room)
    return first_few(names, max(fitting, default=1))


def status_reason(status: int | None) -> str:
    if status is None or status >= 0:
        return f"exit {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"


def failure_reason(status: int | None) -> str:
    """Describe the exit status of a worker that has failed."""
    return "exit 0, which ok_exit_codes does not list" if status == 0 else status_reason(status)


def size_in_words(size: float) -> str:
    """Format a number of bytes in decimal units, as the settings write them."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
