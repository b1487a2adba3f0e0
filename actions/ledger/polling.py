"""Brings the ledger up to date: read the watches, judge, and commit what follows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from actions.base import clock
from actions.base.durations import HOUR, MINUTE
from actions.base.refusal import Refusal
from actions.ledger import (
    changes,
    hook_event,
    judge,
    promises,
    sessions,
    states,
    supervision,
    watches,
)
from actions.ledger.changes import Change
from actions.ledger.context import LedgerContext
from actions.ledger.supervision import Conclusion
from actions.ledger.watch_poller import GIVEN_UP_AFTER, Polled, WatchKey, WatchPoller
from store import ledger
from store.database import Store
from store.ledger import Baseline, Entry, split_watch

TIMEOUT = 3.0
"""How long a round waits for its slowest watch. A stall is due within ten seconds."""
LAST_READING = 6.0
"""How long past the checkpoint a reading may take. With one more round, that is still in time."""

_PROBE_GAPS = (5.0, 10 * MINUTE)
_LONGEST_GAP_WHILE_STALLED = HOUR


async def poll_all(context: LedgerContext, poller: WatchPoller) -> list[Entry]:
    """Read and judge every open entry, for the service. Return the entries as they now are."""
    now = clock.now()
    entries = await ledger.still_open(context.store.read)
    adjusted = [judge.adjusted_for_sleep(entry, now) for entry in entries]
    polled = await poller.poll(context, _due_watches(adjusted, probes_at=now.at), TIMEOUT)
    ring_after = context.settings.ring_after
    due = [entry for entry in adjusted if sessions.is_about_to_notify(entry, ring_after, now.at)]
    interrupted = await hook_event.interrupted_among(due)

    def decide(change: Change) -> None:
        _apply_readings(context, change, polled)
        polled_at = change.time_of(now)
        sessions.check(change, ring_after, polled_at, change.entry.number in interrupted)
        entry = change.entry
        is_reading = poller.awaits((entry.number, watch) for watch in entry.watches)
        # Judge as of when the watches were read. What is due later gets a reading of its own.
        if why := judge.suspicion(entry, polled_at):
            may_yet_show = why.cause == "checkpoint" and (is_reading or _is_owed_a_probe(entry))
            if not may_yet_show or change.now >= entry.checkpoint_at + LAST_READING:
                states.stall(change, why)
        late_by = polled_at - supervision.next_check_at(change.entry)
        if late_by >= (GIVEN_UP_AFTER if is_reading else 0):
            supervision.check(change)

    return [change.entry for change in await _decide_and_commit(context.store, entries, decide)]


async def refresh(context: LedgerContext, entries: Sequence[Entry]) -> None:
    """Read the watches other than probes, so that a verb is true with the service down."""
    with closing(WatchPoller()) as poller:
        polled = await poller.poll(context, _due_watches(entries, probes_at=None), TIMEOUT)
    await _decide_and_commit(
        context.store, entries, lambda change: _apply_readings(context, change, polled)
    )


async def check_now(context: LedgerContext, entry_id: str) -> Conclusion:
    """Make one check of a supervised entry, whether or not one is due."""
    entry = _supervised(await changes.find_open(context.store.read, entry_id))
    wanted = {(entry.number, watch): baseline for watch, baseline in entry.watches.items()}
    with closing(WatchPoller()) as poller:
        polled = await poller.poll(context, wanted, GIVEN_UP_AFTER)
    async with changes.changing(context.store, entry_id) as change:
        _supervised(change.entry)
        _apply_readings(context, change, polled)
        states.stall_if_due(change)
        return supervision.check(change)


async def stall_the_overdue(store: Store) -> list[Entry]:
    done = await _decide_and_commit(store, await ledger.still_open(store.read), states.stall_if_due)
    return [change.entry for change in done if change.entry.stalls > change.before.stalls]


async def _decide_and_commit(
    store: Store, entries: Sequence[Entry], decide: Callable[[Change], None]
) -> list[Change]:
    """Decide once with no lock, and again under the lock for the few entries that change."""
    now = clock.now()
    decided = [Change(entry, now) for entry in entries]
    for change in decided:
        decide(change)
    if any(change.has_effect for change in decided):
        async with store.write() as tx:
            latest = {entry.number: entry for entry in await ledger.still_open(tx)}
            for place, draft in enumerate(decided):
                if draft.has_effect and (entry := latest.get(draft.entry.number)):
                    change = decided[place] = await changes.begin(tx, entry)
                    decide(change)
                    await changes.commit(tx, change)
                elif draft.has_effect:
                    decided[place] = Change(draft.before, now)  # It has ended meanwhile.
    return decided


def _apply_readings(
    context: LedgerContext, change: Change, polled: Mapping[WatchKey, Polled]
) -> None:
    was_stalled, found = change.entry.state == "stalled", []
    for watch, baseline in change.entry.watches.items():
        result = polled.get((change.entry.number, watch))
        if result is None or _comparable(result.before) != _comparable(baseline):
            continue  # Someone else has taken in a reading since, and this one would count twice.
        reading = result.reading
        change.set(watches=change.entry.watches | {watch: reading.baseline})
        found += [replace(piece, text=context.masked(piece.text)) for piece in reading.evidence]
        heard = change.entry.supervision.heard if change.entry.supervision else None
        if heard is not None:
            unheard = (said for said in reading.messages if said.id not in heard)
            messages = [replace(said, text=context.masked(said.text)) for said in unheard]
            promises.take_messages(change, messages, context.settings)
    change.set(excused=[w for w in change.entry.excused if w in judge.gone(change.entry)])
    states.take_evidence(change, found)
    if kept := [piece.text for piece in change.evidence if piece.source == ledger.SEEN]:
        is_revived = was_stalled and change.entry.state != "stalled"
        change.note("revive" if is_revived else ledger.SEEN, "a watch saw a change", kept)


def _comparable(baseline: Baseline) -> Baseline:
    return {name: value for name, value in baseline.items() if name != "unknown"}


def _due_watches(entries: Sequence[Entry], probes_at: float | None) -> dict[WatchKey, Baseline]:
    return {
        (entry.number, watch): baseline
        for entry in entries
        for watch, baseline in entry.watches.items()
        if split_watch(watch)[0] != "action"
        or (probes_at is not None and _is_time_to_probe(entry, baseline, probes_at))
    }


def _is_time_to_probe(entry: Entry, baseline: Baseline, now: float) -> bool:
    """A probe is a whole run, so it runs only twice an interval, and before each deadline."""
    shortest, longest = _PROBE_GAPS
    last: float = baseline.get("at", 0)
    gap = min(max(entry.interval / 2, shortest), longest)
    if entry.state == "stalled":  # The longer the silence, the rarer.
        return now >= last + max(gap, min(last - entry.checkpoint_at, _LONGEST_GAP_WHILE_STALLED))
    return any(
        last < due <= now
        for due in (last + gap, entry.checkpoint_at, supervision.next_check_at(entry))
    )


def _is_owed_a_probe(entry: Entry) -> bool:
    """A probe that began before the checkpoint may have missed a change that came in time."""
    probes = watches.targets(entry.watches, "action")
    return any(entry.watches[f"action:{p}"].get("at", 0) < entry.checkpoint_at for p in probes)


def _supervised(entry: Entry) -> Entry:
    if entry.supervision is None:
        remedy = f"Start that first: runvigil work supervise {entry.id}"
        raise Refusal(f"{entry.id} is not supervised", remedy)
    return entry
