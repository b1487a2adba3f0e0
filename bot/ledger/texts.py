"""The ledger as the operator sees it: lists, one entry, a stall, and how supervision came out."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from actions.base.durations import worded
from actions.ledger.judge import EntryOutcome, Standing
from bot.texts import cautions
from bot.texts.message import (
    Button,
    Line,
    Message,
    Span,
    code,
    counted,
    dotted,
    inert,
    line,
    message,
)
from bot.texts.paging import page_at
from bot.texts.problems import Style
from bot.texts.times import LocalTime
from store.ledger import Entry, Evidence, OwnerWait, Stall, Supervision, split_watch

PROBLEM_STYLES = {
    "stalled": Style(
        headline="{count} in the ledger stalled",
        headline_of_ends="{count} entries were stalled, and are no longer",
    )
}
ICONS = {
    "planned": "🗓",
    "active": "▶️",
    "stalled": "⚠️",
    "failed": "❌",
    "completed": "✅",
    "cancelled": "⏹",
}

LIST = Button("Work", ("work",))

_MISSING = {
    "git": "commit or diff",
    "file": "changed file",
    "run": "completed run",
    "action": "change online",
}
_WORKERS = {"pid": "process", "run": "run", "openclaw": "session"}

_RESULTS = {"success": "✅", "failure": "❌", "partial success": "🟡", "no change": "⚪️"}
_CAVEATS = {"unverified": " (unverified)", "old": " (older than the entry)"}
_LINK_OR_FOLDERS = re.compile(
    r"(https?://\S+)|(?:(?<=file:)//|(?<![\w/.])~?)/(?=[\w.])(?:[^\s/]+/)+(?=[^\s/])", re.ASCII
)
_PAGE = 8


def name(entry: Entry) -> Span:
    return inert(entry.id, 64)


def headline(entry: Entry, state: str) -> Line:
    """An entry that has completed on a run with cautions is no greener than that run."""
    kinds = cautions.in_brackets(entry.cautions if state == "completed" else [])
    return line(f"{cautions.ICON if kinds else ICONS[state]} ", name(entry), f" {state}", kinds)


def is_unverified(entry: Entry) -> bool:
    return entry.state == "completed" and not entry.has_proof


def status_reason(standing: Standing, view: LocalTime) -> str:
    entry = standing.entry
    if standing.stall:
        return _why_stalled(entry, standing.stall, entry.checkpoint_at, view)
    if is_unverified(entry):
        return "unverified: completed with no checked evidence of progress"
    if not entry.is_open:
        return entry.state
    if wait := entry.owner_wait:
        return f"{waiting(wait)} ({view.minute(wait.since)})"
    return "; ".join([f"checkpoint {view.minute(entry.checkpoint_at)}", *_unknowns(entry)[:1]])


def entry_line(standing: Standing, view: LocalTime) -> Line:
    entry, state = standing.entry, standing.effective_state
    caveat = _CAVEATS["unverified"] if is_unverified(entry) else None
    start = line(headline(entry, state), caveat)
    reason = status_reason(standing, view) if entry.is_open else view.minute(entry.updated_at)
    last_check = entry.supervision.code if entry.supervision else None
    place = inert(f"{entry.cycle} in {entry.target}", 50) if entry.session else None
    return dotted(start, place, inert(reason, 70), last_check) or start


def supervised(supervision: Supervision) -> str:
    count = f"{supervision.stagnant} of {supervision.escalate_after} stagnant"
    return f"{supervision.mode}, {supervision.code or 'no check yet'}, {count}"


def summary(still_open: Sequence[Standing]) -> Line | None:
    """One line for the status of runs, and none for an owner who keeps no ledger."""
    if not still_open:
        return None
    stalled = [standing.entry.id for standing in still_open if standing.stall]
    counts = [
        f"{count} {state}"
        for state in ("active", "planned", "stalled")
        if (count := sum(standing.effective_state == state for standing in still_open))
    ]
    named = line(": ", inert(", ".join(stalled), 70)) if stalled else None
    return line("⚠️ " if stalled else None, "work: ", " · ".join(counts), named)


def checked(still_open: Sequence[Standing], newly_stalled: int) -> Line | None:
    counts = summary(still_open)
    return counts and dotted(counts, f"{newly_stalled} newly stalled")


def listing(standings: Sequence[Standing], view: LocalTime, skip: int = 0) -> Message:
    head = summary([s for s in standings if s.entry.is_open]) or line(
        "The ledger has no open work."
    )
    worded_entry = partial(entry_line, view=view)
    listed = page_at(skip, standings, worded_entry, ["work"], most=_PAGE, above=[head])
    buttons = [_button(s.entry, s.entry.id) for s in listed.shown if s.entry.is_open]
    return message(*listed.lines, buttons=[*buttons, *listed.turns])


def record(standing: Standing, found: EntryOutcome, view: LocalTime, quotes: bool) -> Message:
    entry, state = standing.entry, standing.effective_state
    has_reason = entry.is_open or is_unverified(entry)
    reason = line(": ", inert(status_reason(standing, view), 160)) if has_reason else None
    supervision, promise = entry.supervision, entry.promise
    return message(
        line(headline(entry, state), reason),
        _task(entry),
        dotted(inert(entry.session_ref, 50), f"updated {view.ago(entry.updated_at)}", worth=40),
        line(f"supervised: {supervised(supervision)}", worth=85) if supervision else None,
        line(f"promise due {view.minute(promise.due_at)}", worth=80) if promise else None,
        *_evidence(found),
        *(line(_blocker(piece, quotes), worth=70) for piece in found.blockers[:2]),
        _recovery(entry) if standing.stall else None,
    )


def stalled(entry: Entry, stall: Stall, checkpoint_at: float, view: LocalTime) -> Message:
    why = _why_stalled(entry, stall, checkpoint_at, view)
    return message(
        line("⚠️ ", name(entry), " stalled: ", inert(why, 170)),
        _task(entry),
        line("expected: ", inert(entry.liveness_method, 80), worth=60),
        *(line(inert(unknown, 100), worth=70) for unknown in _unknowns(entry)[:1]),
        _recovery(entry),
        buttons=[_button(entry, "Details")],
    )


def escalated(
    entry: Entry, found: EntryOutcome, checks: int, quotes: bool, unheard: bool
) -> Message:
    risks = [line(f"no progress in {counted(checks, 'check')} in a row (E4)")]
    if unheard:
        risks.append(line("every nudge was lost, so the agent was never told"))
    return _report(entry, found, "🚨", risks, quotes, _recovery(entry))


def ended(entry: Entry, found: EntryOutcome, quotes: bool) -> Message:
    risks, standings = [], {piece.standing for piece in found.evidence}
    if "checked" not in standings:
        is_old = "old" in standings
        risks.append(line("nothing shows new work" if is_old else "no evidence could be checked"))
    if entry.is_open:
        step = line("advice: none. It is no longer supervised, and its checkpoint holds")
    elif entry.state == "failed":
        step = _recovery(entry)
    elif found.blockers:
        step = line("advice: see whether its blockers still matter")
    else:
        step = line("advice: review the evidence" if found.evidence else "advice: none")
    is_in_doubt = found.result == "success" and entry.cautions
    said = _report(
        entry, found, cautions.ICON if is_in_doubt else _RESULTS[found.result], risks, quotes, step
    )
    return replace(said, buttons=[])


def pathless(text: str) -> str:
    kind, target = split_watch(text)
    if kind in ("file", "git") and os.path.isabs(target):  # This one may have spaces in it.
        return f"{kind}:{os.path.basename(os.path.normpath(target))}"
    return _LINK_OR_FOLDERS.sub(r"\1", text)


def _report(
    entry: Entry, found: EntryOutcome, icon: str, risks: list[Line], quotes: bool, step: Line
) -> Message:
    risks = [
        *risks,
        *(_blocker(piece, quotes) for piece in found.blockers),
        *(line(inert(unknown, 70)) for unknown in _unknowns(entry)),
    ]
    task = line(name(entry), " · ", inert(entry.cycle, 40), " · ", inert(entry.target, 40))
    return message(
        line(f"{icon} task: ", task),
        line(f"result: {found.result}", cautions.in_brackets(entry.cautions)),
        *_evidence(found),
        *(line("risk: ", risk, worth=90 - 15 * place) for place, risk in enumerate(risks[:2])),
        step,
        buttons=[_button(entry, "Details")],
    )


def _why_stalled(entry: Entry, stall: Stall, checkpoint_at: float, view: LocalTime) -> str:
    if stall.watch:
        kind, target = split_watch(stall.watch)
        what = "has ended without completing" if kind == "run" else "cannot be found"
        return f"its {_WORKERS[kind]} {target} {what}"
    if stall.cause == "reported":
        return "reported as stalled, with no checked evidence since"
    kinds = {split_watch(watch)[0] for watch in entry.watches}
    missing = " or ".join(text for kind, text in _MISSING.items() if kind in kinds)
    missing = missing or ("event from its agent" if entry.session else "")
    # An import can move the checkpoint of an entry that stays stalled.
    when = f", {view.minute(checkpoint_at)}" if checkpoint_at <= view.now else ""
    every = worded(entry.interval)
    return f"no {missing or 'checked evidence'} by its checkpoint{when} (every {every})"


def _unknowns(entry: Entry) -> list[str]:
    return [
        f"{pathless(watch)} is unknown: {baseline['unknown']}"
        for watch, baseline in entry.watches.items()
        if "unknown" in baseline
    ]


def _task(entry: Entry) -> Line | None:
    return dotted(inert(entry.cycle, 50), inert(entry.role, 20), inert(entry.target, 50), worth=65)


def _evidence(found: EntryOutcome) -> list[Line]:
    """Evidence that reads alike is named once: a watched file may have been handed in as well."""
    pieces: dict[str, Evidence] = {}
    for piece in found.evidence:
        pieces.setdefault(pathless(piece.text), piece)
    return [
        line("evidence: ", code(text, 60), _CAVEATS.get(piece.standing), worth=80 - 15 * place)
        for place, (text, piece) in enumerate(list(pieces.items())[:3])
    ]


def _blocker(piece: Evidence, quotes: bool) -> Line:
    """What an agent says in its session is output, and stays here unless output is shared."""
    if piece.source == "said" and not quotes:
        return line("a blocker, shown by ", code("runvigil work status"))
    return line(code(pathless(piece.text), 80))


def _recovery(entry: Entry) -> Line:
    return line("advice: ", inert(entry.recovery_plan, 160))


def _button(entry: Entry, label: str) -> Button:
    return Button(label, ("work", str(entry.number)))


def waiting(wait: OwnerWait) -> str:
    turn = f"a turn of {worded(wait.turn_took)}" if wait.turn_took else "its turn"
    return {
        "start": "waits for a prompt",
        "interrupt": "waits for a prompt",
        "permission": "waits for a permission",
        "answer": "waits for your answer",
        "turn": f"has ended {turn}",
        "error": f"has ended {turn} with an error",
    }[wait.cause]


def ring(entry: Entry, wait: OwnerWait, view: LocalTime) -> Message:
    who = line(inert(entry.cycle, 40), " in ", inert(entry.target, 80))
    return message(
        line("🔔 ", who, f" {waiting(wait)}"),
        line(f"nothing has happened since {view.minute(wait.since)}"),
    )
