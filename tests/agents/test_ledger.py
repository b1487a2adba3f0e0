"""The ledger against the real OpenClaw gateway."""

import threading

import pytest

from actions.openclaw.gateway import Gateway
from tests.actions.ledger.rig import START
from tests.agents.fake_model import Say, Wait
from tests.rig.machine import wait_for

WORKER = "agent:worker:main"
TIMEOUT = 120


@pytest.fixture
def real_gateway(openclaw, machine):
    openclaw.configure(["main", "worker"])
    openclaw.start_gateway()
    machine.configure(f'[openclaw]\nurl = "{openclaw.url}"')
    machine.env["RUNVIGIL_OPENCLAW__TOKEN"] = openclaw.token
    return openclaw


async def test_history_is_read_a_nudge_arrives_once_and_an_unknown_session_stalls(
    real_gateway, model, machine
):
    def history():
        return real_gateway.invoke("sessions_history", {"sessionKey": WORKER}).get("messages", [])

    def answers():
        return [message for message in history() if "model" in message]

    def look():
        return machine.json("work look", "docs")

    may_answer = threading.Event()
    model.on("Write the docs", Say("Still pushing, almost done."))
    model.on("| R1 |", Wait(may_answer), Say("PROMISE: the page | page.md | 5m"))
    task = {"sessionKey": WORKER, "message": "Write the docs.", "timeoutSeconds": 0}
    real_gateway.invoke("sessions_send", task, caller=WORKER)
    wait_for(answers, TIMEOUT)

    machine.run(*START, "--id", "docs", "--checkpoint", "1h", "--watch", f"openclaw:{WORKER}")
    terms = ("--mode", "hybrid", "--progress", "file", "--escalate-after", "3")
    machine.run("work", "supervise", "docs", *terms)
    machine.serve()
    first = look()
    assert (first["code"], "words without evidence" in first["line"]) == ("R1", True)

    wait_for(lambda: model.calls("| R1 |"), TIMEOUT)
    client = Gateway(real_gateway.url, "agent:main:main", real_gateway.token)
    assert (await client.history(WORKER, 3)).has_received(first["line"])
    await client.send(WORKER, "A line that waits its turn.")
    assert (await client.history(WORKER, 3)).has_received("A line that waits its turn.")
    model.on("waits its turn", Say("Noted."))
    may_answer.set()
    wait_for(lambda: len(answers()) == 3, TIMEOUT)
    assert look()["code"] == "A"
    assert [message["content"] for message in history()].count(first["line"]) == 1
    assert len(model.requests) == 3

    machine.run(*START, "--id", "lost", "--checkpoint", "1h", "--watch", "openclaw:agent:worker:no")
    machine.api.wait_message("lost stalled", "agent:worker:no cannot be found")
    machine.drain()
    assert len(machine.api.messages) == 1
