"""A viewer may look and nothing more."""

import pytest

from bot.settings import loading
from tests.bot.chat.cast import labels
from tests.rig.bot_api import GROUP, OPERATOR
from tests.rig.machine import wait_for

VIEWER = 555
ONLY_LOOK = "You may only look"


def test_a_viewer_looks_and_changes_nothing_by_text_or_forged_data(machine, api, serve_here):
    machine.configure(telegram=f"viewers = [{VIEWER}]")
    machine.action("long", "sleep 600", "schedule = '0 0 29 2 *'")
    machine.action("bad", "exit 3")
    serve_here()
    machine.ask("/run long", "long-1 started")
    machine.ask("/run bad", "bad-2 failed")
    changes = ["run", "run bad", "run ba", "self_test", "failure_test", "cancel 1", "mute"]
    for text in [*changes, "unmute", "pause long", "unpause", "check --mark-failed"]:
        machine.ask(f"/{text}", ONLY_LOOK, user=VIEWER)
    for data in ["cancel 1", "more 0 cancel 1", "mute", "dismiss 2 bad", "extend 1"]:
        seen = len(api.messages)
        api.press_data(data, user=VIEWER)
        api.wait_message("🚫", chat=VIEWER, after=seen)
    assert labels(machine.ask("/status bad", "bad-2 failed", user=VIEWER)) == ["Log", "History"]
    machine.ask("/check", "1 record checked", user=VIEWER)
    usage = machine.ask("/help all", "/status", user=VIEWER).text
    assert "/jobs" in usage
    assert not any(f"/{name}" in usage for name in ("run", "cancel", "mute", "pause", "self_test"))
    assert machine.rows("SELECT state FROM runs ORDER BY number") == [("started",), ("failed",)]
    assert machine.rows("SELECT * FROM marks WHERE kind IN ('muted', 'paused')") == []


def test_a_viewers_press_spends_no_token_and_writes_over_no_alert(machine, api, serve_here):
    machine.configure(telegram=f"viewers = [{VIEWER}]\nchat = {GROUP}")
    machine.action("bad", "exit 3", "confirm = true")
    serve_here()
    question = machine.ask("/run bad", "Run bad?", chat=GROUP)
    machine.tap(question, "No", ONLY_LOOK, user=VIEWER)
    alert = machine.tap(question, "Yes", "❌ bad-1 failed")
    for label in ("Retry", "Dismiss", "Mute"):
        machine.tap(alert, label, ONLY_LOOK, user=VIEWER)
    on_the_alert = {"message_id": alert.id, "date": 1, "chat": {"id": GROUP, "type": "group"}}
    sender = {"id": VIEWER, "is_bot": False, "first_name": "V"}
    press = {"id": "x", "chat_instance": "1", "from": sender, "message": on_the_alert}
    api.push({"callback_query": press | {"data": "more 0 jobs"}})
    api.wait_message("1 job: 1 failing")
    assert "bad-1 failed" in alert.text
    machine.tap(alert, "Mute", "bad is muted for 1 h")


def test_a_viewer_gets_no_alert_and_is_out_once_removed(machine, api, serve_here):
    serve_here()
    machine.configure(telegram=f"viewers = [{VIEWER}]")
    api.wait_message(f"viewers added: {VIEWER}", chat=OPERATOR)
    machine.run("exec", "--", "false")
    api.wait_message("failed", chat=OPERATOR)
    answer = machine.ask("/status", "1 failing", user=VIEWER)
    machine.configure()
    api.say("/status", user=VIEWER)
    wait_for(lambda: api.matching(f"viewers removed: {VIEWER}"))
    machine.drain()
    assert api.matching(chat=VIEWER) == [answer]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [(f"viewers = [{OPERATOR}]", "remove it from one"), ("viewers = [5]\nchat = 5", "no alerts")],
)
def test_a_viewer_is_neither_an_operator_nor_the_alert_chat(machine, keys, problem):
    machine.configure(telegram=keys)
    with pytest.raises(loading.SettingsError, match=problem):
        loading.load(machine.file)
