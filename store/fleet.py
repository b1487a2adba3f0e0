"""The fleet's tables: a hub's machines, requests and rollouts, and a machine's claims."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from store import marks, problems, pruning
from store.database import THESE, Reader, Writer

# A hub's machines, and what each has last reported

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


async def get_machine(db: Reader, name: str) -> Machine | None:
    return await db.one(Machine, "FROM machines WHERE name = ?", name)


async def machines(db: Reader) -> list[Machine]:
    return await db.all(Machine, "FROM machines ORDER BY name")


async def count_joined(db: Reader) -> int:
    return int(await db.value("SELECT count(*) FROM machines WHERE invitation IS NULL"))


async def unseen_since(db: Reader, time: float) -> list[Machine]:
    """The machines not heard since then, with those that have yet to say their first hello."""
    unseen = "is_silent OR last_seen_at < ? OR (version IS NULL AND invitation IS NULL)"
    source = f"FROM machines WHERE {unseen} ORDER BY name"
    return await db.all(Machine, source, time)


async def changes(db: Reader) -> int:
    """Counts each machine that is added or dropped, so that a verb can wait for the server."""
    return int(await marks.get(db, "fleet", "changes") or 0)


async def add_machine(tx: Writer, machine: Machine) -> None:
    await marks.put(tx, "fleet", "changes", await changes(tx) + 1)
    await tx.insert("machines", machine)


async def drop_machine(tx: Writer, name: str) -> None:
    await marks.put(tx, "fleet", "changes", await changes(tx) + 1)
    await tx.change("DELETE FROM machines WHERE name = ?", name)


async def remove_machine(tx: Writer, name: str, now: float) -> None:
    """Drop a machine and set its problems aside, since no all-clear can come for them."""
    known = await problems.from_a_machine(tx, name) + await problems.about(tx, f"!machine {name}")
    ended = (each.ended(now, f"{name} has left the fleet.", is_set_aside=True) for each in known)
    await problems.save(tx, ended, now)
    await drop_machine(tx, name)


async def drop_expired(tx: Writer, now: float) -> None:
    await tx.change("DELETE FROM machines WHERE invited_until <= ?", now)


async def redeem(tx: Writer, name: str, password: str, now: float) -> bool:
    """Use up the invitation and set the password. Return whether it was still good."""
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
    """Replace one part of a machine's report. Items are counted and found by their state."""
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
    """The report with the highest state, if there is any."""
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


# A hub's requests to its machines. Every change of state is guarded

Fate = Literal["waiting", "in doubt", "following", "answered", "declined", "expired", "unknown"]
"""In doubt: its time is up, and its machine has yet to say whether it came in time."""

_OPEN = "state IN ('waiting', 'in doubt', 'following')"


@dataclass(frozen=True, slots=True)
class Forwarded:
    key: str
    machine: str
    wish: dict[str, Any]
    only_looks: bool
    asked_at: float
    asked_tick: float
    boot: str
    chat: int | None = None
    """Where it was asked. Without a chat, the machine posts nothing, and only answers."""
    topic: int | None = None
    reply_to: int | None = None
    follows: bool = False
    """Its answer is kept up to date until its run has ended."""
    state: Fate = "waiting"
    claim: str | None = None
    """The claim of the one store that may carry it out. Without one, it has surely not run."""
    answer: dict[str, Any] | None = None


async def add_request(tx: Writer, request: Forwarded) -> None:
    await tx.insert("forwarded", request, on_conflict="(key) DO NOTHING")


async def get_request(db: Reader, key: str) -> Forwarded | None:
    return await db.one(Forwarded, "FROM forwarded WHERE key = ?", key)


async def open_requests(db: Reader) -> list[Forwarded]:
    source = f"FROM forwarded INDEXED BY forwarded_open WHERE {_OPEN} ORDER BY asked_at, rowid"
    return await db.all(Forwarded, source)


async def was_asked_in(db: Reader, machine: str, chat: int, topic: int | None) -> bool:
    sql = "SELECT 1 FROM forwarded WHERE machine = ? AND chat = ? AND topic IS ? LIMIT 1"
    return bool(await db.value(sql, machine, chat, topic))


async def grant_claim(tx: Writer, key: str, claim: str) -> bool:
    """Only the first claim is granted, and none once the request has been given up."""
    sql = "UPDATE forwarded SET claim = ? WHERE key = ? AND claim IS NULL AND state = 'waiting'"
    return bool(await tx.change(sql, claim, key))


async def settle_request(
    tx: Writer, key: str, fate: Fate, answer: dict[str, Any] | None = None
) -> None:
    sql = f"UPDATE forwarded SET state = ?, answer = coalesce(?, answer) WHERE key = ? AND {_OPEN}"
    await tx.change(sql, fate, answer, key)


# A machine's claims on its hub's requests, so that each is carried out once


@dataclass(frozen=True, slots=True)
class RequestClaim:
    key: str
    token: str
    """A copy of this store that was made earlier would make another."""
    at: float
    outcome: dict[str, Any] | None = None
    run: int | None = None


async def get_claim(db: Reader, key: str) -> RequestClaim | None:
    return await db.one(RequestClaim, "FROM claims WHERE key = ?", key)


async def make_claim(tx: Writer, key: str, now: float) -> RequestClaim:
    if (claim := await get_claim(tx, key)) is None:
        await tx.insert("claims", claim := RequestClaim(key, secrets.token_hex(16), now))
    return claim


async def conclude_claim(tx: Writer, key: str, outcome: dict[str, Any], run: int | None) -> None:
    await tx.change("UPDATE claims SET outcome = ?, run = ? WHERE key = ?", outcome, run, key)


# Rollouts: one action on many machines

Stage = Literal["going", "completed", "skipped", "failed", "unknown"]


@dataclass(frozen=True, slots=True)
class Rollout:
    key: str
    wish: dict[str, Any]
    targets: dict[str, str | None]
    """In their order, each with the digest that was confirmed for it, if it asks for one."""
    began_at: float
    chat: int | None = None
    topic: int | None = None
    standings: dict[str, list[str]] = field(default_factory=dict)
    """For each machine that has been asked: a stage, and why, or the kinds of its cautions."""
    is_stopped: bool = False
    ended_at: float | None = None

    def at(self, stage: Stage) -> list[str]:
        return [name for name, (own, _) in self.standings.items() if own == stage]

    @property
    def cautions(self) -> dict[str, list[str]]:
        """For each machine that has completed with cautions, their kinds."""
        kinds = {name: self.standings[name][1].split() for name in self.at("completed")}
        return {name: own for name, own in kinds.items() if own}

    @property
    def unasked(self) -> list[str]:
        return [name for name in self.targets if name not in self.standings]

    @property
    def has_passed(self) -> bool:
        """A machine that had nothing to do is no failure, but one must have done the work."""
        done = len(self.at("completed"))
        return done > 0 and done + len(self.at("skipped")) == len(self.targets)

    @property
    def was_skipped(self) -> bool:
        return len(self.at("skipped")) == len(self.targets)


async def add_rollout(tx: Writer, rollout: Rollout) -> None:
    await tx.insert("rollouts", rollout, on_conflict="(key) DO NOTHING")


async def get_rollout(db: Reader, key: str) -> Rollout | None:
    return await db.one(Rollout, "FROM rollouts WHERE key = ?", key)


async def open_rollouts(db: Reader) -> list[Rollout]:
    return await db.all(Rollout, "FROM rollouts WHERE ended_at IS NULL ORDER BY began_at")


async def stop_rollout(tx: Writer, key: str) -> None:
    await tx.change("UPDATE rollouts SET is_stopped = 1 WHERE key = ? AND ended_at IS NULL", key)


async def save_rollout(tx: Writer, rollout: Rollout) -> None:
    sql = "UPDATE rollouts SET standings = ?, ended_at = ? WHERE key = ?"
    await tx.change(sql, rollout.standings, rollout.ended_at, rollout.key)


async def forget_old(tx: Writer, before: float, now: float, limit: int) -> int:
    """Delete old claims, rollouts and requests. Return how many of the last two."""
    await tx.change("DELETE FROM claims WHERE at < ?", min(before, now - pruning.UPDATE_MEMORY))
    forgotten = await pruning.forget_rows(tx, "rollouts", "ended_at < ?", before, limit)
    is_old = "asked_at < ? AND state NOT IN ('waiting', 'following')"
    return forgotten + await pruning.forget_rows(tx, "forwarded", is_old, before, limit)


async def drop_open_requests(tx: Writer, now: float) -> int:
    """Give up every request and rollout, at either end. Return how many a hub had under way."""
    await tx.change("DELETE FROM claims WHERE outcome IS NULL")
    asked = await tx.value(
        "SELECT count(*) FROM forwarded WHERE state = 'waiting' AND NOT (only_looks OR follows)"
    )
    await tx.change(f"UPDATE forwarded SET state = 'unknown' WHERE {_OPEN}")
    sql = "UPDATE rollouts SET is_stopped = 1, ended_at = ? WHERE ended_at IS NULL"
    return int(asked) + await tx.change(sql, now)
