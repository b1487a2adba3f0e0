"""`runvigil bridge`: a cycle's tracking and notices, for an orchestrator that is not ours."""

import os
from pathlib import Path
from typing import Annotated

import typer

from actions.base import clock
from actions.bridge import events
from actions.bridge.events import ESCALATE_AT
from actions.ledger import judge, requests
from actions.runs import output
from bot import records
from bot.app import App
from bot.commands import panels
from bot.ledger.views import ledger_context
from bot.terminal.verb import Json, with_app
from bot.texts.times import rfc3339
from store import ledger

verbs = typer.Typer(
    name="bridge",
    rich_help_panel=panels.AGENTS,
    help="Report an outside orchestrator's cycle, and have its progress told.",
)

AgentId = Annotated[str, typer.Argument(metavar="ID")]
Error = Annotated[str, typer.Argument(metavar="ERROR")]


async def reset(
    app: App,
    cycle: Annotated[str, typer.Argument(metavar="CYCLE")],
    mode: Annotated[str | None, typer.Argument(metavar="MODE")] = None,
) -> int:
    """Begin a new cycle. Agents of the last one that still run are cancelled in the ledger."""
    await events.reset(ledger_context(app), cycle, mode)
    return 0


async def phase(app: App, name: Annotated[str, typer.Argument(metavar="PHASE")]) -> int:
    """Enter IDLE, PLANNING, WORKING, REVIEWING or COMPLETE."""
    await events.enter(ledger_context(app), name)
    return 0


async def agent_start(
    app: App,
    agent: AgentId,
    model: Annotated[str | None, typer.Argument(metavar="MODEL")] = None,
    checkpoint: Annotated[str, typer.Option(metavar="WHEN", help="It stalls then.")] = "30m",
) -> int:
    """Record that an agent has started, and print the id of its ledger entry."""
    due = requests.checkpoint(checkpoint, app.settings.zone, clock.now().at)
    print(await events.start(ledger_context(app), agent, model, due))
    return 0


async def complete(
    app: App,
    agent: AgentId,
    summary: Annotated[str | None, typer.Argument(metavar="SUMMARY")] = None,
) -> int:
    """Record that an agent has succeeded. It is told with the next batch."""
    await events.complete(ledger_context(app), agent, summary)
    return 0


async def fail(
    app: App,
    agent: AgentId,
    error: Error,
    log: Annotated[str, typer.Argument(metavar="LOG", help="Its output, or a file of it.")] = "",
) -> int:
    """Record that an agent has failed, and raise its alert."""
    printed = output.end_of(Path(log)) if os.path.isfile(log) else log
    await events.fail(ledger_context(app), agent, error, printed)
    return 0


async def gap(
    app: App,
    agent: AgentId,
    cause: Annotated[str, typer.Argument(metavar="CAUSE")],
    fix: Annotated[str | None, typer.Argument(metavar="FIX")] = None,
    loops: Annotated[int, typer.Option(metavar="N", min=1, help="How many it may take.")] = 1,
) -> int:
    """Tell of a gap that a review has found in an agent's work."""
    await events.gap(ledger_context(app), agent, cause, fix, loops)
    return 0


async def batch(app: App) -> int:
    """Tell the successes that are waiting now, and not after 30 seconds."""
    await events.flush(ledger_context(app))
    return 0


async def bridge_error(app: App, error: Error) -> int:
    """Count an error of the orchestrator's own. The third raises an alert."""
    count = await events.note_error(ledger_context(app), error)
    print(f"error {count}" + (": escalated" if count == ESCALATE_AT else ""))
    return 0


async def status(app: App, as_json: Json = False) -> int:
    """Show the cycle's phase and its agents."""
    state = await events.current(app.store.read)
    board, agents = state.board, []
    for name, worker in board.workers.items():
        entry = await ledger.by_id(app.store.read, state.entries[name])
        is_stalled = entry and judge.standing(entry, clock.now()).effective_state == "stalled"
        facts = {"id": name, "state": "stalled" if is_stalled else worker.state}
        agents.append(
            facts | {"model": worker.model, "seconds": worker.seconds, "entry": state.entries[name]}
        )
    counts = {
        "done": len(board.named("done")),
        "failed": len(board.named("failed")),
        "total": len(agents),
    }
    if as_json:
        about = {"cycle": board.title, "mode": state.mode, "phase": board.phase}
        since = {"phase_since": rfc3339(board.phase_since), "errors": state.errors}
        records.show({**about, **since, **counts, "agents": agents})
    else:
        print(f"{board.title}: {board.phase} · {counts['done']}/{counts['total']} done")
        for agent in agents:
            print(f"{agent['id']} {agent['state']} · {agent['entry']}")
    return 0


for verb in (reset, status, phase, agent_start, complete, fail, gap, batch, bridge_error):
    verbs.command(verb.__name__.replace("_", "-"))(with_app(verb))
