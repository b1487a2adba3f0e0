"""An input's first line names an agent, or `hook`. The rest is what that prints."""

import json
import random
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC
from pathlib import Path
from types import SimpleNamespace

from actions.agents.agent import question, resets
from actions.agents.agent.adapter import StreamState
from actions.agents.agent.stream import ADAPTERS
from actions.agents.agent.turn import CustomTurn, StreamTurn
from actions.driver.answers import InvalidAnswer
from actions.driver.outcome import Failure
from actions.ledger import hook_event, hook_setup, operations
from bot.ledger.views import ledger_context
from store import codec, ledger
from store.report import Report
from tests.fuzz import hub

WATCHED = (
    "actions.agents.agent",
    "actions.ledger.hook",
    "actions.ledger.operations",
    "actions.ledger.sessions",
)


def _captures():
    for file in sorted(Path(__file__).parents[1].glob("actions/agents/agent/captures/*")):
        agent, printed = file.name.partition("-")[0], file.read_text()
        yield f"{agent}\n{printed}"
        if agent == "openclaw":
            yield f"{agent}\n{json.dumps(json.loads(printed))}"


_EVENTS = [
    {"hook_event_name": "UserPromptSubmit", "transcript_path": "/a/transcript.jsonl"},
    {"hook_event_name": "PreToolUse", "tool_name": "AskUserQuestion", "agent_id": "a1"},
    {
        "hook_event_name": "Notification",
        "notification_type": "idle_prompt",
        "message": "waiting for",
    },
    {"hook_event_name": "SessionEnd", "source": "compact"},
    {"type": "agent-turn-complete", "turn-id": "019b5c3e-7a00-7000-8000-000000000000"},
]
SEEDS = [
    text.encode()
    for text in (
        *_captures(),
        *(f"hook\n{json.dumps({'session_id': 's1', 'cwd': '/a/site'} | each)}" for each in _EVENTS),
        'custom\n```runvigil-question\n{"question": "Which?", "options": ["a", "b"]}\n```',
        'custom\n{"summary": "Fine", "findings": [{"level": "info", "text": "a"}]}',
        "custom\nError: usage limit reached. Try again in 2 hours 5 minutes",
        "custom\nYou've hit your limit · resets Jan 2, 2030 at 3:30pm (Europe/Berlin)",
    )
]


def check(data):
    name, _, printed = data.partition(b"\n")
    if name == b"hook":
        _check_an_event(printed)
    elif (agent := name.decode(errors="replace")) in (*ADAPTERS, "custom"):
        cuts = sorted(random.Random(data).choices(range(len(printed) + 1), k=3))
        pieces = [printed[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        verdict, state = _judged(agent, [printed])
        for reads in (pieces, printed.splitlines(keepends=True)[:50] + _past(printed, 50)):
            assert _judged(agent, reads) == (verdict, state)
        with suppress(InvalidAnswer):
            str(question.read(state["answer"])).encode()
        resets.stated_in(state["error"] or state["answer"], time.time(), UTC)
        resets.believable(state["resets_at"], time.time())


def _past(printed, lines):
    return [b"".join(printed.splitlines(keepends=True)[lines:])]


def _judged(agent, reads):
    """A turn as the driver takes it, with no process."""
    reports, state = [], StreamState()
    context = SimpleNamespace(report=reports.append, progress=Report())
    given = context, SimpleNamespace(share_output="tail"), state, lambda heard: None
    turn = CustomTurn(*given, []) if agent == "custom" else StreamTurn(*given, ADAPTERS[agent])
    for read in (*filter(None, reads), b""):
        turn._hear_output(read)
    for report in reports[-1:]:
        for used in (report.input_tokens, report.output_tokens, report.cost_usd):
            assert 0 <= (used or 0) < 2**63  # Less than none would stretch a budget.
        assert len(json.dumps(codec.dump(report, defaults=False), allow_nan=False)) < 30_000
    turn.status = int(agent == "custom")
    try:
        turn._judge()
    except Failure as failure:
        return (failure.cause, failure.reason, failure.quote), asdict(state)
    assert state.is_over
    return None, asdict(state)


def _check_an_event(printed):
    if (event := hook_event.read(printed.decode("utf-8-sig", "replace"))) is None:
        return

    async def record(app):
        await operations.record_hook_event(
            ledger_context(app), hook_setup.agent_named("claude"), event, time.time(), {}
        )
        entry = await ledger.of_session(
            app.store.read, ledger_context(app).masked(f"claude:{event.session}")
        )
        assert entry is not None

    hub.run(record)
