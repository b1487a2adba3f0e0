"""A hub's machines, and what each has last reported of itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from store import marks, problems
from store.database import THESE, Reader, Writer

ReportPart = Literal["job", "run", "ended", "offer", "problem", "quiet"]


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    password: str
    sleeps: bool = False
    invitation: str | None = None
    """Its secret, until it has been used."""
    invited_until: float | None = None
    last_seen_at: float | None = None
    version: str | None = None
    is_silent: bool = False
    is_missed: bool = False
    """Its silence has been told, and the all-clear has not."""


@dataclass(frozen=True, slots=True)
class Reported:
    machine: str
    state: str
    facts: dict[str, Any]


async def get(db: Reader, name: str) -> Machine | None:
    return await db.one(Machine, "FROM machines WHERE name = ?", name)


async def everything(db: Reader) -> list[Machine]:
    return await db.all(Machine, "FROM machines ORDER BY name")


async def count_joined(db: Reader) -> int:
    return int(await db.value("SELECT count(*) FROM machines WHERE invitation IS NULL"))


async def unseen_since(db: Reader, time: float) -> list[Machine]:
    """With those that have joined, and have yet to say hello."""
    unseen = "is_silent OR last_seen_at < ? OR (version IS NULL AND invitation IS NULL)"
    source = f"FROM machines WHERE {unseen} ORDER BY name"
    return await db.all(Machine, source, time)


async def changes(db: Reader) -> int:
    """Counts each machine that is added or dropped, so that a verb can wait for the server."""
    return int(await marks.get(db, "fleet", "changes") or 0)


async def add(tx: Writer, machine: Machine) -> None:
    await marks.put(tx, "fleet", "changes", await changes(tx) + 1)
    await tx.insert("machines", machine)


async def drop(tx: Writer, name: str) -> None:
    await marks.put(tx, "fleet", "changes", await changes(tx) + 1)
    await tx.change("DELETE FROM machines WHERE name = ?", name)


async def remove(tx: Writer, name: str, now: float) -> None:
    """No all-clear can come for its problems any more."""
    known = await problems.from_a_machine(tx, name) + await problems.about(tx, f"!machine {name}")
    ended = (each.ended(now, f"{name} has left the fleet.", is_set_aside=True) for each in known)
    await problems.save(tx, ended, now)
    await drop(tx, name)


async def drop_expired(tx: Writer, now: float) -> None:
    await tx.change("DELETE FROM machines WHERE invited_until <= ?", now)


async def redeem(tx: Writer, name: str, password: str, now: float) -> bool:
    """Whoever gets True has used the invitation."""
    return bool(
        await tx.change(
            "UPDATE machines SET invitation = NULL, invited_until = NULL, last_seen_at = ?,"
            " password = ? WHERE name = ? AND invited_until > ?",
            *(now, password, name, now),
        )
    )


async def note_seen(tx: Writer, name: str, at: float, version: str | None = None) -> bool:
    """Return whether there is such a machine."""
    return bool(
        await tx.change(
            "UPDATE machines SET last_seen_at = ?, version = coalesce(?, version), is_silent = 0"
            " WHERE name = ? AND invitation IS NULL",
            *(at, version, name),
        )
    )


async def note_silence(tx: Writer, name: str) -> bool:
    """Return whether there is such a machine."""
    sql = "UPDATE machines SET is_silent = 1, is_missed = NOT sleeps WHERE name = ?"
    return bool(await tx.change(sql, name))


async def note_all_clear(tx: Writer, name: str) -> None:
    await tx.change("UPDATE machines SET is_missed = 0 WHERE name = ?", name)


async def put_report(
    tx: Writer, name: str, part: ReportPart, items: Iterable[tuple[str, dict[str, Any]]]
) -> None:
    """Each item has a state, by which it can be counted and found."""
    await tx.change("DELETE FROM machine_reports WHERE machine = ? AND part = ?", name, part)
    for position, (state, facts) in enumerate(items):
        sql = "INSERT INTO machine_reports VALUES (?, ?, ?, ?, ?)"
        await tx.change(sql, name, part, position, state, facts)


async def reports(
    db: Reader, part: ReportPart, *, of: str | None = None, states: Sequence[str] | None = None
) -> list[Reported]:
    conditions: dict[str, object] = {"part = ?": part}
    if of is not None:
        conditions["machine = ?"] = of
    if states is not None:
        conditions[f"state IN {THESE}"] = list(states)
    source = f"FROM machine_reports WHERE {' AND '.join(conditions)}"
    return await db.all(Reported, source, *conditions.values())


async def last_report(db: Reader, part: ReportPart) -> list[Reported]:
    """The one with the highest state, if there is any."""
    source = "FROM machine_reports WHERE part = ? ORDER BY state DESC LIMIT 1"
    return await db.all(Reported, source, part)


async def count_reports(db: Reader, part: ReportPart, but_for: Sequence[str]) -> dict[str, int]:
    """By state, without those of the machines that are named."""
    sql = "SELECT state, count(*) FROM machine_reports WHERE part = ? {} GROUP BY state"
    counts = dict(await db.rows(sql.format(""), part))
    theirs = f"AND machine IN {THESE}"
    for state, count in await db.rows(sql.format(theirs), part, list(but_for)) if but_for else ():
        counts[state] = counts.get(state, 0) - count
    return counts
