from dataclasses import replace

import pytest

from actions.openclaw.gateway import Denied, Down, Gateway, NoSession, TurnFailed, Unconfirmed
from tests.actions.openclaw.gateway import HANG, SESSION, TOKEN


def client(gateway, token=TOKEN, **options):
    return Gateway(gateway.url, "agent:main:main", token, **options)


async def test_what_was_sent_to_an_agent_is_not_its_own_word(gateway):
    gateway.faults["sessions_history"] = "history-while-running"
    history = await client(gateway).history(SESSION, 8)
    assert [(said.text, said.is_own) for said in history.messages] == [
        ("All done.", True),
        ("SCENARIO:slow", False),
    ]
    assert history.has_received("SCENARIO:slow")
    assert not history.has_received("All done.")


async def test_a_send_is_made_as_the_session_itself_and_waits_for_no_reply(gateway):
    await client(gateway).send(SESSION, "hi")
    [call] = gateway.calls
    assert (call["sessionKey"], call["args"]["timeoutSeconds"]) == (SESSION, 0)


@pytest.mark.parametrize(
    ("fault", "error", "names"),
    [
        ("wrong-token", Denied, "RUNVIGIL_OPENCLAW__TOKEN"),
        ("send-denied", Denied, "gateway.tools.allow"),
        ("history-a2a-disabled", Denied, "agentToAgent"),
        ("history-unknown-session", NoSession, "No session found"),
        ("send-model-401", TurnFailed, "Authentication failed"),
    ],
)
async def test_each_failure_says_what_to_do_next(gateway, fault, error, names):
    gateway.faults["sessions_send"] = fault
    with pytest.raises(error, match=names):
        await client(gateway).send(SESSION, "hi")


async def test_a_token_that_is_not_set_is_not_called_refused(gateway):
    with pytest.raises(Denied, match="none is set"):
        await replace(client(gateway), token=None).send(SESSION, "hi")


async def test_a_hung_gateway_may_have_got_it_and_a_stopped_one_has_not(gateway):
    gateway.faults["sessions_send"] = HANG
    with pytest.raises(Unconfirmed):
        await client(gateway, timeout=1).send(SESSION, "hi")
    gateway.close()
    with pytest.raises(Down):
        await client(gateway).send(SESSION, "hi")


async def test_the_token_goes_to_no_proxy_and_no_worker(gateway, work, machine, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", machine.api.url)
    monkeypatch.setenv("RUNVIGIL_OPENCLAW__TOKEN", TOKEN)
    assert (await work.context.gateway.history(SESSION, 1)).messages == []
    assert TOKEN not in repr(work.context.gateway)
    assert TOKEN not in work.context.catalogue.launch("self-test").environment.values()
    assert TOKEN not in (await work.start(recovery_plan=f"log in with {TOKEN}")).recovery_plan
