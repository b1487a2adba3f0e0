"""Words the notices of a cycle, whether our driver runs it or the bridge reports it."""

from collections.abc import Awaitable, Callable

from actions.kinds.cycle import board
from actions.ledger import bridge
from bot.notify.draft import Composed, Draft, NotYet
from bot.texts import cycles
from store import runs


def _batch(d: Draft) -> Composed:
    wait = d.notice.created_at + board.BATCH_OVER - d.view.now
    is_gathering = not d.facts["is_closed"] and 0 < wait <= board.BATCH_OVER
    return NotYet(wait) if is_gathering else cycles.batch(d.facts)


async def _part_failed(d: Draft) -> Composed:
    child = await runs.by_number(d.app.store.read, d.facts.get("child", 0))
    if child is None:
        return cycles.part_failed(d.facts, None, d.facts.get("tail", []))
    return cycles.part_failed(d.facts, d.app.as_shared_now(child), d.app.shared_tail(child))


FROM_THE_STORE: dict[str, Callable[[Draft], Awaitable[Composed]]] = {
    board.PART_FAILED: _part_failed
}
FROM_FACTS: dict[str, Callable[[Draft], Composed]] = {
    board.PHASE: lambda d: cycles.phase(d.facts),
    board.BATCH: _batch,
    bridge.ESCALATED: lambda d: cycles.escalated(d.facts),
    board.PROOF_FAILED: lambda d: cycles.proof_failed(d.facts),
    board.GAP: lambda d: cycles.gap(d.facts),
    board.DIAGNOSIS: lambda d: cycles.diagnosis(d.facts),
}
