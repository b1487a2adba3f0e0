"""Who is heard, and where the answers go."""

import pytest

from store import audit
from tests.bot.chat.cast import COLLEAGUE, labels
from tests.rig.bot_api import GROUP, OPERATOR, STRANGER, Refuse, message_json, user_json
from tests.rig.machine import wait_for

ELSEWHERE = -100999
SUPERGROUP = -100300
UNHEARD = "SELECT who, outcome, times FROM audit WHERE NOT heard ORDER BY id"


def test_only_an_operators_own_fresh_words_in_an_allowed_chat_are_heard(machine, api):
    machine.configure(telegram=f"chat = {GROUP}")
    machine.action("job", "true")
    machine.serve()
    group = {"id": GROUP, "type": "supergroup"}
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    for sender in [
        {"user": STRANGER},
        {"user": STRANGER},
        {"user": STRANGER, "chat": GROUP},
        {"user": 1087968824, "chat": GROUP, "sender_chat": group},
        {"chat": GROUP, "sender_chat": group},
        {"chat": ELSEWHERE},
        {"forward_origin": origin},
        {"via_bot": user_json(5) | {"is_bot": True}},
    ]:
        api.say("/run job", **sender)
    # Old updates ignore `allowed_updates`, so these can come too.
    command = message_json(900, OPERATOR, None, user_json(OPERATOR)) | {"text": "/run job"}
    for kind in ["edited_message", "channel_post", "business_message"]:
        api.push({kind: command})
    api.say(None, caption="/run job")
    api.say("/run@other_bot job", chat=GROUP)
    api.say("run job", chat=GROUP)
    machine.drain()
    assert (api.messages, machine.run_ids()) == ([], [])
    assert machine.rows(UNHEARD) == [
        (f"telegram {STRANGER}", "not heard: not an operator", 2),
        (f"telegram {STRANGER}", "not heard: not an operator", 1),
        ("telegram 1087968824", "not heard: not an operator", 1),
        (f"telegram {OPERATOR}", "not heard: sent for a chat", 1),
        (f"telegram {OPERATOR}", "not heard: not an allowed chat", 1),
        (f"telegram {OPERATOR}", "not heard: forwarded", 1),
        (f"telegram {OPERATOR}", "not heard: sent through a bot", 1),
        (f"telegram {OPERATOR}", "not heard: edited", 1),
    ]

    question = machine.ask("/run", "Which action", chat=GROUP)
    key = question.buttons[0]["callback_data"]
    api.press(question, "job", user=STRANGER)
    api.press_data(key, user=STRANGER)
    api.press_data(key, chat=ELSEWHERE)
    machine.drain()
    assert (api.messages, api.answers, machine.run_ids()) == ([question], [], [])
    machine.tap(question, "job", "job-1 completed")
    wait_for(lambda: api.answers)


def test_strangers_cannot_grow_the_audit_or_push_operators_out_of_it(
    machine, api, serve_here, monkeypatch
):
    monkeypatch.setattr(audit, "UNHEARD_KEPT", 5)
    serve_here()
    machine.ask("/status", "0 running")
    for stranger in range(2000, 2020):
        api.say("/status with a stranger's words", user=stranger)
    machine.drain()
    kept = [(f"telegram {stranger}", "") for stranger in range(2015, 2020)]
    assert machine.rows("SELECT who, asked FROM audit ORDER BY id") == [
        (f"telegram {OPERATOR}", "status"),
        *kept,
    ]


def test_an_actions_own_operators_alone_start_confirm_and_stop_it(machine, api, serve_here):
    machine.configure(operators=[OPERATOR, COLLEAGUE], telegram=f"chat = {GROUP}")
    machine.action("deploy", "sleep 600", f"operators = [{OPERATOR}]\nconfirm = true")
    machine.action("job", "true")
    serve_here()
    refused = "You are not an operator of deploy"
    assert labels(machine.ask("/run", "Which action", user=COLLEAGUE)) == ["job"]
    machine.ask("/run deploy", refused, user=COLLEAGUE)
    question = machine.ask("/run deploy", "Run deploy?", chat=GROUP)
    machine.tap(question, "Yes", refused, user=COLLEAGUE)
    assert machine.run_ids() == []
    card = machine.tap(question, "Yes", "deploy-1 started")
    machine.tap(card, "Stop", refused, user=COLLEAGUE)
    machine.ask("/cancel 1", refused, user=COLLEAGUE)
    machine.ask("/status 1", "deploy-1 started", user=COLLEAGUE)


def test_answers_stay_in_their_topic_and_alerts_go_to_the_chosen_one(machine, api, serve_here):
    machine.configure(telegram=f"chat = {GROUP}\ntopic = 7")
    machine.action("job", "exit 3")
    serve_here()
    answer = machine.ask("/status", "0 running", chat=GROUP, topic=9)
    assert (answer.chat, answer.topic, answer.reply_to) == (GROUP, 9, answer.id - 1)
    api.press(machine.ask("/run", "Which", chat=GROUP, topic=9), "job")
    # A reply outside a forum has a thread id too, and sending to it would be refused.
    assert machine.ask("/help", "/status", chat=GROUP, message_thread_id=5).topic is None
    wait_for(lambda: {sent.topic for sent in api.matching("job-1 failed")} == {7, 9})


@pytest.mark.parametrize("learns", ["from an update", "from a send"])
def test_alerts_and_commands_follow_a_group_that_becomes_a_supergroup(machine, api, learns):
    machine.configure(telegram=f"chat = {GROUP}")
    machine.action("job", "exit 3")
    service = machine.serve()
    if learns == "from an update":
        api.migrate(GROUP, SUPERGROUP)
        api.wait_confirmed()
    else:
        api.closed_chats[GROUP] = Refuse(400, "upgraded", migrate_to_chat_id=SUPERGROUP)
    api.say("/run job")
    assert "repeat" not in api.wait_message("job-1 failed", chat=SUPERGROUP).text
    if learns == "from a send":
        service.terminate()
        service.wait()
        machine.serve()
    machine.ask("/status", "1 run failed", chat=SUPERGROUP)


def test_another_groups_move_opens_no_chat(machine, api, serve_here):
    machine.configure(telegram=f"chat = {GROUP}")
    serve_here()
    api.migrate(ELSEWHERE, SUPERGROUP)
    api.say("/status", chat=SUPERGROUP)
    answer = machine.ask("/status", "0 running", chat=GROUP)
    machine.drain()
    assert api.messages == [answer]
