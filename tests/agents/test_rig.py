"""Each real program completes a scripted turn, so a failure elsewhere is not the rig's."""

import json
import subprocess
import threading
import time

import pytest

from tests.agents.fake_model import Refuse, Say, Shell, Structured, Wait

CODEX = ["codex", "exec", "--json", "--skip-git-repo-check", "-s", "workspace-write", "-"]
CLAUDE = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
OPENCLAW = ["openclaw", "agent", "exec", "--message-file", "-", "--json"]
WORKER = "agent:worker:main"


@pytest.fixture
def ask(agent_env, tmp_path):
    def run(argv, prompt):
        options = {"env": agent_env, "cwd": tmp_path, "text": True, "timeout": 180}
        return subprocess.run(argv, input=prompt, stdout=subprocess.PIPE, **options).stdout

    return run


@pytest.fixture(scope="module")
def gateway(module_openclaw):
    module_openclaw.configure(["main", "worker"])
    module_openclaw.start_gateway()
    return module_openclaw


def events(output):
    return [json.loads(line) for line in output.splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.2)


def worker_answers(gateway):
    messages = gateway.invoke("sessions_history", {"sessionKey": WORKER})["messages"]
    return [message["content"][0]["text"] for message in messages if "model" in message]


def test_codex_writes_a_file_and_answers(model, ask, tmp_path):
    model.on("Leave a note", Shell("echo hello > note.txt"), Say("It is there."))

    *_, answer, end = events(ask(CODEX, "Leave a note."))

    assert (answer["item"]["text"], end["type"]) == ("It is there.", "turn.completed")
    assert (tmp_path / "note.txt").read_text() == "hello\n"
    assert len(model.requests) == 2


def test_codex_fails_at_a_usage_limit(model, ask):
    model.on("Go on", Refuse("usage limit"))

    end = events(ask(CODEX, "Go on."))[-1]

    assert end["type"] == "turn.failed"
    assert "usage limit" in end["error"]["message"]


def test_claude_writes_a_file_and_answers(model, ask, tmp_path):
    model.on("Leave a note", Shell("echo hello > note.txt"), Say("It is there."))
    may_write = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]

    end = events(ask(CLAUDE + may_write, "Leave a note."))[-1]

    assert (end["result"], end["is_error"]) == ("It is there.", False)
    assert (tmp_path / "note.txt").read_text() == "hello\n"
    assert len(model.requests) == 2


def test_claude_gives_a_structured_answer(model, ask):
    model.on("Review", Structured({"verdict": "APPROVE"}))
    schema = {"type": "object", "properties": {"verdict": {"type": "string"}}}

    end = events(ask([*CLAUDE, "--json-schema", json.dumps(schema)], "Review it."))[-1]

    assert end["structured_output"] == {"verdict": "APPROVE"}


def test_openclaw_answers_with_what_its_shell_printed(model, ask):
    model.on("Multiply", Shell("echo $((6 * 7))"), lambda request: Say(request.tool_results[0]))

    result = json.loads(ask(OPENCLAW, "Multiply six by seven."))

    assert (result["status"], result["final"]) == ("ok", "42")


def test_gateway_delivers_a_message_and_shows_the_late_answer(model, gateway):
    finished = threading.Event()
    model.on("How far along", Wait(finished), Say("Halfway."))
    message = {"sessionKey": WORKER, "message": "How far along are you?", "timeoutSeconds": 0}

    assert gateway.invoke("sessions_send", message, caller=WORKER)["status"] == "accepted"
    wait_for(lambda: model.calls("How far along"))
    assert worker_answers(gateway) == []
    finished.set()

    wait_for(lambda: worker_answers(gateway) == ["Halfway."])
    assert len(model.requests) == 1
