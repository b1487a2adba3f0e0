"""The fleet's part in pruning and in a restore, on a hub and on a machine."""

from dataclasses import replace

from actions.runs.recovery import StoreLost
from store import fleet, watermarks
from store.database import Writer


async def prune(tx: Writer, before: float, now: float, limit: int) -> int:
    return await fleet.forget_old(tx, before, now, limit)


async def restore(tx: Writer, told: StoreLost, home: str, now: float) -> StoreLost:
    """Drop the requests under way, and shut out the machines that were removed since the copy."""
    requests, kept_out = await fleet.drop_open_requests(tx, now), []
    for machine in await fleet.machines(tx):
        if machine.invitation:  # It may have been used or withdrawn.
            await fleet.drop_machine(tx, machine.name)
        elif watermarks.was_removed(home, machine.password):
            await fleet.remove_machine(tx, machine.name, now)
            kept_out.append(machine.name)
    return replace(told, requests=requests, kept_out=kept_out)
