"""Which machines have fallen silent, and which are back.

Silence is measured in the hub's own connected time, so a hub that was down, frozen or cut off from
its server blames nobody for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from actions.fleet.view import silence_of
from store import fleet, problems
from store.database import Writer
from store.fleet import Machine

HELLOS = 6
"""How many hellos a machine sends within `silent_after`."""
LONGEST_REDIAL = 10.0
TIME_TO_INSTALL = 600.0
"""The extra time that a machine has after joining, before it counts as silent."""


@dataclass(frozen=True, slots=True)
class PresenceChange:
    silent: list[Machine]
    back: list[Machine]
    longest_limit: float
    """The longest `silent_after` that a machine may still go by. It is kept over a restart."""


class Presence:
    """Tracks when each machine was last heard. It does no I/O, and has no clock of its own."""

    def __init__(self) -> None:
        self._connected_for = 0.0
        self._heard_at: dict[str, float] = {}
        self._first_came_back_at: float | None = None
        self._limit = self._all_know_the_limit_at = 0.0

    def hear(self, name: str) -> None:
        self._heard_at[name] = self._connected_for

    def after(
        self, seconds: float, known: Sequence[Machine], limit: float, longest_limit: float = 0
    ) -> PresenceChange:
        """Add `seconds` of connected time, and return who has fallen silent or come back."""
        self._connected_for = now = self._connected_for + seconds
        self._limit = self._limit or longest_limit
        if limit < self._limit:  # A machine keeps the old pace until its next hello is answered.
            next_hellos = now + 1.5 * self._limit / HELLOS
            self._all_know_the_limit_at = max(self._all_know_the_limit_at, next_hellos)
        self._limit = limit
        all_know_it = now >= self._all_know_the_limit_at
        longest_limit = limit if all_know_it else max(limit, longest_limit)
        joined = [machine for machine in known if not machine.invitation]
        self._heard_at = {m.name: self._heard_at.get(m.name, now) for m in joined}
        silent = self._fallen_silent(joined, limit) if all_know_it else []
        return PresenceChange(silent, self._back(joined, limit), longest_limit)

    def _fallen_silent(self, joined: list[Machine], limit: float) -> list[Machine]:
        """Wait for those about to fall silent too, so that one outage makes one alert."""
        ages = {m: self._age(m) for m in joined if not m.is_silent}
        spread = 1.5 * limit / HELLOS
        some_are_about_to = any(limit - spread <= age < limit for age in ages.values())
        if some_are_about_to and max(ages.values()) < limit + spread:
            return []
        return [machine for machine, age in ages.items() if age >= limit]

    def _age(self, machine: Machine) -> float:
        age = self._connected_for - self._heard_at[machine.name]
        return age if machine.version else age - TIME_TO_INSTALL

    def _back(self, joined: list[Machine], limit: float) -> list[Machine]:
        """Wait up to two redials for the other missing machines, so as to give one all-clear."""
        missed = [machine for machine in joined if machine.is_missed]
        if not (back := [machine for machine in missed if not machine.is_silent]):
            self._first_came_back_at = None
            return []
        if self._first_came_back_at is None:
            self._first_came_back_at = self._connected_for
        waited = self._connected_for - self._first_came_back_at
        return back if back == missed or waited >= 2 * min(limit / HELLOS, LONGEST_REDIAL) else []


async def record(tx: Writer, change: PresenceChange, now: float) -> None:
    for machine in (each for each in change.back if each not in change.silent):
        await fleet.note_all_clear(tx, machine.name)
        known = await problems.about(tx, silence_of(machine, now).subject)
        await problems.save(tx, (each.ended(now, "is back") for each in known), now)
    for machine in change.silent:
        is_news = not (machine.sleeps or machine.is_missed)
        if await fleet.note_silence(tx, machine.name) and is_news:
            await problems.save(tx, [silence_of(replace(machine, is_silent=True), now)], now)
