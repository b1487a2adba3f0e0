"""What a run has spent, worked out from the totals of a session that other runs may share."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actions.base import atomic

Amounts = dict[str, Any]
"""Amounts by their names in a report: `input_tokens`, `output_tokens` and `cost_usd`."""

_KEPT = "session-totals.json"


@dataclass(slots=True)
class Spending:
    own: Amounts = field(default_factory=dict)
    totals: Amounts = field(default_factory=dict)
    """The session's totals, as last known. Only what comes on top of them is this run's."""

    def add(self, **spent: float) -> None:
        for name, amount in spent.items():
            self.own[name] = round(self.own.get(name, 0) + amount, 9)
            self.totals[name] = self.totals.get(name, 0) + amount

    def reach(self, **totals: float) -> None:
        """Take in the session's totals. If they have fallen, the agent has counted from zero."""
        has_fallen = any(total < self.totals.get(name, 0) for name, total in totals.items())
        if has_fallen and any(totals.values()):  # After a crash it may report only zeros.
            self.totals |= dict.fromkeys(totals, 0)
        self.catch_up(totals)

    def catch_up(self, totals: Mapping[str, float]) -> None:
        """Take in totals that may be older than those which are known."""
        for name, total in totals.items():
            known = self.totals.get(name, 0)
            self.add(**{name: max(total - known, 0)})
            self.totals[name] = max(total, known)


@dataclass(frozen=True, slots=True)
class SessionLog:
    """The file from which an agent restores a session's totals when it resumes it.

    The file also covers a turn that was cut off before it could report, and the owner's own turns.
    """

    home_variable: str
    usual_home: str
    pattern: str
    """The file's glob from that home, with `{}` for the session's id."""
    mark: bytes
    """Text that every line with totals contains."""
    totals_in: Callable[[object], Amounts]

    def totals(self, session: str) -> Amounts:
        """The session's totals. Empty if the log is out of reach, as it is in a container."""
        home = Path(os.path.expanduser(os.environ.get(self.home_variable) or self.usual_home))
        latest: Amounts = {}
        with suppress(OSError, ValueError):
            files = filter(Path.is_file, home.glob(self.pattern.format(session)))
            with max(files, key=os.path.getmtime).open("rb") as log:
                for line in log:
                    if self.mark in line:
                        latest = self._read(line) or latest
        return latest

    def _read(self, line: bytes) -> Amounts:
        with suppress(ValueError, RecursionError):
            return self.totals_in(json.loads(line))
        return {}


def kept_totals(run_folder: Path) -> Amounts:
    """The totals that an earlier run has seen, for when the session's log is out of reach."""
    with suppress(OSError, ValueError):
        kept = json.loads((run_folder / _KEPT).read_bytes())
        if isinstance(kept, dict) and are_amounts(*kept.values()):
            return kept
    return {}


def keep_totals(run_folder: Path, totals: Amounts) -> None:
    with suppress(OSError):
        atomic.write(run_folder / _KEPT, json.dumps(totals).encode())


def are_amounts(*values: object) -> bool:
    """Whether these can be tokens or money. A negative would stretch a budget, and NaN lift it."""
    return all(
        isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**12
        for value in values
    )
