"""One check of a supervised entry: its code, and who is to hear of it. No I/O."""

from dataclasses import dataclass
from typing import Literal

from actions.ledger.changes import Change, EntryEnded, Escalated
from store.codec import Facts
from store.ledger import Dispatch, Entry, Supervision

ESCALATION = "E4"

Observation = Literal[
    "promised",
    "progress",
    "version",
    "cosmetic",
    "uncounted",
    "blocked",
    "talk",
    "late",
    "unseen",
    "nothing",
]


@dataclass(frozen=True, slots=True)
class Conclusion:
    at: float
    code: str
    finding: Observation
    evidence: list[str]


class Nudge(Facts, kind="nudge"):
    code: str
    finding: Observation


def nudge_in(dispatch: Dispatch) -> Nudge | None:
    return Nudge.read(dispatch) if dispatch.kind == Nudge.kind else None


def next_check_at(entry: Entry) -> float:
    """With no promise to wait for, `eta` checks as `every` does: silence must not be a way out."""
    supervision, promise = entry.supervision, entry.promise
    if supervision is None:
        return float("inf")
    in_turn = supervision.checked_at + supervision.every
    if supervision.mode == "every" or not promise or promise.due_at <= supervision.checked_at:
        return in_turn
    return promise.due_at if supervision.mode == "eta" else min(in_turn, promise.due_at)


def check(change: Change) -> Conclusion:
    before, promise = change.entry.supervision, change.entry.promise
    assert before is not None
    code, finding, stagnant = _conclude(change.entry, before, change.now)
    if promise and promise.due_at <= change.now and (not stagnant or finding == "blocked"):
        change.set(promise=None)  # It was answered, with evidence or with blockers.
    if code != before.code or before.evidence:
        change.note("check", f"{code}: {finding}", before.evidence)
    change.supervise(
        code=code, stagnant=stagnant, checked_at=change.now, seen=[], evidence=[], only_talked=False
    )
    if not stagnant:
        change.supervise(nudged=None, reached=None)
    elif code not in ("A", before.nudged):
        change.supervise(nudged=code)
        change.dispatch(Nudge(code, finding))
    if code == ESCALATION and not before.is_escalated:
        _escalate(change, before, stagnant)
    elif (
        before.is_escalated
        and "blocker" in before.seen
        and (stagnant or before.seen == ["blocker"])
    ):
        _pass_on_blockers(change, before, max(stagnant, before.stagnant))
    return Conclusion(change.now, code, finding, before.evidence)


def stop(change: Change, supervision: Supervision) -> None:
    change.note("supervise", "stopped")
    change.tell(EntryEnded(change.entry.number, supervision.since), supervision.since, alert=False)
    change.set(supervision=None)


def _conclude(entry: Entry, supervision: Supervision, now: float) -> tuple[str, Observation, int]:
    """The code, what lies behind it, and the stagnant checks in a row with this one."""
    counted = set(supervision.seen) & set(supervision.progress)
    if counted == {"version"}:
        return "W", "version", 0
    if counted:
        return "P", "progress", 0
    if entry.promise and now < entry.promise.due_at:
        return "A", "promised", supervision.stagnant
    stagnant, finding = supervision.stagnant + 1, _why_stagnant(entry, supervision)
    if stagnant > supervision.escalate_after:
        return ESCALATION, finding, stagnant
    return "W" if finding == "cosmetic" else f"R{stagnant}", finding, stagnant


def _why_stagnant(entry: Entry, supervision: Supervision) -> Observation:
    reasons: dict[Observation, object] = {
        "blocked": "blocker" in supervision.seen,
        "cosmetic": supervision.seen == ["version"],
        "uncounted": supervision.seen,
        "talk": supervision.only_talked,
        "late": entry.promise,
        "unseen": any("unknown" in baseline for baseline in entry.watches.values()),
    }
    return next((finding for finding, holds in reasons.items() if holds), "nothing")


def _escalate(change: Change, before: Supervision, checks: int) -> None:
    change.supervise(escalations=before.escalations + 1)
    escalated = Escalated(change.entry.number, before.since, checks, before.reached is False)
    change.tell(escalated, f"{before.since} {before.escalations + 1}", alert=True)


def _pass_on_blockers(change: Change, before: Supervision, checks: int) -> None:
    """Report blockers once for each escalation, since only the operator can clear them."""
    episode = f"{before.since} {before.escalations} blocked"
    change.tell(Escalated(change.entry.number, before.since, checks), episode, alert=True)
