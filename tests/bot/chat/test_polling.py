"""Receiving, when Telegram or the way to it misbehaves."""

import pytest

from actions.problems import faults
from actions.problems.faults import POLLING
from bot.chat import polling
from bot.commands import dispatch
from bot.delivery import api as telegram_api
from tests.bot.chat.cast import faults_of
from tests.rig.bot_api import Drop, ErrorPage, Hang, Refuse
from tests.rig.machine import wait_for

NEW_TOKEN = "987654321:AANewMadeUpForTests_0123456789-abcd"
RIVAL = Refuse(409, "Conflict: terminated by other getUpdates request")


async def note_a_long_outage(store):
    async with store.write() as tx:
        await faults.note_failure(tx, POLLING, "Telegram cannot be reached", 1, weight=99)


def polls(api):
    return sum(call.method == "getUpdates" for call in api.calls)


def test_an_unparsable_update_is_passed_over_and_a_repeated_one_has_no_effect(machine, api):
    machine.action("job", "true")
    api.push({"message": {"message_id": 1, "date": "yesterday", "chat": 5}})
    api.push({"a_kind_from_the_future": {}})
    update = api.say("/run job")
    machine.serve()
    api.wait_message("job-1 completed")
    machine.drain()
    api.redeliver(update)
    machine.drain()
    # As after a crash between starting the run and marking the update.
    machine.rows("DELETE FROM handled_updates")
    api.redeliver(update)
    machine.drain()
    assert machine.run_ids() == ["job-1"]
    assert len(api.matching("job-1 completed")) in (1, 2)  # A slow run has a card and a result.
    assert len(machine.rows("SELECT 1 FROM outbox WHERE kind = 'card'")) == 1
    polls = [call.params for call in api.calls if call.method == "getUpdates"]
    assert all(poll["allowed_updates"] == ["message", "callback_query"] for poll in polls)


def test_commands_are_heard_when_ids_start_lower_and_when_the_token_changes(machine, api):
    machine.serve()
    machine.ask("/status", "0 running")
    api.wait_confirmed()
    api.next_update_id = 7
    machine.ask("/check", "0 records")
    api.wait_confirmed()

    old, api.token = api.token, NEW_TOKEN
    wait_for(lambda: "does not accept the token" in machine.log)
    (machine.home / ".env").write_text(f"RUNVIGIL_TELEGRAM__TOKEN={NEW_TOKEN}\n")
    api.next_update_id = 7
    machine.ask("/help", "/status")
    for token in (old, NEW_TOKEN):
        assert token.partition(":")[2] not in machine.log


def test_polling_outlasts_each_kind_of_error_and_never_logs_the_token(machine, api):
    api.fail("getMe", Refuse(401, "Unauthorized"))
    api.fail("setMyCommands", Refuse(500, "Internal Server Error"))
    machine.serve()
    for spoiled in [
        Refuse(502, f"Bad Gateway for /bot{api.token}/getUpdates"),
        Refuse(429, "Too Many Requests", retry_after=1),
        ErrorPage(200),
        ErrorPage(403),
        Drop(arrives=False),
    ]:
        seen = machine.log.count("Polling failed")
        api.fail("getUpdates", spoiled)
        wait_for(lambda seen=seen: machine.log.count("Polling failed") > seen)
        machine.ask("/check", "0 records")
    assert api.menu
    assert api.token.partition(":")[2] not in machine.log
    assert "Traceback" not in machine.log


def test_a_hung_poll_is_given_up_and_what_it_held_is_not_lost(
    machine, api, serve_here, monkeypatch
):
    monkeypatch.setattr(polling, "LONG_POLL", 0)
    monkeypatch.setattr(telegram_api, "POLL_GRACE", 0.5)
    api.say("/status")
    api.fail("getUpdates", Hang(arrives=True))
    serve_here()
    api.wait_message("0 running")


@pytest.mark.parametrize("cause", ["a webhook is set", "another program polls"])
def test_a_lasting_409_is_named_once(machine, api, serve_here, monkeypatch, cause):
    monkeypatch.setattr(polling, "CONTEST_IS_NEWS_AFTER", 0.1)
    monkeypatch.setattr(polling, "backoff", lambda failures: 0.02)
    if "webhook" in cause:
        api.webhook = "https://hook.invalid"
    else:
        api.fail("getUpdates", RIVAL, times=None)
    serve_here()
    api.wait_message("Commands are not reaching runvigil", cause)
    seen = polls(api)
    wait_for(lambda: polls(api) > seen + 3)
    [problem] = machine.json("status")["problems"]
    assert (problem["kind"], problem["subject"], cause in problem["text"]) == (
        "fault",
        POLLING,
        True,
    )
    api.webhook = ""
    api.fix()
    machine.ask("/status", "1 fault", "polling is broken", cause)  # A rival may only be resting.
    assert len(api.matching("Commands are not reaching")) == 1


def test_the_end_of_a_lasting_409_is_an_all_clear(machine, api, serve_here, monkeypatch):
    monkeypatch.setattr(polling, "CONTEST_IS_NEWS_AFTER", 0.1)
    monkeypatch.setattr(polling, "LONG_POLL", 3)
    monkeypatch.setattr(polling, "backoff", lambda failures: 0.02)
    api.fail("getUpdates", RIVAL, times=None)
    serve_here()
    api.wait_message("Commands are not reaching runvigil")
    api.fix()
    api.wait_message("✅ all clear: polling works again")
    machine.ask("/status", "Nothing is wrong")


async def test_a_short_409_is_no_news_even_after_a_long_outage(machine, api, store, serve_here):
    serve_here()
    machine.ask("/check", "0 records")
    wait_for(lambda: machine.rows("SELECT 1 FROM marks WHERE name = 'last good poll'"))
    await note_a_long_outage(store)
    api.fail("getUpdates", RIVAL)
    wait_for(lambda: "another program polls" in str(faults_of(machine)))
    machine.ask("/status", "0 running")
    machine.drain()
    assert api.matching("Commands are not reaching") == []


async def test_polling_is_not_broken_for_the_first_command_that_it_brings(
    machine, api, store, serve_here, monkeypatch
):
    async def obey(app, ask, obey=dispatch.carry_out):
        known.append(await faults.of(app.store.read, POLLING))
        return await obey(app, ask)

    known = []
    monkeypatch.setattr(dispatch, "carry_out", obey)
    await note_a_long_outage(store)
    assert machine.problems() == [("fault", POLLING)]
    api.say("/status")
    serve_here()
    assert "broken" not in api.wait_message("0 running").text
    assert known == [None]
