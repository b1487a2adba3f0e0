"""Brings the ledger up to date: read the watches, judge, and commit what follows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from actions.base import clock
from actions.base.durations import HOUR, MINUTE
from actions.base.refusal import Refusal
from actions.ledger import change as changes
from actions.ledger import hook_event, judge, promises, sessions, states, supervision, watches
from actions.ledger.change import Change
from actions.ledger.context import LedgerContext
from actions.ledger.supervision import Conclusion
from actions.ledger.watch_poller import GIVEN_UP_AFTER, Key, Look, WatchPoller
from store import ledger
from store.database import Store
from store.ledger import Entry, WatchState, split_watch

TIMEOUT = 3.0
"""How long a round waits for its slowest watch. A stall is due within ten seconds."""
LAST_READING = 6.0
"""How long past the checkpoint a reading may take. With one more round, that is still in time."""

_PROBE_GAPS = (5.0, 10 * MINUTE)
_LONGEST_GAP_WHILE_STALLED = HOUR


async def poll_all(context: LedgerContext, poller: WatchPoller) -> list[Entry]:
    """The service's round over all open entries. Returns them as they now are."""
    now = clock.now()
    entries = await ledger.still_open(context.store.read)
    awake = [judge.awake(entry, now) for entry in entries]
    looks = await poller.look(context, _sights(awake, probes_at=now.at), TIMEOUT)
    ring_after = context.settings.ring_after
    due = [entry for entry in awake if sessions.is_about_to_be_told(entry, ring_after, now.at)]
    interrupted = await hook_event.interrupted_among(due)

    def decide(change: Change) -> None:
        _take_in(context, change, looks)
        looked_at = change.time_of(now)
        sessions.check(change, ring_after, looked_at, change.entry.number in interrupted)
        entry = change.entry
        is_reading = poller.awaits((entry.number, watch) for watch in entry.watches)
        # By the time at which the watches were read: what is due later gets a look of its own.
        if why := judge.suspicion(entry, looked_at):
            may_yet_show = why.cause == "checkpoint" and (is_reading or _is_owed_a_probe(entry))
            if not may_yet_show or change.now >= entry.checkpoint_at + LAST_READING:
                states.stall(change, why)
        late_by = looked_at - supervision.next_check_at(change.entry)
        if late_by >= (GIVEN_UP_AFTER if is_reading else 0):
            supervision.check(change)

    return [change.entry for change in await _apply(context.store, entries, decide)]


async def refresh(context: LedgerContext, entries: Sequence[Entry]) -> None:
    """Take in the watches, probes aside, so that a verb is true with the service down."""
    with closing(WatchPoller()) as poller:
        looks = await poller.look(context, _sights(entries, probes_at=None), TIMEOUT)
    await _apply(context.store, entries, lambda change: _take_in(context, change, looks))


async def check_now(context: LedgerContext, entry_id: str) -> Conclusion:
    """Make one check now."""
    entry = _supervised(await changes.find_open(context.store.read, entry_id))
    wanted = {(entry.number, watch): sight for watch, sight in entry.watches.items()}
    with closing(WatchPoller()) as poller:
        looks = await poller.look(context, wanted, GIVEN_UP_AFTER)
    async with changes.changing(context.store, entry_id) as change:
        _supervised(change.entry)
        _take_in(context, change, looks)
        states.stall_if_due(change)
        return supervision.check(change)


async def stall_the_overdue(store: Store) -> list[Entry]:
    done = await _apply(store, await ledger.still_open(store.read), states.stall_if_due)
    return [change.entry for change in done if change.entry.stalls > change.before.stalls]


async def _apply(
    store: Store, entries: Sequence[Entry], decide: Callable[[Change], None]
) -> list[Change]:
    """Decide once with no lock, and again under the lock for the few entries with news."""
    now = clock.now()
    decided = [Change(entry, now) for entry in entries]
    for change in decided:
        decide(change)
    if any(change.is_news for change in decided):
        async with store.write() as tx:
            latest = {entry.number: entry for entry in await ledger.still_open(tx)}
            for place, draft in enumerate(decided):
                if draft.is_news and (entry := latest.get(draft.entry.number)):
                    change = decided[place] = await changes.begin(tx, entry)
                    decide(change)
                    await changes.commit(tx, change)
                elif draft.is_news:
                    decided[place] = Change(draft.before, now)  # It has ended meanwhile.
    return decided


def _take_in(context: LedgerContext, change: Change, looks: Mapping[Key, Look]) -> None:
    was_stalled, found = change.entry.state == "stalled", []
    for watch, sight in change.entry.watches.items():
        look = looks.get((change.entry.number, watch))
        if look is None or _known(look.before) != _known(sight):
            continue  # Someone else has taken in a reading since, and this one would count twice.
        reading = look.reading
        change.set(watches=change.entry.watches | {watch: reading.sight})
        found += [replace(piece, text=context.masked(piece.text)) for piece in reading.evidence]
        heard = change.entry.supervision.heard if change.entry.supervision else None
        if heard is not None:
            unheard = (said for said in reading.talk if said.id not in heard)
            talk = [replace(said, text=context.masked(said.text)) for said in unheard]
            promises.hear(change, talk, context.settings)
    change.set(excused=[w for w in change.entry.excused if w in judge.gone(change.entry)])
    states.take_evidence(change, found)
    if kept := [piece.text for piece in change.evidence if piece.source == ledger.SEEN]:
        is_revived = was_stalled and change.entry.state != "stalled"
        change.note("revive" if is_revived else ledger.SEEN, "a watch saw a change", kept)


def _known(sight: WatchState) -> WatchState:
    return {name: value for name, value in sight.items() if name != "unknown"}


def _sights(entries: Sequence[Entry], probes_at: float | None) -> dict[Key, WatchState]:
    return {
        (entry.number, watch): sight
        for entry in entries
        for watch, sight in entry.watches.items()
        if split_watch(watch)[0] != "action"
        or (probes_at is not None and _is_time_to_probe(entry, sight, probes_at))
    }


def _is_time_to_probe(entry: Entry, sight: WatchState, now: float) -> bool:
    """A probe is a whole run, so it goes twice an interval, and before anything is decided."""
    shortest, longest = _PROBE_GAPS
    last: float = sight.get("at", 0)
    gap = min(max(entry.interval / 2, shortest), longest)
    if entry.state == "stalled":  # The longer the silence, the rarer.
        return now >= last + max(gap, min(last - entry.checkpoint_at, _LONGEST_GAP_WHILE_STALLED))
    return any(
        last < due <= now
        for due in (last + gap, entry.checkpoint_at, supervision.next_check_at(entry))
    )


def _is_owed_a_probe(entry: Entry) -> bool:
    """One that began before the checkpoint may have missed a change that came in time."""
    probes = watches.targets(entry.watches, "action")
    return any(entry.watches[f"action:{p}"].get("at", 0) < entry.checkpoint_at for p in probes)


def _supervised(entry: Entry) -> Entry:
    if entry.supervision is None:
        remedy = f"Start that first: runvigil work supervise {entry.id}"
        raise Refusal(f"{entry.id} is not supervised", remedy)
    return entry
