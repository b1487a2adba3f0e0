"""What callers do to an entry. Each reads files and watches first, then commits one change."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from actions.base import clock
from actions.base.durations import MINUTE
from actions.base.errors import GitError
from actions.base.refusal import Refusal
from actions.base.values import usable_id
from actions.ledger import (
    changes,
    evidence,
    judge,
    polling,
    promises,
    sessions,
    states,
    supervision,
)
from actions.ledger.changes import Change, changing
from actions.ledger.context import LedgerContext
from actions.ledger.git_watch import uncommitted
from actions.ledger.hook_event import HookEvent
from actions.ledger.hook_setup import HookedAgent
from actions.ledger.message_parser import NewPromise
from actions.ledger.requests import ROLES, STATES, Checkpoint, NewEntry, Update, one_of
from actions.ledger.watch_poller import first_baselines
from actions.ledger.watches import WORKER_KINDS, targets, without
from store import ledger
from store.database import Writer
from store.ledger import Baseline, Entry, Evidence, Mode, ProgressKind, Supervision, split_watch

MOST_WATCHES = 20
MAIN_SESSION = "main-session"

_LABELS = ("cycle", "target", "session_ref", "liveness_method", "recovery_plan")
EVENTS = {"completed": "complete", "failed": "fail", "cancelled": "cancel"}
TURN_SILENCE = 30 * MINUTE
"""How long a turn may go with no event. `work update --checkpoint` changes it for one session."""


async def start(context: LedgerContext, asked: NewEntry) -> Entry:
    baselines = _within_limit(await first_baselines(context, asked.watches))
    pieces = await evidence.examine(context, asked.evidence, baselines)
    async with context.store.write() as tx:
        return await open_entry(tx, context, asked, baselines, pieces)


async def open_entry(
    tx: Writer,
    context: LedgerContext,
    asked: NewEntry,
    baselines: dict[str, Baseline] | None = None,
    pieces: Sequence[Evidence] = (),
) -> Entry:
    labels = {n: context.text(getattr(asked, n), f"--{n.replace('_', '-')}") for n in _LABELS}
    number, entry_id = await _new_id(tx, asked.id)
    now = clock.now()
    entry = Entry(
        number,
        entry_id,
        "planned",
        role=one_of(asked.role, ROLES, "role"),
        started_at=now.at,
        updated_at=now.at,
        checkpoint_at=asked.checkpoint.due(now.at),
        interval=asked.checkpoint.interval,
        public=asked.public,
        watches=baselines or {},
        **labels,  # type: ignore[arg-type]
    )
    await ledger.add(tx, entry)
    change = Change(entry, now)
    note = context.text(asked.note or "session recorded", "--note")
    change.note("start", note, [piece.text for piece in pieces])
    states.take_evidence(change, pieces, slack=states.HEAD_START)
    change.set(state="planned", checkpoint_at=entry.checkpoint_at)
    states.declare(change, one_of(asked.state, STATES, "state"))
    await changes.commit(tx, change)
    return change.entry


async def update(context: LedgerContext, entry_id: str, asked: Update) -> Entry:
    state = one_of(asked.state, STATES, "state") if asked.state is not None else None
    kind = EVENTS.get(state or "", "update")
    kind = kind if asked.event is None else usable_id(asked.event, "event")
    note = context.text(asked.note, "--note")
    entry = await _refreshed(context, entry_id)
    baselines = await first_baselines(context, asked.watches)
    pieces = await evidence.examine(context, asked.evidence, [*entry.watches, *baselines])
    async with changing(context.store, entry_id) as change:
        change.note(kind, note, [piece.text for piece in pieces])
        _move_session(context, change, asked.session_ref, baselines)
        states.take_evidence(change, pieces)
        if asked.checkpoint:
            if change.entry.state == "active":
                states.stall_if_due(change)  # Or a late word would hide a stall from the service.
            if state not in EVENTS:
                states.refuse_if_stalled(change.entry)
            _set_checkpoint(change, asked.checkpoint)
        if state or (asked.checkpoint and change.entry.state == "active"):
            states.declare(change, state or "active")
    return change.entry


async def restart(context: LedgerContext, entry_id: str, asked: Update) -> Entry:
    """Record a new attempt. It starts nothing: that is for whoever follows the recovery plan."""
    entry = await changes.find_open(context.store.read, entry_id)
    for folder in targets(entry.watches, "git"):
        _refuse_if_dirty(entry, folder)
    baselines = await first_baselines(context, asked.watches)
    async with changing(context.store, entry_id) as change:
        # A session may come back under its key. A process or a run never does.
        lost = judge.gone(change.entry)
        kept = {w: {} if w in lost else baseline for w, baseline in change.entry.watches.items()}
        ended = [watch for watch in lost if split_watch(watch)[0] != "openclaw"]
        change.set(watches={watch: kept[watch] for watch in kept if watch not in ended})
        _move_session(context, change, asked.session_ref, baselines)
        _start_over(context, change, "restart", asked)
        change.supervise(stagnant=0, code=None, checked_at=change.now)
        change.supervise(nudged=None, reached=None, promises=0)
    return change.entry


async def take_over(context: LedgerContext, entry_id: str, asked: Update) -> Entry:
    """Stop watching and nudging the old worker. The work's files and probes are still watched."""
    async with changing(context.store, entry_id) as change:
        change.set(watches=without(change.entry.watches, *WORKER_KINDS))
        _move_session(context, change, asked.session_ref or MAIN_SESSION, {})
        _start_over(context, change, "take-over", asked)
        if change.entry.supervision:
            supervision.stop(change, change.entry.supervision)
    return change.entry


async def promise(context: LedgerContext, entry_id: str, promised: NewPromise) -> Entry:
    promised = replace(
        promised,
        goal=context.text(promised.goal, "--goal"),
        deliverable=context.text(promised.deliverable, "--deliverable"),
        reason=promised.reason and context.text(promised.reason, "--reason"),
    )
    await _refreshed(context, entry_id)  # What was done before it must not seem to keep it.
    async with changing(context.store, entry_id) as change:
        promises.make(change, promised, context.settings, change.now)
    return change.entry


async def supervise(
    context: LedgerContext,
    entry_id: str,
    mode: Mode,
    progress: Sequence[ProgressKind],
    escalate_after: int,
    every: float,
    nudge_action: str | None = None,
) -> Entry:
    """Start supervising an entry. A supervision that it already has is replaced."""
    action = context.launch(nudge_action).name if nudge_action is not None else None
    await _refreshed(context, entry_id)
    async with changing(context.store, entry_id) as change:
        kinds, now = sorted(set(progress)), change.now
        change.set(supervision=Supervision(mode, kinds, escalate_after, every, now, now, action))
        change.note(
            "supervise", f"{mode}, for {', '.join(kinds)}, escalating after {escalate_after}"
        )
    return change.entry


async def stop_supervising(context: LedgerContext, entry_id: str) -> Entry:
    await _refreshed(context, entry_id)
    async with changing(context.store, entry_id) as change:
        if change.entry.supervision is None:
            raise Refusal(f"{change.entry.id} is not supervised", "There is nothing to stop.")
        supervision.stop(change, change.entry.supervision)
    return change.entry


async def record_hook_event(
    context: LedgerContext,
    agent: HookedAgent,
    event: HookEvent,
    sent_at: float,
    process: dict[str, Baseline],
) -> None:
    """Apply an event to its session's entry, which is opened if there is none."""
    session_ref = context.masked(f"{agent.name}:{event.session}")
    async with context.store.write() as tx:
        entry = await ledger.of_session(tx, session_ref)
        if entry and sessions.is_overtaken(judge.adjusted_for_sleep(entry, clock.now()), sent_at):
            return
        if entry is None or not entry.is_open:
            if entry and event.kind == "end":
                return
            folder = context.masked(event.folder).strip() or "a folder"
            new = NewEntry(
                cycle=agent.title,
                role="Development",
                target=folder,
                session_ref=session_ref,
                checkpoint=Checkpoint(TURN_SILENCE),
                liveness_method="events from its hooks",
                recovery_plan="Look at its terminal",
            )
            entry = await open_entry(tx, context, new)
        change = await changes.begin(tx, entry)
        if process:  # A resumed session has a new process.
            change.set(watches=without(entry.watches, "pid") | process)
        sessions.follow(change, event, sent_at)
        await changes.commit(tx, change)


async def _refreshed(context: LedgerContext, entry_id: str) -> Entry:
    entry = await changes.find_open(context.store.read, entry_id)
    await polling.refresh(context, [entry])
    return entry


async def _new_id(tx: Writer, wanted: str | None) -> tuple[int, str]:
    number = await ledger.last_number(tx) + 1
    if wanted is not None:
        if await ledger.by_id(tx, usable_id(wanted, "id")):
            raise Refusal("That id is taken", "Choose another, or update that entry.", wanted)
        return number, wanted
    while await ledger.by_id(tx, f"work-{number}"):
        number += 1
    return number, f"work-{number}"


def _move_session(
    context: LedgerContext, change: Change, session_ref: str | None, baselines: dict[str, Baseline]
) -> None:
    """If the old session was watched, the watch follows the work to the new one."""
    watched = baselines | change.entry.watches
    if session_ref is not None:
        old, new = change.entry.session_ref, context.text(session_ref, "--session-ref")
        if (
            new != old
            and watched.pop(f"openclaw:{old}", None) is not None
            and new.startswith("agent:")
        ):
            watched.setdefault(f"openclaw:{new}", {})
        change.set(session_ref=new, session=change.entry.session if new == old else None)
    change.set(watches=_within_limit(watched))


def _start_over(context: LedgerContext, change: Change, kind: str, asked: Update) -> None:
    change.note(kind, context.text(asked.note, "--note"))
    change.set(state="planned", stall=None, excused=[], promise=None)
    _set_checkpoint(change, asked.checkpoint or Checkpoint(change.entry.interval))
    states.declare(change, "active")


def _set_checkpoint(change: Change, checkpoint: Checkpoint) -> None:
    change.set(checkpoint_at=checkpoint.due(change.now), interval=checkpoint.interval)


def _refuse_if_dirty(entry: Entry, folder: str) -> None:
    try:
        dirty = uncommitted(Path(folder))
    except GitError:
        remedy = "Put it back, or cancel this entry and start another."
        raise Refusal("git cannot tell whether the worktree is clean", remedy, folder) from None
    if dirty:
        remedy = (
            f"Commit or stash {dirty[0]!r} and the rest, or: runvigil work take-over {entry.id}"
        )
        raise Refusal("The worktree is dirty, and a restart could lose that work", remedy, folder)


def _within_limit(watched: dict[str, Baseline]) -> dict[str, Baseline]:
    if len(watched) > MOST_WATCHES:
        raise Refusal(f"An entry has at most {MOST_WATCHES} watches", "Use a wider glob.")
    return watched
