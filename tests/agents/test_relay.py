"""Relays against the real OpenClaw gateway, with the calls counted at the model."""

import threading

from tests.agents.fake_model import Refuse, Say, Shell, Wait
from tests.rig.machine import RUNVIGIL, wait_for

TIMEOUT = 120
RESULT = "this is its only result"


def test_a_relay_costs_two_calls_and_one_that_times_out_is_sent_once(openclaw, model, machine):
    def history(agent):
        session = f"agent:{agent}:main"
        return openclaw.invoke("sessions_history", {"sessionKey": session}).get("messages", [])

    def received(agent):
        return [each["content"] for each in history(agent) if "provenance" in each]

    def reconcile(answers):
        """Until main has taken in this many results, and no turn is under way."""
        wait_for(lambda: sum("model" in each for each in history("main")) == answers, TIMEOUT)
        wait_for(lambda: not openclaw.invoke("sessions_list", {"activeOnly": True})["count"])

    def relay(text, *flags):
        ends = ("--from", "main", "--to", "worker")
        return machine.run("relay", *ends, "--message-file", "-", *flags, input=text, timeout=300)

    openclaw.configure(["main", "worker"])
    machine.configure(
        f'[openclaw]\nurl = "{openclaw.url}"\ntoken = "{openclaw.token}"\n'
        f'file = "{openclaw.config_file}"'
    )
    openclaw.start_gateway()
    may_answer = threading.Event()
    model.on("Is it built?", Say("It is."))
    model.on("Take your time.", Wait(may_answer), Say("At last."))
    model.on(RESULT, Say("Noted."))

    assert "relay-1 started" in relay("Is it built?").stdout
    reconcile(1)
    assert received("main")[0].startswith("[worker] It is.")
    assert len(model.requests) == 2

    assert "relay-2 started" in relay("Take your time.", "--timeout", "20s").stdout
    assert "relay-2 has this message" in relay("Take your time.").stdout
    wait_for(lambda: len(received("main")) == 2, TIMEOUT)
    may_answer.set()
    reconcile(2)
    assert machine.ended("relay-2")["failure_reason"].startswith("started, but timed out")
    assert [text.partition("\n")[0] for text in received("worker") + received("main")[1:]] == [
        "[main] Is it built?",
        "[main] Take your time.",
        "[runvigil] To worker: started, but timed out",
    ]
    assert len(model.requests) == 4

    # An agent that answers a relay with a relay, from its own shell, is told not to.
    back = f"{RUNVIGIL} --config {machine.file} relay --from worker --to main --message-file -"
    model.on("Answer me.", Shell(f"echo Here. | {back}"), lambda r: Say(r.tool_results[-1]))
    assert "main is waiting for worker's answer in relay-3" in relay("Answer me.", "--wait").stdout

    model.on("Say nothing.", Say("NO_REPLY"))
    assert "ended its turn with no answer" in relay("Say nothing.", "--wait").stdout
    model.on("Use your key.", Refuse(401))
    assert "worker's turn failed" in relay("Use your key.", "--wait").stdout
    assert len(received("main")) == 2
