"""Who is in the fleet, and which machine a name means.

`web1:backup` is that machine's action, `web1:backup-41` its run, and `web1` the machine.
"""

import difflib
import re
import secrets
from collections.abc import Collection, Sequence
from typing import Literal

from actions.base.durations import HOUR
from actions.base.phrases import first_few
from actions.base.refusal import Refusal, UnknownName
from store import fleet, jobs, lineage, outbox
from store.database import Reader, Writer
from store.fleet import Machine
from store.outbox import Notice

ALL = "all"
INVITED_FOR = HOUR
MOST_MACHINES = 1000
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")
_FOR_ALL = f"For every machine, ask for run {ALL}:ACTION, or run {ALL}:self-test."
_PLAIN_WORD = re.compile(r"[\w-]{1,80}")


class RosterChanged(Notice, kind="roster"):
    machine: str
    what: Literal["joined", "left", "was removed"]


async def invite(
    tx: Writer, name: str, sleeps: bool, taken: Collection[str], now: float
) -> Machine:
    """`taken` has the hub's own names, in lower case. An unused invitation is replaced."""
    if not NAME.fullmatch(name) or name.isdigit():
        remedy = "Use up to 32 letters, digits, - or _, not digits alone."
        raise Refusal("Not a usable name for a machine", remedy, name)
    if name.lower() == ALL:
        raise Refusal("That name means every machine", "Choose another.", name)
    if name.lower().replace("_", "-") in {each.replace("_", "-") for each in taken}:
        raise Refusal("That name is an action's, or built in", "Choose another.", name)
    if await jobs.line_named(tx, name):
        raise Refusal("That name is a cron line's", "Choose another.", name)
    if (known := await fleet.get_machine(tx, name)) and not known.invitation:
        remedy = f"Choose another, or first: runvigil fleet remove {known.name}"
        raise Refusal("That name is another machine's", remedy, name)
    await fleet.drop_machine(tx, name)
    if len(await fleet.machines(tx)) >= MOST_MACHINES:
        cause = f"The limit of {MOST_MACHINES:,} machines is reached"
        raise Refusal(cause, "Remove one, or set up a second hub with a bot of its own.")
    password, secret = secrets.token_hex(24), secrets.token_hex(16)
    await fleet.add_machine(
        tx, machine := Machine(name, password, sleeps, secret, now + INVITED_FOR)
    )
    return machine


async def redeem(tx: Writer, name: str, password: str, now: float) -> None:
    if not await fleet.redeem(tx, name, password, now):
        raise used_or_expired(name)
    await _tell(tx, RosterChanged(name, "joined"), now)


async def remove(tx: Writer, name: str, now: float, *, by_itself: bool = False) -> Machine:
    machine = await find(tx, name)
    await fleet.remove_machine(tx, machine.name, now)
    if not machine.invitation:
        await lineage.note_removal(tx, machine.password)
        await _tell(tx, RosterChanged(machine.name, "left" if by_itself else "was removed"), now)
    return machine


async def find(db: Reader, word: str) -> Machine:
    if machine := await fleet.get_machine(db, word):
        return machine
    names = [each.name for each in await fleet.machines(db)]
    if alike := difflib.get_close_matches(word, names, n=1):
        raise Refusal("Unknown machine", f"Did you mean {alike[0]}?", word)
    raise Refusal("Unknown machine", "Look at /machines, or runvigil fleet list.", word)


async def find_joined(db: Reader, word: str) -> Machine:
    if (machine := await find(db, word)).invitation:
        raise Refusal(f"{machine.name} has not joined yet", "There: runvigil fleet join")
    return machine


def used_or_expired(name: str) -> Refusal:
    cause = "The hub does not take this invitation: it has been used, has expired or was withdrawn"
    return Refusal(cause, f"Make a new one there: runvigil fleet invite {name}")


async def _tell(tx: Writer, changed: RosterChanged, now: float) -> None:
    await outbox.post(tx, changed.addressed("roster", now, f"{changed.machine} {now}"))


async def resolve(
    db: Reader, words: Sequence[str], taken: Collection[str]
) -> tuple[str, list[str]] | None:
    """Split off the machine that the words name, if any. The hub's own names take precedence."""
    first, *rest = words
    machine, colon, own = first.partition(":")
    if not NAME.fullmatch(machine) or first.lower() in taken:
        return None
    if machine.lower() == ALL and colon:
        raise Refusal("That takes one machine", _FOR_ALL)
    is_meant = await fleet.get_machine(db, machine) or (colon and not machine.isdigit())
    if not is_meant or await jobs.line_named(db, first):
        return None
    return (await find_joined(db, machine)).name, [own, *rest] if own else rest


async def with_a_pointer(db: Reader, refusal: Refusal, taken: Collection[str]) -> Refusal:
    """If the name that the hub does not know is a job on some machine, suggest that machine."""
    word = refusal.value or ""
    if not (isinstance(refusal, UnknownName) and _PLAIN_WORD.fullmatch(word)):
        return refusal
    if word.lower() == ALL:
        return Refusal(refusal.cause, _FOR_ALL, word)
    meant = {word.casefold(), re.sub(r"-\d+$", "", word).casefold()}
    reported = await fleet.reports(db, "job")
    owners = {job.machine for job in reported if job.facts["name"].casefold() in meant}
    if not owners or not meant.isdisjoint(taken):
        return refusal
    named = first_few([f"{machine}:{word}" for machine in sorted(owners)], 2)
    return Refusal(refusal.cause, f"Put its machine first: {named}.", word)
