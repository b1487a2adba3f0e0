"""The real programs, with a model that delegates, leaves work running, strays and says nothing."""

from pathlib import Path

import pytest

from tests.agents.fake_model import Refuse, Say, Shell, Tool
from tests.rig.machine import until, wait_for
from tests.rig.repository import Repository

TASK = "Do the chore"
WRITE = "access = 'write'"


@pytest.fixture
def site(machine, agent_env):
    machine.env |= agent_env | {"PATH": f"{machine.home}/bin:{agent_env['PATH']}"}
    (machine.home / "task.md").write_text(TASK)
    return Repository(machine.home / "site")


@pytest.fixture
def declare(machine, site):
    def job(agent, keys=""):
        basics = "prompt = 'task.md'\ncwd = 'site'\nstop_grace = 2"
        machine.configure(f"[actions.job]\nagent = '{agent}'\n{basics}\n{keys}")

    return job


@pytest.fixture
def run(machine, declare):
    def job(agent, keys=""):
        declare(agent, keys)
        machine.run("run", "job", "--wait", timeout=300)
        return machine.json("status")["records"][0]

    return job


def answer(machine, record):
    assert record["state"] == "completed", record["failure_reason"]
    return (machine.state / record["artifact"]).read_text()


def in_background(command):
    return Tool("Bash", {"command": command, "run_in_background": True})


def delegate(prompt, in_background):
    task = {"description": "Help", "prompt": prompt, "subagent_type": "general-purpose"}
    return Tool("Agent", task | {"run_in_background": in_background})


def repeat_the_last_result(request):
    return Say(request.tool_results[-1])


def test_a_background_command_is_waited_for(machine, model, site, run):
    model.on(TASK, in_background("sleep 6; echo x > built"), Say("Started it."))
    model.on("task-notification", Say("It is built."))
    record = run("claude", WRITE)
    assert answer(machine, record) == "It is built."
    assert (site.path / "built").exists()
    assert (record["input_tokens"], record["output_tokens"]) == (300, 30)
    assert record["cost_usd"] == pytest.approx(0.0018)


def test_a_server_that_is_left_running_is_stopped_before_the_proof(machine, model, run):
    server = "python -m http.server --bind 127.0.0.1 8123"
    model.on(TASK, Shell("echo x > built"), in_background(server), Say("It is up."))
    proof = ["sh", "-c", "test -e built && ! ss -ltn | grep :8123"]
    record = run("claude", f"{WRITE}\nproof.command = {proof}\ntimeout = 120")
    assert answer(machine, record) == "It is up."
    assert f"idle for 1 min: {server}" in machine.transcript(record).decode()


def test_a_command_that_pauses_for_over_a_minute_is_waited_for(machine, model, site, run):
    model.on(TASK, in_background("sleep 75 && echo x > built"), Say("Started it."))
    model.on("task-notification", Say("It is built."))
    assert answer(machine, run("claude", WRITE)) == "It is built."
    assert (site.path / "built").exists()


def test_a_background_command_that_works_past_the_deadline_is_no_success(model, run):
    model.on(TASK, in_background(until("never")), Say("Started it."))
    assert run("claude", f"{WRITE}\ntimeout = 8")["failure_reason"] == "passed its 8 s deadline"


def test_a_run_that_was_cancelled_while_it_waited_does_its_work_when_resumed(
    machine, model, site, declare
):
    model.on(TASK, in_background(until("never")), Say("Started it."))
    model.on("Your last turn", Shell("sleep 4; echo x > built"), Say("It is built."))
    declare("claude", WRITE)
    machine.run("run", "job")
    wait_for(lambda: machine.record("job-1")["last_step"] == "waiting for a background task")
    machine.run("cancel", "job-1")
    assert machine.ended("job-1")["state"] == "cancelled"
    machine.run("resume", "job-1", "--wait")
    assert answer(machine, machine.record("job-2")) == "It is built."
    assert (site.path / "built").exists()


def test_a_sub_agent_in_the_background_is_waited_for(machine, model, site, run):
    model.on(TASK, delegate("Build it", in_background=True), Say("Delegated."))
    model.on("Build it", Shell("sleep 4; echo x > built"), Say("My own words."))
    model.on("task-notification", Say("It is built."))
    assert answer(machine, run("claude", WRITE)) == "It is built."
    assert (site.path / "built").exists()


@pytest.mark.parametrize("its_turn", [Say("My own words."), Refuse("usage limit")])
def test_a_sub_agents_end_is_not_the_main_agents(machine, model, run, its_turn):
    model.on("Look around", its_turn)
    model.on(TASK, delegate("Look around", in_background=False), Say("Mine."))
    assert answer(machine, run("claude", WRITE)) == "Mine."
    model.on(TASK, delegate("Look around", in_background=False), Say(""))
    assert run("claude", WRITE)["failure_reason"].startswith("the agent gave no answer")


@pytest.mark.parametrize(
    ("agent", "reason"),
    [("codex", "gave no answer"), ("claude", "gave no answer"), ("openclaw", "couldn't generate")],
)
def test_a_reply_of_nothing_fails(model, run, agent, reason):
    model.otherwise(Say(""))
    assert reason in run(agent)["failure_reason"]


@pytest.mark.parametrize("access", ["read-only", "exec", "write"])
def test_claude_may_read_outside_cwd(machine, model, run, access):
    (outside := machine.home / "notes.txt").write_text("From afar")
    model.on(TASK, Tool("Read", {"file_path": str(outside)}), repeat_the_last_result)
    record = run("claude", f"access = '{access}'")
    assert "From afar" in answer(machine, record)
    assert record["refused"] == []


def test_refusals_are_named_and_fail_only_a_run_that_changed_nothing(machine, model, run):
    scratch = Tool("Write", {"file_path": str(machine.home / "scratch"), "content": "x"})
    search = Tool("WebSearch", {"query": "a chore"})
    model.on(TASK, search, scratch, Shell("echo x > note"), Say("Done."))
    record = run("claude", WRITE)
    assert (record["state"], record["refused"]) == ("completed", ["WebSearch", "Write"])
    model.on(TASK, scratch, Say("Done."))
    assert run("claude", WRITE)["failure_reason"] == "permission denied: Write"


def test_openclaw_may_look_for_a_file_before_it_writes_it(machine, model, site, run):
    write = Tool("write", {"path": "note", "content": "x"})
    model.on(TASK, Tool("read", {"path": "note"}), write, Say("Written."))
    assert answer(machine, run("openclaw", WRITE)) == "Written."
    assert (site.path / "note").read_text() == "x"


@pytest.mark.parametrize("agent", ["codex", "claude", "openclaw"])
def test_a_wrapper_may_talk(machine, model, agent_env, run, agent):
    machine.program(agent, f'echo using node 22; PATH={agent_env["PATH"]} {agent} "$@"; echo bye')
    model.on(TASK, Say("Done."))
    record = run(agent)
    assert answer(machine, record) == "Done."
    assert {b"using node 22", b"bye"} <= set(machine.transcript(record).splitlines())


@pytest.mark.parametrize("own_setting", ["", 'sandbox_mode = "workspace-write"'])
def test_codex_with_exec_access_can_write_only_in_its_temporary_folder(
    machine, model, site, run, own_setting
):
    settings = Path(machine.env["HOME"], ".codex/config.toml")
    settings.write_text(f"{own_setting}\n{settings.read_text()}")
    command = 'touch note ../beside 2>/dev/null; f=$(mktemp) && echo x > "$f" && echo "wrote $f"'
    model.on(TASK, Shell(command), repeat_the_last_result)
    record = run("codex", "access = 'exec'")
    _, _, temporary = answer(machine, record).partition("wrote ")
    assert Path(temporary.strip()).parent.name.startswith("runvigil-")
    assert not Path(temporary.strip()).parent.exists()
    assert not (site.path / "note").exists()
    assert not (machine.home / "beside").exists()
    assert b"approval" not in machine.transcript(record)


def test_claude_without_a_login_says_so(machine, run):
    del machine.env["ANTHROPIC_API_KEY"]
    assert run("claude")["failure_reason"].startswith("login needs renewing: Not logged in")


@pytest.mark.parametrize(("agent", "default"), [("codex", "scripted"), ("claude", "claude-")])
def test_a_tier_without_a_model_uses_the_agents_own(machine, model, site, agent, default):
    machine.configure(f"[models.fast]\nagent = '{agent}'")
    model.otherwise(Say("No plan."))
    machine.run("cycle", "../task.md", cwd=site.path)
    assert model.requests[0].model.startswith(default)


def patch(*lines):
    return Shell(
        "\n".join(["apply_patch <<'END'", "*** Begin Patch", *lines, "*** End Patch", "END"])
    )


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_the_transcript_has_every_command_and_edited_path_in_full(machine, model, site, run, agent):
    new, old, moved = (site.path / f"{'ü' * 100} {name}" for name in ("new", "old", "moved"))
    old.write_text("before\n")
    lines = [f": {site.path}/line-{number}-{'x' * 80}" for number in range(200)]
    edit = {"file_path": str(old), "old_string": "before", "new_string": "after"}
    edits = {
        "codex": [
            patch(f"*** Add File: {new.name}", "+x"),
            patch(f"*** Update File: {old}", f"*** Move to: {moved}", "@@", "-before", "+after"),
        ],
        "claude": [
            Tool("Write", {"file_path": str(new), "content": "x"}),
            Tool("Read", {"file_path": str(old)}),
            Tool("Edit", edit),
        ],
    }
    model.on(TASK, Shell("\n".join(lines)), *edits[agent], Say("Done."))
    transcript = machine.transcript(run(agent, WRITE)).decode()
    assert "\n".join(lines) in transcript
    writer, editor = ("apply_patch",) * 2 if agent == "codex" else ("Write", "Edit")
    assert {f"{writer}: {new}", f"{editor}: {old}"} <= set(transcript.splitlines())
