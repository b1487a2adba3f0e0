"""What a hook's event, or the lack of one, means for a keyboard session's entry. No I/O."""

from dataclasses import replace

from actions.base.durations import DAY, MINUTE
from actions.ledger import judge, states
from actions.ledger.changes import Change, SessionWaits
from actions.ledger.hook_event import HookEvent
from store.ledger import Entry, Evidence, KeyboardSession, OwnerWait

LONG_TURN = 2 * MINUTE
FORGOTTEN_AFTER = DAY
"""How long a silent session stays open. A terminal that is closed may send no last event."""

_OVERTAKEN_WITHIN = MINUTE
_NOTES = {
    "start": "waits for a prompt",
    "permission": "waits for a permission",
    "answer": "waits for an answer",
    "interrupt": "was interrupted",
    "turn": "ended its turn",
    "error": "ended its turn with an error",
}


def is_overtaken(entry: Entry, sent_at: float) -> bool:
    """Hooks run side by side, so an event may come in after a later one."""
    return entry.session is not None and 0 < entry.session.sent_at - sent_at < _OVERTAKEN_WITHIN


def follow(change: Change, event: HookEvent, sent_at: float) -> None:
    before = change.entry.session or KeyboardSession(sent_at)
    transcript = event.transcript or before.transcript
    after = replace(_after(before, event, change.now), sent_at=sent_at, transcript=transcript)
    if change.entry.state == "stalled":
        change.note("revive", "its agent sent an event")
    after = replace(after, forgotten_at=change.now + FORGOTTEN_AFTER)
    change.set(session=after, state="active", stall=None, updated_at=change.now)
    change.set(checkpoint_at=change.now + change.entry.interval, excused=judge.gone(change.entry))
    if event.kind == "end":
        word = Evidence("its agent said that the session has ended", "unverified")
        change.note("complete", "the session has ended", [word.text])
        states.take_evidence(change, [word])
        states.declare(change, "completed")
    elif after.wait and after.wait != before.wait:
        change.note("wait", _NOTES[after.wait.cause])
    elif before.wait and not after.wait:
        change.note("update", "works again")


def ring_at(entry: Entry, ring_after: float) -> float | None:
    wait = entry.owner_wait
    return wait.since + wait.clock_moved + ring_after if wait and wait.rings else None


def is_about_to_notify(entry: Entry, ring_after: float, now: float) -> bool:
    due = ring_at(entry, ring_after)
    return bool(entry.session) and bool(judge.suspicion(entry, now) or (due and now >= due))


def check(change: Change, ring_after: float, now: float, was_interrupted: bool) -> None:
    entry = change.entry
    if (session := entry.session) is None:
        return
    if judge.gone(entry):  # Most often its owner has closed the terminal.
        _close(change, "its process has ended")
    elif was_interrupted and is_about_to_notify(entry, ring_after, now):
        wait = OwnerWait("interrupt", change.now, rings=False)
        change.set(session=replace(session, wait=wait, turn_began_at=None))
        change.note("wait", _NOTES[wait.cause])
    elif change.now >= (session.forgotten_at or entry.updated_at + FORGOTTEN_AFTER):
        _close(change, "its agent has sent no event for a day")
    elif session.wait and (due := ring_at(entry, ring_after)) and now >= due:
        change.set(session=replace(session, wait=replace(session.wait, rings=False)))
        change.tell(SessionWaits(entry.number, session.wait.since), session.wait.since, alert=False)


def _after(session: KeyboardSession, event: HookEvent, now: float) -> KeyboardSession:
    wait, began = session.wait, session.turn_began_at or event.turn_began_at
    match event.kind:
        case "prompt":
            return replace(session, wait=None, turn_began_at=now)
        case "work" if wait and event.sub_agent and not wait.is_a_dialog:
            return session  # It goes on in the background, and the turn is still over.
        case "work":
            return replace(session, wait=None, turn_began_at=began or now)
        case "permission" | "answer" if wait and wait.is_a_dialog:
            return session  # One dialog gives several events.
        case "permission" | "answer":
            return replace(session, wait=OwnerWait(event.kind, now, rings=True))
        case "idle" if wait and wait.cause != "start":
            return session  # Claude Code says so a minute after any turn, however short.
        case "idle":
            return replace(session, wait=OwnerWait("answer", now, rings=True), turn_began_at=None)
        case "turn" if wait and wait.cause in ("turn", "error") and not began:
            return session  # Its end is known already.
        case "turn" | "error":
            took = now - began if began else None
            is_long = took is not None and took > LONG_TURN
            # Whoever has started a turn and left expects work, so an error rings however soon.
            ended = OwnerWait(event.kind, now, is_long or event.kind == "error", took)
            return replace(session, wait=ended, turn_began_at=None)
        case "start" | "interrupt":
            return replace(
                session, wait=OwnerWait(event.kind, now, rings=False), turn_began_at=None
            )
    return session


def _close(change: Change, why: str) -> None:
    change.note("cancel", why)
    states.declare(change, "cancelled")
