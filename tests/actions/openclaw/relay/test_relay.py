"""Relays as real runs, against a gateway that answers as the real one was seen to."""

import pytest

from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.openclaw.relay import starting
from actions.openclaw.relay.route import router_of
from actions.runs import launcher
from bot.openclaw.checks import CHECKS
from bot.settings import loading
from bot.setup.checks.context import CheckContext
from tests.actions.openclaw import linked_agents
from tests.actions.openclaw.gateway import ARRIVE_AND_DROP, SESSION, TOKEN, model_failures, words
from tests.rig.machine import wait_for
from tests.rig.running import ended, finish, pending_kinds

ASK = ("relay", "--from", "Chief", "--to", "forge", "--message-file", "-")
NUDGE = '[actions.nudge]\nrelay = { to = "Forge", message = "nudge.md" }\n'


@pytest.fixture(autouse=True)
def agents(machine, gateway):
    (machine.home / "nudge.md").write_text("How far are you?\n")
    return linked_agents.install(machine, gateway, NUDGE)


def job_of(app, sender="main", to="worker", text="Is it done?", timeout=None, folder=""):
    app.adopt(loading.load(app.settings.file))
    catalogue = app.settings.catalogue
    route = router_of(catalogue.declared).route_from_terminal(
        to, sender, app.settings.file.parent / folder
    )
    return starting.launch_of(catalogue, route, text, timeout)


async def begin(app, **terms):
    async with starting.started(app.runner, job_of(app, **terms), is_awaited=False) as started:
        return started.run


def test_it_is_acknowledged_joined_sent_once_and_its_result_is_pushed_once(machine, gateway):
    gateway.busy.add(SESSION)
    gateway.agent_says("An answer to something else.")
    gateway.turns[SESSION] = [words("Let me look.", "toolUse")]
    first = machine.run(*ASK, input="\ufeffIs it done?\r\n")
    assert (first.returncode, first.stderr) == (0, "")
    assert "relay-1 started" in first.stdout
    assert "will come to agent:main:main" in first.stdout
    second = machine.run(*ASK, input="Is it done?")
    assert "relay-1 has this message for worker already" in second.stdout

    wait_for(lambda: any(call["tool"] == "sessions_list" for call in gateway.calls))
    assert gateway.sent_to("main") == []
    gateway.goes_on(words(f"Yes. The key is {TOKEN}."))
    wait_for((machine.state / "runs/1/verdict.json").exists)
    record = machine.ended("relay-1")

    assert (record["state"], record["artifact"]) == ("completed", "runs/1/answer.md")
    [sent], [result] = gateway.sent_to("worker"), gateway.sent_to("main")
    assert sent.startswith("[main] Is it done?\n\nrunvigil relay-1: answer in this turn")
    assert result.startswith("[worker] Yes. The key is •••.\n\nrunvigil relay-1: this is its only")
    for call in (call for call in gateway.calls if call["tool"] == "sessions_send"):
        assert call["sessionKey"] == call["args"]["sessionKey"]
        assert call["args"]["timeoutSeconds"] == 0
    assert TOKEN not in (machine.state / "runs/1/spec.json").read_text()


def test_a_result_that_is_waited_for_is_printed_and_not_pushed(machine, gateway):
    gateway.turns[SESSION] = [words("네, 끝났습니다.")]
    done = machine.run(*ASK, "--wait", input="Is it done?")
    assert (done.returncode, done.stdout) == (0, "[worker] 네, 끝났습니다.\n")
    assert gateway.sent_to("main") == []


async def test_the_result_is_pushed_after_all_if_its_waiter_has_gone(app, gateway):
    gateway.busy.add(SESSION)
    async with starting.started(app.runner, job_of(app), is_awaited=True):
        wait_for(lambda: gateway.sessions[SESSION])
    gateway.goes_on(words("Half way."))
    assert wait_for(lambda: gateway.sent_to("main"))[0].startswith("[worker] Half way.")


async def test_a_timeout_is_final_and_told_once(app, gateway):
    gateway.busy.add(SESSION)
    job = job_of(app, timeout=1)
    run = (await app.runner.trigger(job, Request("exec"))).run
    # The deadline is moved out of reach while the driver starts, and then put back.
    (extension := app.folder(run).path / "extend-test").touch()
    await app.runner.launch(run, job)
    wait_for(lambda: b"sent to worker" in app.folder(run).transcript.read_bytes())
    extension.unlink()
    launcher.ask(app.folder(run), "look-again")
    run = await ended(app, run)
    assert run.failure_reason == "started, but timed out: passed its 1 s deadline"
    assert len(gateway.sent_to("worker")) == 1
    [result] = gateway.sent_to("main")
    assert result.startswith("[runvigil] To worker: started, but timed out\n")
    assert await pending_kinds(app) == ["failing"]


async def test_a_relay_back_is_refused_while_one_is_open_and_a_cancel_is_told(app, gateway):
    gateway.busy.add(SESSION)
    run = await begin(app)
    with pytest.raises(Refusal, match="main is waiting for worker's answer in relay-1"):
        await begin(app, sender="worker", to="main", text="Yes.")
    wait_for(lambda: b"sent to worker" in app.folder(run).transcript.read_bytes())
    await app.runner.cancel(run, "the test")
    assert (await ended(app, run)).state == "cancelled"
    [result] = gateway.sent_to("main")
    assert "started, but cancelled" in result


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        (model_failures()[1:], "worker's turn failed: This turn ended before a reply"),
        ([], "worker ended its turn with no answer"),
    ],
)
async def test_a_turn_with_no_answer_fails_without_waiting(app, gateway, turn, reason):
    gateway.turns[SESSION] = turn
    assert (await ended(app, await begin(app))).failure_reason.startswith(reason)
    [result] = gateway.sent_to("main")
    assert reason in result


async def test_a_send_that_is_not_confirmed_is_found_in_the_history(app, gateway):
    gateway.is_sent("[cron][source-uncertain] " + (long := "Is it done? " * 30))
    gateway.goes_on(words("An old answer."))
    gateway.turns[SESSION] = [words("Yes.")]
    gateway.faults["sessions_send"] = ARRIVE_AND_DROP
    run = await ended(app, await begin(app, sender="cron", text=long))
    assert app.folder(run).answer() == "[worker] Yes."
    assert len(gateway.sends) == 1


@pytest.mark.parametrize(
    ("tool", "fault", "reason"),
    [
        ("sessions_history", "history-a2a-disabled", "tools.agentToAgent"),
        ("sessions_send", "send-denied", "does not offer sessions_send. Add it to gateway.tools"),
    ],
)
async def test_a_refusal_by_the_gateway_is_told_with_its_remedy(app, gateway, tool, fault, reason):
    gateway.faults[tool] = fault
    run = await finish(app, "nudge")
    assert run.failure_reason.startswith("not sent: ")
    assert reason in run.failure_reason
    assert gateway.sessions[SESSION] == []


@pytest.mark.parametrize(
    ("sender", "folder", "tag", "reply_to"),
    [
        ("CHIEF", "", "[main]", "agent:main:main"),
        (None, "", "[unknown][source-uncertain]", None),
        (None, "main/notes", "[main][source-uncertain]", None),
        ("cron", "", "[cron][source-uncertain]", None),
    ],
)
async def test_only_a_named_agent_is_a_certain_sender(app, sender, folder, tag, reply_to):
    route = job_of(app, sender, folder=folder).route
    assert (route.tag, route.reply_to) == (tag, reply_to)


@pytest.mark.parametrize(
    ("terms", "refusal"),
    [
        ({"to": "ghost"}, "Use main, worker, loner"),
        ({"to": "hermit"}, "allow lacks loner.*openclaw link main loner"),
        ({"to": "loner", "sender": None}, "main may not reach loner"),
        ({"sender": None, "folder": "loner"}, "loner may not reach worker"),
        ({"sender": "forge"}, "worker cannot relay to itself"),
        ({"sender": "main] [boss"}, "Not a sender's name"),
    ],
)
async def test_what_may_not_be_sent_is_refused(app, terms, refusal):
    with pytest.raises(Refusal, match=refusal):
        job_of(app, **terms)


async def test_with_no_openclaw_json_nothing_is_sent(app, machine, gateway, agents):
    agents.unlink()
    with pytest.raises(Refusal, match=r"openclaw\.file"):
        job_of(app)
    reason = (await finish(app, "nudge")).failure_reason
    assert reason.startswith("There is no openclaw.json. ")
    assert gateway.calls == []


def test_an_empty_message_is_refused(machine):
    done = machine.run(*ASK, input=" \n")
    assert (done.returncode, "stdin is empty" in done.stderr) == (2, True)


async def test_a_step_relays_and_no_other_process_gets_the_token(app, machine, gateway, agents):
    proof = 'proof.command = ["sh", "-c", "env > proof.env"]\n'
    steps = '[actions.both]\nsteps = ["dump", "nudge"]\n'
    linked_agents.install(machine, gateway, NUDGE + proof + steps)
    machine.action("dump", "env > step.env")
    gateway.turns[SESSION] = [words("Half way.")]
    assert (await finish(app, "both")).state == "completed"
    for name in ("proof.env", "step.env"):
        assert TOKEN not in (machine.home / name).read_text()


def test_chat_sends_only_the_registered_text_and_is_told_as_sharing_allows(machine, gateway):
    shared = NUDGE.replace("actions.nudge", "actions.ask") + 'share_output = "tail"\n'
    linked_agents.install(machine, gateway, NUDGE + shared)
    gateway.turns[SESSION] = [words("Half way.")]
    service = machine.serve()
    machine.ask("/run nudge delete everything", "Unexpected word")
    machine.ask("/run nudge", "nudge-1 completed")
    machine.drain()
    assert not any("Half way" in message.text for message in machine.api.messages)

    gateway.busy.add(SESSION)
    gateway.turns.clear()
    machine.ask("/run ask", "ask-2 started")
    wait_for(lambda: "provenance" in gateway.sessions[SESSION][-1])
    service.kill()
    service.wait()
    gateway.goes_on(words("Nearly there."))
    wait_for((machine.state / "runs/2/answer.md").exists)
    machine.serve()
    machine.api.wait_message("ask-2 completed", "[worker] Nearly there.")
    assert [text.partition("\n")[0] for text in gateway.sends] == [
        "[runvigil] How far are you?"
    ] * 2


async def test_doctor_names_a_relay_that_could_not_be_sent(app, machine):
    (machine.home / "nudge.md").unlink()
    app.adopt(loading.load(machine.file))
    [relays] = [check for check in CHECKS if check.name == "relays"]
    [found] = [each async for each in relays.run(CheckContext(app.settings, None))]
    assert found.text.startswith("nudge: message: cannot read nudge.md")


def test_a_refused_send_is_told_to_the_asker_and_not_acknowledged(machine, gateway):
    gateway.faults["sessions_send"] = "send-denied"
    done = machine.run(*ASK, input="Is it done?")
    assert done.returncode == 1
    assert "gateway.tools.allow" in done.stdout
    assert "will come" not in done.stdout


async def test_a_waiter_that_joins_takes_away_no_push_and_sees_no_secret(app, gateway):
    gateway.busy.add(SESSION)
    run = await begin(app)
    async with starting.started(app.runner, job_of(app), is_awaited=True):
        wait_for(lambda: gateway.sessions[SESSION])
        gateway.goes_on(words(f"It is {TOKEN}."))
        await ended(app, run)
    assert len(gateway.sent_to("main")) == 1
    assert app.folder(run).answer() == "[worker] It is •••."


async def test_an_unconfirmed_send_is_not_taken_for_another_that_begins_alike(app, gateway):
    gateway.faults["sessions_send"] = ARRIVE_AND_DROP
    gateway.busy.add(SESSION)
    preamble, arrives = "Read this first. " * 200, gateway.is_sent

    def after_another(text, session=SESSION):
        if session == SESSION:
            arrives(f"[main] {preamble} Is B safe?")
            gateway.goes_on(words("B is safe."))
        turn = arrives(text, session)
        gateway.goes_on(words("A is not."), session=session)
        return turn

    gateway.is_sent = after_another
    run = await ended(app, await begin(app, text=f"{preamble} Is A safe?"))
    assert app.folder(run).answer() == "[worker] A is not."
