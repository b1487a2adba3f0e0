"""Takes a hook's event into the ledger, in one transaction."""

from contextlib import suppress

import psutil

from actions.base import clock
from actions.base.durations import MINUTE
from actions.ledger import change as changes
from actions.ledger import commands, judge, sessions, watches
from actions.ledger.asks import Checkpoint, Opening
from actions.ledger.context import LedgerContext
from actions.ledger.hook_event import HookEvent
from actions.ledger.hooks.agents import HookedAgent
from store import ledger
from store.ledger import Sight

SILENCE = 30 * MINUTE
"""How long a turn may go with no event. `work update --checkpoint` changes it for one session."""

_MOST_SHELLS_BETWEEN = 2


async def record(
    context: LedgerContext,
    agent: HookedAgent,
    event: HookEvent,
    sent_at: float,
    process: dict[str, Sight],
) -> None:
    session_ref = context.masked(f"{agent.name}:{event.session}")
    async with context.store.write() as tx:
        entry = await ledger.of_session(tx, session_ref)
        if entry and sessions.is_overtaken(judge.awake(entry, clock.now()), sent_at):
            return
        if entry is None or not entry.is_open:
            if entry and event.kind == "end":
                return
            folder = context.masked(event.folder).strip() or "a folder"
            opening = Opening(
                cycle=agent.title,
                role="Development",
                target=folder,
                session_ref=session_ref,
                checkpoint=Checkpoint(SILENCE),
                liveness_method="events from its hooks",
                recovery_plan="Look at its terminal",
            )
            entry = await commands.open_entry(tx, context, opening)
        change = await changes.begin(tx, entry)
        if process:  # A session that is resumed has a new one.
            others = {w: sight for w, sight in entry.watches.items() if not w.startswith("pid:")}
            change.set(watches=others | process)
        sessions.follow(change, event, sent_at)
        await changes.commit(tx, change)


def watch_on_the_caller(agent: HookedAgent) -> dict[str, Sight]:
    """The agent's process, if it is known by its name. Another may be short-lived."""
    with suppress(psutil.Error):
        for process in psutil.Process().parents()[: _MOST_SHELLS_BETWEEN + 1]:
            if process.name() == agent.name:
                sight = watches.read_process(str(process.pid), {}).sight
                return {} if sight.get("gone") else {f"pid:{process.pid}": sight}
    return {}
