"""`web1:backup` is that machine's action, `web1:backup-41` its run, and `web1` the machine."""

import re
from collections.abc import Collection, Sequence

from actions.base.phrases import first_few
from actions.base.refusal import Refusal
from actions.fleet import roster
from store import fleet, jobs
from store.database import Reader

_FOR_ALL = f"For every machine, ask for run {roster.ALL}:ACTION, or run {roster.ALL}:self-test."
_PLAIN_WORD = re.compile(r"[\w-]{1,80}")
_NOT_FOUND = ("Unknown action", "Unknown job", "No such run")


async def resolve(
    db: Reader, words: Sequence[str], taken: Collection[str]
) -> tuple[str, list[str]] | None:
    """Split off the machine that the words name, if any. The hub's own names take precedence."""
    first, *rest = words
    machine, colon, own = first.partition(":")
    if not roster.NAME.fullmatch(machine) or first.lower() in taken:
        return None
    if machine.lower() == roster.ALL and colon:
        raise Refusal("That takes one machine", _FOR_ALL)
    is_meant = await fleet.get_machine(db, machine) or (colon and not machine.isdigit())
    if not is_meant or await jobs.line_named(db, first):
        return None
    return (await roster.find_joined(db, machine)).name, [own, *rest] if own else rest


async def with_a_pointer(db: Reader, refusal: Refusal, taken: Collection[str]) -> Refusal:
    """If the name that the hub does not know is a job on some machine, suggest that machine."""
    word = refusal.value or ""
    if refusal.cause not in _NOT_FOUND or not _PLAIN_WORD.fullmatch(word):
        return refusal
    if word.lower() == roster.ALL:
        return Refusal(refusal.cause, _FOR_ALL, word)
    meant = {word.casefold(), re.sub(r"-\d+$", "", word).casefold()}
    reported = await fleet.reports(db, "job")
    owners = {job.machine for job in reported if job.facts["name"].casefold() in meant}
    if not owners or not meant.isdisjoint(taken):
        return refusal
    named = first_few([f"{machine}:{word}" for machine in sorted(owners)], 2)
    return Refusal(refusal.cause, f"Put its machine first: {named}.", word)
