"""The board of a cycle that an outside orchestrator runs. Each call is one transaction."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import get_args

from actions.agents.cycle.board import Board, BoardNotice, Phase, Worker
from actions.base import clock
from actions.base.refusal import Refusal
from actions.ledger import changes, evidence, operations, requests, states
from actions.ledger.context import LedgerContext
from actions.ledger.requests import Checkpoint, NewEntry
from actions.runs.output import TAIL_LINES
from store import codec, ledger, marks
from store.database import Reader, Writer
from store.ledger import EntryState, Evidence

ESCALATE_AT = 3
MOST_AGENTS = 200

_MARK = ("bridge", "cycle")
_LONGEST_NAME = 64


class BridgeEscalated(BoardNotice, kind="bridge_escalated"):
    errors: int
    error: str


class GapReported(BoardNotice, kind="bridge_gap"):
    agent: str
    cause: str
    fix: str | None
    loop: int
    loops: int


@dataclass
class Bridge:
    """The cycle that is being reported. It is stored as one mark."""

    board: Board
    mode: str | None = None
    errors: int = 0
    entries: dict[str, str] = field(default_factory=dict)
    """The id of each agent's ledger entry."""
    gaps: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For each agent, the causes that were found in each of its attempts, by the entry's id."""


async def current(db: Reader) -> Bridge:
    stored = await marks.get(db, *_MARK)
    return codec.load(Bridge, stored) if stored else _fresh("cycle", None)


async def reset(context: LedgerContext, cycle: str, mode: str | None) -> None:
    fresh = _fresh(_name(context, cycle, "CYCLE"), mode and _name(context, mode, "MODE"))
    async with _changing(context) as (tx, bridge):
        await bridge.board.flush(tx)
        for agent in bridge.board.named("running"):
            await _close(tx, bridge.entries[agent], "cancelled", "the bridge was reset", [])
        vars(bridge).update(vars(fresh))


async def enter(context: LedgerContext, word: str) -> None:
    phase: Phase = requests.one_of(word, get_args(Phase), "phase")
    async with _changing(context) as (tx, bridge):
        if phase != bridge.board.phase:
            await bridge.board.enter(tx, phase, clock.now().at)


async def start(
    context: LedgerContext, agent: str, model: str | None, checkpoint: Checkpoint
) -> str:
    """Open a ledger entry that stalls if the agent never reports, and return its id."""
    agent, model = _name(context, agent, "ID"), model and _name(context, model, "MODEL")
    async with _changing(context) as (tx, bridge):
        board = bridge.board
        if agent not in board.workers and len(board.workers) >= MOST_AGENTS:
            raise Refusal(f"A cycle has at most {MOST_AGENTS} agents", "Reset the bridge.")
        if agent not in board.named("running"):
            new = NewEntry(
                cycle=board.title,
                role="Development",
                target=agent,
                session_ref=f"bridge:{agent}",
                checkpoint=checkpoint,
                liveness_method="a report to the bridge",
                recovery_plan="Look at the agent, then report it as complete or failed",
            )
            bridge.entries[agent] = (await operations.open_entry(tx, context, new)).id
            board.start(agent, model, clock.now().at)
    return bridge.entries[agent]


async def complete(context: LedgerContext, agent: str, summary: str | None) -> None:
    said = context.masked(summary or "").strip()[:500]
    pieces = await evidence.examine(context, [f"reported to the bridge: {said or 'complete'}"], [])
    async with _changing(context) as (tx, bridge):
        if agent := _running(context, bridge, agent, "done"):
            bridge.board.workers[agent].about = said if said and context.may_quote else None
            await bridge.board.succeed(tx, agent, clock.now().at)
            await _close(tx, bridge.entries[agent], "completed", said or "complete", pieces)


async def fail(context: LedgerContext, agent: str, error: str, log: str) -> None:
    reason = context.masked(error).strip()[:500]
    lines = [line[:200] for line in context.masked(log).splitlines() if line.strip()]
    tail = lines[-TAIL_LINES:] if context.may_quote else []
    async with _changing(context) as (tx, bridge):
        if agent := _running(context, bridge, agent, "failed"):
            await bridge.board.fail(tx, agent, clock.now().at, reason=reason, tail=tail)
            await _close(tx, bridge.entries[agent], "failed", reason, [])


async def gap(context: LedgerContext, agent: str, cause: str, fix: str | None, loops: int) -> None:
    """Report a gap. A loop is one attempt of the agent's in which any gaps were found."""
    cause = context.text(cause, "CAUSE")[:500]
    fix = context.masked(fix).strip()[:500] if fix and context.may_quote else None
    async with _changing(context) as (tx, bridge):
        agent = _worker(context, bridge, agent).name
        attempts = bridge.gaps.setdefault(agent, {})
        if cause not in (known := attempts.setdefault(bridge.entries[agent], [])):
            known.append(cause)
            await bridge.board.flush(tx)
            told = GapReported(bridge.board.title, agent, cause, fix, len(attempts), loops)
            await bridge.board.tell(tx, told, clock.now().at)


async def flush(context: LedgerContext) -> None:
    async with _changing(context) as (tx, bridge):
        await bridge.board.flush(tx)


async def note_error(context: LedgerContext, error: str) -> int:
    """Count an orchestrator's error, and return the count. Only the third raises an alert."""
    async with _changing(context) as (tx, bridge):
        bridge.errors += 1
        if bridge.errors == ESCALATE_AT:
            told = BridgeEscalated(bridge.board.title, bridge.errors, context.masked(error)[:500])
            await bridge.board.tell(tx, told, clock.now().at, alert=True)
    return bridge.errors


@asynccontextmanager
async def _changing(context: LedgerContext) -> AsyncIterator[tuple[Writer, Bridge]]:
    """Change the cycle under the write lock, so that concurrent calls all take effect."""
    async with context.store.write() as tx:
        yield tx, (bridge := await current(tx))
        await marks.put(tx, *_MARK, bridge)


async def _close(
    tx: Writer, entry_id: str, state: EntryState, note: str, pieces: list[Evidence]
) -> None:
    if (entry := await ledger.by_id(tx, entry_id)) and entry.is_open:
        change = await changes.begin(tx, entry)
        change.note(operations.EVENTS[state], note, [piece.text for piece in pieces])
        states.take_evidence(change, pieces)
        states.declare(change, state)
        change.notices.clear()  # The board tells of it.
        await changes.commit(tx, change)


def _running(context: LedgerContext, bridge: Bridge, word: str, outcome: str) -> str:
    """Return the agent's name, or nothing if this is the same report over again."""
    worker = _worker(context, bridge, word)
    if worker.state not in ("running", outcome):
        raise Refusal(f"That agent is already {worker.state}", "Start it again first.", word)
    return worker.name if worker.state == "running" else ""


def _worker(context: LedgerContext, bridge: Bridge, word: str) -> Worker:
    if (worker := bridge.board.workers.get(_name(context, word, "ID"))) is None:
        raise Refusal("Unknown agent", "Report it first with bridge agent-start.", word)
    return worker


def _fresh(title: str, mode: str | None) -> Bridge:
    now = clock.now().at
    return Bridge(
        board=Board(title=title, subject=f"bridge:{now}", began_at=now, phase_since=now), mode=mode
    )


def _name(context: LedgerContext, word: str, what: str) -> str:
    if len(name := context.text(word, what)) > _LONGEST_NAME:
        raise Refusal(f"{what} is over {_LONGEST_NAME} characters", "Shorten it.")
    return name
