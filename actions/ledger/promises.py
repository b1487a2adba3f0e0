"""An agent's promises and blockers. They put off its nudges, and never move the checkpoint."""

from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.base.refusal import Refusal
from actions.ledger import evidence, states
from actions.ledger.changes import Change
from actions.ledger.context import LedgerSettings
from actions.ledger.message_parser import NewPromise, parse_message
from actions.openclaw.gateway import SessionMessage
from store.ledger import Promise, Supervision

MOST_IN_A_ROW = 3
"""How many promises may be made with no progress between them."""

_MOST_BLOCKERS = 5
_IDS_KEPT = 64


def make(change: Change, promised: NewPromise, settings: LedgerSettings, at: float) -> None:
    eta = promised.eta or settings.default_eta
    if eta > settings.max_eta:
        cause = f"An ETA is {worded(settings.max_eta)} at most"
        raise Refusal(cause, "Promise a smaller step, or raise work.max_eta.")
    if eta > settings.default_eta and not promised.reason:
        raise Refusal(f"An ETA over {worded(settings.default_eta)} needs a reason", "Add --reason.")
    made = change.entry.supervision.promises if change.entry.supervision else 0
    if made >= MOST_IN_A_ROW:
        raise Refusal(f"{made} promises in a row have brought no progress", "Hand in evidence.")
    change.set(promise=Promise(promised.goal, promised.deliverable, at + eta, promised.reason))
    change.supervise(nudged=None, only_talked=False, promises=made + 1)
    change.note("promise", f"{promised.goal}: {promised.deliverable} within {worded(eta)}")


def take_messages(
    change: Change, messages: Sequence[SessionMessage], settings: LedgerSettings
) -> None:
    for said in messages:
        supervision = change.entry.supervision
        if supervision and said.id not in supervision.heard:
            change.supervise(heard=[*supervision.heard, said.id][-_IDS_KEPT:])
            _take_message(change, said, settings, supervision)


def _take_message(
    change: Change, said: SessionMessage, settings: LedgerSettings, supervision: Supervision
) -> None:
    parsed, at = parse_message(said.text), min(said.at or change.now, change.now)
    known = {piece.mark for piece in (*change.known, *change.evidence)}
    blockers = [
        replace(blocker, source="said")
        for blocker in map(evidence.blocker, parsed.blockers[:_MOST_BLOCKERS])
        if blocker.mark not in known
    ]
    has_excuse = bool(blockers) and parsed.names_next_check
    was_asked = bool(blockers) and supervision.is_escalated
    if parsed.has_filler and not (has_excuse or was_asked):
        change.supervise(only_talked=True)
    elif blockers:
        states.take_evidence(change, blockers)
        change.note("blocker", "named in the session", [blocker.text for blocker in blockers])

    # While a promise stands unkept, another is only talk. It takes a new blocker to replace it.
    promised = parsed.promised if blockers or not change.entry.promise else None
    if has_excuse and not promised:
        eta = min(parsed.next_check_in or settings.default_eta, settings.max_eta)
        promised = NewPromise("the next check", "evidence or blockers", eta, "a blocker")
    if promised and at + (promised.eta or settings.default_eta) > supervision.since:
        try:
            make(change, promised, settings, at)
        except Refusal as refusal:
            change.note("promise refused", refusal.cause)
            change.supervise(only_talked=True)
    elif parsed.promised:
        change.supervise(only_talked=True)
