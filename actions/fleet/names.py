"""`web1:backup` is that machine's action, `web1:backup-41` its run, and `web1` the machine."""

from collections.abc import Collection, Sequence

from actions.base.refusal import Refusal
from actions.fleet import roster
from store import jobs, machines
from store.database import Reader


async def resolve(
    db: Reader, words: Sequence[str], taken: Collection[str]
) -> tuple[str, list[str]] | None:
    """The machine, and the words without it. A name of the hub's own comes first."""
    first, *rest = words
    machine, colon, own = first.partition(":")
    if not roster.NAME.fullmatch(machine) or first.lower() in taken:
        return None
    if machine.lower() == roster.ALL and colon:
        raise Refusal("Only run is for every machine at once", "Name one of them.")
    is_meant = await machines.get(db, machine) or (colon and not machine.isdigit())
    if not is_meant or await jobs.line_named(db, first):
        return None
    return (await roster.find_joined(db, machine)).name, [own, *rest] if own else rest
