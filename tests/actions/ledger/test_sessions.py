import json
from contextlib import closing

import pytest

from actions.base import clock
from actions.base.durations import DAY
from actions.ledger import hook_event, hook_setup, operations, polling
from actions.ledger.watch_poller import WatchPoller
from bot.delivery.compose import compose
from bot.ledger.views import ledger_context
from store import ledger, outbox
from tests.rig.running import deliver

PROMPT, TOOL, STOP = "UserPromptSubmit", "PostToolUse", "Stop"
PERMISSION, END = "PermissionRequest", "SessionEnd"
DIALOG = {"hook_event_name": "Notification", "notification_type": "permission_prompt"}
IDLE = {"hook_event_name": "Notification", "notification_type": "idle_prompt"}
QUESTION = {"hook_event_name": "PreToolUse", "tool_name": "AskUserQuestion"}
IN_THE_BACKGROUND = {"hook_event_name": TOOL, "agent_id": "a1"}
ASKS = "🔔 Claude Code in site waits for a permission"
ENDED = "🔔 Claude Code in site has ended a turn of 3 min"
FAILED = "🔔 Claude Code in site has ended {} with an error"
STALLED = "⚠️ work-1 stalled: no event from its agent"


@pytest.fixture
def play(work, app):
    """Takes events, and seconds that pass. Returns the first line of each message."""

    async def play(*script, late_by=0, process=None):
        for step in script:
            if isinstance(step, int):
                work.wait(step)
                with closing(WatchPoller()) as poller:
                    await polling.poll_all(ledger_context(app), poller)
                told.extend(text.partition("\n")[0] for text in await deliver(app))
                continue
            fields = step if isinstance(step, dict) else {"hook_event_name": step}
            happened = hook_event.read(json.dumps({"session_id": "s1", "cwd": "/a/site/"} | fields))
            sent_at = clock.now().at - late_by
            await operations.record_hook_event(
                ledger_context(app), hook_setup.CLAUDE, happened, sent_at, process or {}
            )
        return told

    told = []
    return play


async def states(app):
    return [entry.state for entry in await ledger.everything(app.store.read)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([PROMPT, PERMISSION, 50], []),
        ([PROMPT, PERMISSION, 6, DIALOG, 55, 60, IDLE, 7200], [ASKS]),
        ([PROMPT, PERMISSION, 61, DIALOG, 61], [ASKS]),
        ([PROMPT, PERMISSION, 50, TOOL, 61], []),
        ([PROMPT, PERMISSION, 50, "Interrupt", 7200], []),
        ([PROMPT, PERMISSION, 61, TOOL, PERMISSION, 61], [ASKS, ASKS]),
        ([PROMPT, QUESTION, 6, DIALOG, 55], ["🔔 Claude Code in site waits for your answer"]),
        ([PROMPT, 110, STOP, 60, IDLE, 7200], []),
        ([PROMPT, 90, TOOL, 90, STOP, STOP, 59, IDLE, IN_THE_BACKGROUND, 2, 7200], [ENDED]),
        ([PROMPT, 180, STOP, 50, PROMPT, 5, STOP, 61], []),
        ([PROMPT, 180, STOP, END, 61], []),
        ([PROMPT, 180, "StopFailure", 61], [f"{ENDED} with an error"]),
        ([PROMPT, "StopFailure", 50], []),
        ([PROMPT, 2, "StopFailure", STOP, 60, IDLE, 7200], [FAILED.format("a turn of 2 s")]),
        ([PROMPT, "StopFailure", 50, PROMPT, 5, STOP, 61], []),
        (["StopFailure", 61, "StopFailure", 61], [FAILED.format("its turn")] * 2),
        (["SessionStart", 7200, PROMPT, 1700, TOOL, 1700], []),
        ([PROMPT, 1810, 1810], [STALLED]),
    ],
)
async def test_the_phone_rings_once_for_each_wait_that_matters(play, script, expected):
    assert [said.partition(" by its")[0] for said in await play(*script)] == expected


@pytest.mark.parametrize("jump", [2 * DAY, -DAY])
async def test_a_ring_waits_its_waking_minute(play, work, app, jump):
    await play(PROMPT, PERMISSION, 20)
    work.sleep(jump)
    assert await play(20) == []
    assert await play(21, 7200) == [ASKS]
    assert await states(app) == ["active"]


@pytest.mark.parametrize(("jump", "took", "expected"), [(DAY, 10, []), (-DAY, 180, [ENDED])])
async def test_a_turn_is_as_long_as_the_machine_was_awake(play, work, jump, took, expected):
    await play(PROMPT, took)
    work.sleep(jump)
    assert await play(STOP, 61) == expected


async def test_a_session_is_forgotten_after_a_waking_day(play, work, app):
    await play(PROMPT, STOP)
    work.sleep(-DAY)
    await play(DAY + 1)
    assert await states(app) == ["cancelled"]


async def test_no_event_is_lost_to_a_clock_that_was_set_back(play, work):
    await play(PROMPT)
    work.sleep(-30)
    assert await play(PERMISSION, 61) == [ASKS]


async def test_an_event_revives_its_entry_and_a_resumed_session_gets_a_new_one(play, app):
    await play(PROMPT, 1810, TOOL)
    assert await states(app) == ["active"]
    await play(END, END, "SessionStart")
    assert await states(app) == ["completed", "active"]


async def test_an_event_that_was_overtaken_changes_nothing(play, app):
    await play(PROMPT, PERMISSION)
    assert await play(TOOL, 61, late_by=1) == [ASKS]
    await play(END)
    await play(STOP, late_by=1)
    assert await states(app) == ["completed"]


async def test_a_session_that_has_gone_without_a_word_is_closed(play, app):
    assert await play(PROMPT, PERMISSION, 61, process={"pid:1": {"gone": True}}) == []
    assert await play(PROMPT, STOP, 86401) == []
    assert await states(app) == ["cancelled", "cancelled"]


@pytest.mark.parametrize(("last", "seconds"), [(PERMISSION, 61), (TOOL, 1810)])
async def test_claudes_interruption_is_read_from_its_transcript(play, tmp_path, last, seconds):
    content = [{"type": "text", "text": "[Request interrupted by user for tool use]"}]
    lines = [{"type": "user", "message": {"content": content}}, {"type": "last-prompt"}]
    (file := tmp_path / "s1.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert await play({"hook_event_name": last, "transcript_path": str(file)}, seconds, 7200) == []
    file.write_text("\n".join(map(json.dumps, [*lines, {"type": "assistant"}])))
    assert len(await play(PROMPT, last, seconds)) == 1


async def test_a_ring_that_could_not_be_sent_in_time_is_dropped(play, work, app):
    await play(PROMPT, PERMISSION)
    work.wait(61)
    with closing(WatchPoller()) as poller:
        await polling.poll_all(ledger_context(app), poller)
    await play(TOOL)
    [ring] = await outbox.pending(app.store.read)
    assert await compose(app, ring, None, True) is None
