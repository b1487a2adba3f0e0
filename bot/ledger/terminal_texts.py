"""The ledger at the terminal, where nothing is shortened."""

import re
from collections.abc import Iterator, Mapping, Sequence

from actions.base.masking import readable
from actions.ledger.judge import Standing
from bot.ledger.texts import entry_line, headline, is_unverified, status_reason, supervised
from bot.texts.times import LocalTime
from store.ledger import EntryEvent, Evidence

UNSERVED = "⚠️ runvigil serve is not running: checks, nudges and alerts wait until it is"

_EMPTY = "No entries."
_ORDER = ("stalled", "active", "planned", "failed", "completed", "cancelled")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@]")


def listing(standings: Sequence[Standing], view: LocalTime) -> str:
    return "\n".join(entry_line(standing, view).text for standing in standings) or _EMPTY


def in_full(
    standing: Standing, pieces: Sequence[Evidence], events: Sequence[EntryEvent], view: LocalTime
) -> str:
    entry, state = standing.entry, standing.effective_state
    lines = [headline(entry, state).text]
    lines += [f"{what}: {text}" for what, text in _facts(standing, pieces, view)]
    lines += [f"{view.second(event.at)}  {event.kind}: {event.note}" for event in events]
    return readable("\n".join(lines))


def report(
    standings: Sequence[Standing], evidence: Mapping[int, Sequence[Evidence]], view: LocalTime
) -> str:
    lines = ["# Work ledger"] if standings else ["# Work ledger", "", _EMPTY]
    for state in _ORDER:
        if group := [standing for standing in standings if standing.effective_state == state]:
            lines += ["", f"## {state.capitalize()} ({len(group)})"]
        for standing in group:
            lines += ["", f"### `{standing.entry.id}`", ""]
            facts = _facts(standing, evidence[standing.entry.number], view)
            lines += [f"- {what}: {_as_text(text)}" for what, text in facts]
    return "\n".join(lines)


def self_test(held: Mapping[str, bool]) -> str:
    head = "✅ work self-test passed" if all(held.values()) else "❌ work self-test failed"
    return "\n".join([head, *(f"{'ok' if ok else 'NOT ok'}: {what}" for what, ok in held.items())])


def _facts(
    standing: Standing, pieces: Sequence[Evidence], view: LocalTime
) -> Iterator[tuple[str, str]]:
    entry = standing.entry
    if entry.is_open or is_unverified(entry):
        yield "status", status_reason(standing, view)
    yield "cycle", entry.cycle
    yield "role", entry.role
    yield "target", entry.target
    yield "session", entry.session_ref
    yield "liveness", entry.liveness_method
    yield "recovery", entry.recovery_plan
    for watch, baseline in entry.watches.items():
        trouble = f" (unknown: {baseline['unknown']})" if "unknown" in baseline else ""
        yield "watch", watch + (trouble or (" (gone)" if baseline.get("gone") else ""))
    if entry.supervision:
        yield "supervised", supervised(entry.supervision)
    if promise := entry.promise:
        yield "promise", f"{promise.goal}: {promise.deliverable} by {view.minute(promise.due_at)}"
    for piece in pieces:
        if piece.standing == "blocker":
            yield "blocker", piece.text.removeprefix("blocker:")
        else:
            yield "evidence", f"{piece.text} ({', '.join([piece.standing, *piece.cautions])})"


def _as_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(readable(text).split()))
