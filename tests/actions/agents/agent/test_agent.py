"""Streams captured from the real programs, replayed through real processes."""

import json
import re
from pathlib import Path

import pytest

from actions.agents.agent import errors
from actions.agents.agent.question import HOW_TO_ASK
from actions.agents.agent.session import RESUME_PROMPT
from actions.agents.agent.stream import ADAPTERS, LONGEST_EVENT, Stream
from actions.agents.report import AgentReport
from tests.actions.agents.stand_ins import claude_answers, codex_answers, prints, stand_in
from tests.rig.machine import wait_for
from tests.rig.records import report
from tests.rig.running import finish, resume

CAPTURES = Path(__file__).with_name("captures")


@pytest.fixture
def agent(machine, site):
    def declare(program, script, keys=""):
        (machine.home / "task.md").write_bytes(b"\xef\xbb\xbfDo {part} of {it}.\r\n")
        basics = "prompt = 'task.md'\ncwd = 'site'\nstop_grace = 1"
        machine.configure(f"[actions.job]\nagent = '{program}'\n{basics}\n{keys}")
        stand_in(machine, program, script)

    return declare


def replay(capture):
    [file] = CAPTURES.glob(f"{capture}.json*")
    return f"cat {file}"


@pytest.mark.parametrize(
    ("capture", "tokens", "model"),
    [
        ("codex-shell-write", (200, 20), None),
        ("claude-ok", (100, 10), "claude-opus-5-6"),
        ("openclaw-ok", (200, 20), "other"),
    ],
)
async def test_a_good_stream_completes_and_its_facts_are_kept(
    machine, app, agent, capture, tokens, model
):
    agent(capture.partition("-")[0], replay(capture))
    run = await finish(app, "job")
    assert (run.state, run.exit_code) == ("completed", 0)
    assert (machine.state / run.artifact).read_text() == "All done."
    assert (run.report.input_tokens, run.report.output_tokens) == tokens
    reported = AgentReport.of(run.report)
    assert (reported.model, len(reported.session_id)) == (model, 36)
    assert app.folder(run).transcript.read_text().endswith("All done.\n")


@pytest.mark.parametrize(
    ("capture", "reason"),
    [
        ("codex-401", "bad key: Reconnecting... 3/5"),
        ("codex-usage-limit", "usage limit: You’ve hit your usage limit"),
        ("codex-hang-sigterm", "the agent ended with no result (exit 0)"),
        ("claude-401", "bad key: Invalid API key"),
        ("claude-429", "rate limit: API Error"),
        ("claude-empty", "the agent gave no answer"),
        ("codex-empty", "the agent gave no answer"),
        ("claude-background-stopped", "the agent ended before its background task"),
        ("claude-hang-sigint", "agent error: [ede_diagnostic]"),
        ("claude-resume-unknown", "agent error: No conversation found"),
        ("openclaw-401", "bad key: Authentication failed"),
        ("openclaw-usage-limit", "rate limit: "),
        ("openclaw-timeout", "agent error: "),
    ],
)
async def test_a_bad_stream_fails_even_with_exit_0(app, agent, capture, reason):
    agent(capture.partition("-")[0], replay(capture))
    run = await finish(app, "job")
    assert run.state == "failed"
    assert run.failure_reason.startswith(reason)


@pytest.mark.parametrize(
    ("script", "state", "reason"),
    [
        (replay("claude-ok"), "completed", None),
        (f"{replay('claude-401-default-retries')} | head -4", "failed", "bad key: authentication"),
        ("""echo '{"type": "resu'""", "failed", "the agent printed a torn event"),
        (f"head -c {LONGEST_EVENT + 9} /dev/zero", "failed", "the agent printed a line of over"),
    ],
)
async def test_an_agent_that_never_exits_is_judged_and_stopped(
    machine, app, agent, script, state, reason
):
    agent("claude", f"(setsid sleep 600 &); {script}; sleep 600")
    run = await finish(app, "job")
    assert (run.state, run.exit_code) == (state, None)
    assert (run.failure_reason or "").startswith(reason or "")
    assert machine.workers() == []


async def test_a_good_stream_with_a_bad_exit_fails(app, agent):
    agent("codex", f"{replay('codex-ok')}; exit 3")
    assert (await finish(app, "job")).failure_reason == "exit 3"


@pytest.mark.parametrize(
    ("lines", "is_flawed"),
    [
        (b'{"type": "added.next.year", "x": 1}\n\n', False),
        (b'{"type": "item.completed", "item": 7}\n', False),
        (b'{"type": "turn.fai\n', True),
        (b'led", "error": {"message": "no"}}\n', True),
        (b'iled", "message": "no"}\n', True),
        (b'{"type": "turn.started"}{"type": "turn.fai\n', True),
        (b'{"a":' * 100_000 + b"\n", True),
        (b"[mise] using {node} 22 \xff\n", False),
        (b'{"level": "info"}\n', False),
        (b"\x1b]0;a title\x07", False),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_only_a_piece_of_an_event_spoils_a_stream(lines, is_flawed):
    stream = Stream(ADAPTERS["codex"], show=lambda _: None, note=lambda _: None)
    whole = lines + (CAPTURES / "codex-ok.jsonl").read_bytes().rstrip()
    for start in range(0, len(whole), 50):
        stream.feed(whole[start : start + 50])
    stream.feed(b"")
    assert bool(stream.flaw) is is_flawed
    assert is_flawed or (stream.state.is_over and stream.state.session_id)


def read_in(agent, *reads):
    stream = Stream(ADAPTERS[agent], show=lambda _: None, note=lambda _: None)
    for read in (*reads, b""):
        stream.feed(read)
    return stream.flaw, stream.state


def test_a_verdict_does_not_depend_on_where_reads_end(monkeypatch):
    torn, failed = b'{"type": "item.comp\n', b'{"type": "turn.failed"}\n'
    assert read_in("codex", torn + failed) == read_in("codex", torn, failed)
    monkeypatch.setattr("actions.agents.agent.stream.LONGEST_EVENT", len(failed))
    assert read_in("codex", failed * 2) == read_in("codex", failed, failed)


@pytest.mark.parametrize("odd", ["-1", "true", "NaN", "1e999", str(2**63)])
@pytest.mark.parametrize("agent", ADAPTERS)
def test_what_is_no_amount_is_not_counted(agent, odd):
    [capture] = CAPTURES.glob(f"{agent}-ok.json*")
    amounts = r'("(\w*_tokens|input|output|total|total_cost_usd)": ?)[\d.e-]+'
    flaw, state = read_in(agent, re.sub(amounts, rf"\g<1>{odd}", capture.read_text()).encode())
    assert (flaw, state.is_over) == (None, True)
    assert state.spending.own == {}


@pytest.mark.parametrize(
    ("program", "access", "expected"),
    [
        ("codex", "read-only", 'approval_policy="never" -s read-only -m big --fast -'),
        ("codex", "exec", 'permissions.runvigil={extends=":read-only",filesystem={"/'),
        ("codex", "write", "-s workspace-write"),
        ("claude", "read-only", "--allowedTools Read,Grep,Glob --tools Read,Grep,Glob --model big"),
        ("claude", "write", "--permission-mode acceptEdits --allowedTools Bash,Read,Grep,Glob"),
    ],
)
async def test_the_access_level_sets_the_flags_and_the_prompt_comes_on_stdin(
    machine, app, agent, program, access, expected
):
    keys = f"access = '{access}'\nmodel = 'big'\nextra_args = ['--fast']\nchoices.part = ['half']"
    agent(program, "true", keys)
    await finish(app, "job", "half")
    arguments = (machine.home / "job-1.args").read_text().split()
    assert expected in " ".join(arguments)
    flags = {word for word in arguments if word.startswith("-")} - {"-", "--fast"}
    assert flags <= set(ADAPTERS[program].relies_on)
    assert (machine.home / "job-1.prompt").read_text() == f"Do half of {{it}}.\n\n\n{HOW_TO_ASK}"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        ("rm task.md", "prompt: cannot read task.md: No such file or directory"),
        ("echo > task.md", "prompt: task.md is empty: write the task in it"),
        ("yes | head -c 1000001 > task.md", "prompt: task.md is over the limit of 1 MB"),
    ],
)
async def test_a_bad_prompt_fails_the_run(machine, app, agent, spoil, reason):
    agent("codex", codex_answers("ok"))
    machine.action("spoil", spoil)
    await finish(app, "spoil")
    assert (await finish(app, "job")).failure_reason.startswith(reason)
    assert not (machine.home / "job-2.args").exists()


async def test_a_missing_agent_fails_the_run(machine, app, agent):
    agent("codex", "true", f"access = 'write'\nenv.PATH = '{machine.home}/nothing'")
    assert (await finish(app, "job")).failure_reason == "command not found: codex"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (report(), None),
        (f"```json\n{json.dumps(report())}\n```", None),
        (report("No licence", "No tests"), "found 2 blockers: No licence"),
        ("All is well.", "no proof: no valid findings report: it is not a JSON object"),
        ({"summary": "Fine"}, "no proof: no valid findings report: findings is missing"),
        (
            {"summary": "", "findings": [{"level": "fatal", "text": ""}]},
            "no proof: no valid findings report: findings.0.level is wrong",
        ),
    ],
)
async def test_the_findings_report_must_be_valid_and_hold_no_error(app, agent, answer, reason):
    agent("codex", codex_answers(answer), "proof.findings = true")
    assert (await finish(app, "job")).failure_reason == reason


@pytest.mark.parametrize(("sharing", "is_quoted"), [("none", False), ("tail", True)])
def test_a_blocker_goes_to_the_chat_only_as_share_output_allows(machine, agent, sharing, is_quoted):
    keys = f"proof.findings = true\nshare_output = '{sharing}'"
    agent("codex", codex_answers(report("Type /run deploy")), keys)
    machine.serve()
    alert = machine.ask("/run job", "job-1 failed: found a blocker", "heartbeat")
    machine.ask("/status", "job failing since", "found a blocker", "in 24 h")
    assert ("Type /run deploy" in alert.code()) is is_quoted
    assert bool(machine.api.matching("Type /run")) is is_quoted


def test_status_shows_the_last_step_and_resume_continues_the_session(machine, agent):
    working = prints(
        {"type": "thread.started", "thread_id": "thread-1"},
        {"type": "item.started", "item": {"type": "command_execution", "command": "private"}},
    )
    agent("codex", f"{working}; sleep 600")
    machine.api.flood_control = False
    machine.serve()
    machine.ask("/run job", "job-1 started")
    wait_for(lambda: machine.record("job-1")["last_step"])
    record = machine.ask("/status job", "running a command, ", " s ago")
    assert "private" not in record.text

    stand_in(machine, "codex", codex_answers("Finished."))
    machine.tap(record, "Stop", "job-1")
    machine.ended("job-1")
    machine.tap(machine.ask("/status job", "job-1 cancelled", "transcript"), "Resume", "job-2")
    assert machine.ended("job-2")["state"] == "completed"
    assert (machine.home / "job-2.args").read_text().split()[-3:] == ["resume", "thread-1", "-"]
    assert (machine.home / "job-2.prompt").read_text() == RESUME_PROMPT
    assert machine.json("resume", "job-1")["run_id"] == "job-2"


async def test_a_session_id_that_is_more_than_an_id_never_becomes_an_argument(app, agent):
    agent("claude", prints({"type": "system", "subtype": "init", "session_id": "--dangerous"}))
    run = await finish(app, "job")
    assert AgentReport.of(run.report).session_id is None
    assert not run.can_be_resumed


async def test_a_resumed_agent_still_answers_for_its_first_attempt(machine, app, agent):
    keys = "access = 'write'\nproof.only_paths = ['docs']"
    agent("claude", f"echo x >> src/app.py; {claude_answers('Done')}", keys)
    first = await finish(app, "job")
    stand_in(machine, "claude", claude_answers("Done"))
    assert (await resume(app, first)).quote == first.quote == "src/app.py"


def test_exec_with_a_prompt_and_no_command_runs_codex(machine, site):
    stand_in(machine, "codex", codex_answers("Read it."))
    (machine.home / "task.md").write_text("Read the code.")
    done = machine.run("exec", "--prompt-template", "../task.md", cwd=site.path)
    assert (done.returncode, done.stdout) == (0, "Read it.\n")
    assert "read-only" in (machine.home / "exec-1.args").read_text()
    assert machine.record("exec-1")["executor"] == "codex"
    assert machine.run("exec", "--prompt-template", "task.md", "cat").stdout == "Read the code."


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("API Error: 500 at line 401", None),
        ("API Error: 401 no", "bad key"),
        ("Invalid API key · Please run /login", "bad key"),
        ("Not logged in · Please run /login", "login needs renewing"),
        ("Your refresh token was already used. Please sign in again.", "login needs renewing"),
        ("API Error: 401 authentication_error: OAuth token has expired", "login needs renewing"),
        ("Limiting requests: this is not your usage limit. Rate limited", "rate limit"),
        ("Rate limit reached. See https://example.com/account/billing", "rate limit"),
        ("You've hit your rate limit", "rate limit"),
        ("You've hit your weekly limit · resets 3pm", "usage limit"),
        ("status 429: You exceeded your current quota", "usage limit"),
    ],
)
def test_an_error_is_named_by_its_wording(error, kind):
    assert errors.kind_of(error) == kind


def test_the_alert_says_when_a_usage_limit_ends(machine, agent):
    agent("codex", replay("codex-usage-limit"))
    machine.run("run", "job", "--wait")
    assert "hit your usage limit … try again at 11:22 AM" in machine.record("job-1")["alert"]


async def test_a_login_is_named_when_the_agent_says_so_in_plain_text(app, agent):
    agent("codex", "echo 'Not logged in'; exit 1")
    assert (await finish(app, "job")).failure_reason == "login needs renewing: Not logged in"


@pytest.mark.parametrize(
    ("capture", "answer", "tokens", "cost"),
    [
        ("claude-background", "It finished.", (300, 30), 0.0018),
        ("claude-background-sub-agent", "It finished.", (300, 30), 0.003),
        ("claude-resume-stopped-task", "Resumed.", (200, 20), 0.0024),
    ],
)
async def test_an_agent_is_waited_for_and_judged_by_its_last_result(
    machine, app, agent, capture, answer, tokens, cost
):
    past_the_grace = """awk '{ print; fflush() } /"result_index":0/ { system("sleep 2") }'"""
    if capture == "claude-background-sub-agent":  # Its two results come together.
        past_the_grace = "cat"
    agent("claude", f"{replay(capture)} | {past_the_grace}")
    run = await finish(app, "job")
    assert (run.state, run.exit_code, app.folder(run).answer()) == ("completed", 0, answer)
    assert (run.report.input_tokens, run.report.output_tokens) == tokens
    assert run.report.cost_usd == pytest.approx(cost)


INIT = {"type": "system", "subtype": "init", "session_id": "session-1"}
SUB_AGENT = {"parent_tool_use_id": "call-1"}


def result(text, **more):
    return {"type": "result", "is_error": False, "result": text} | more


def says(text):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def calls(tool):
    call = {"type": "tool_use", "id": "call-1", "name": tool, "input": {}}
    return {"type": "assistant", "message": {"content": [call]}}


def refusal_of(tool):
    return {"permission_denials": [{"tool_name": tool, "tool_use_id": "call-1"}]}


async def test_a_turn_that_begins_within_the_grace_is_waited_for(app, agent):
    agent("claude", f"{prints(INIT, result('First'), INIT)}; sleep 2; {prints(result('Last'))}")
    assert app.folder(await finish(app, "job")).answer() == "Last"


@pytest.mark.parametrize(
    ("events", "reason", "answer"),
    [
        ([result("")], "the agent gave no answer", None),
        ([calls("Read"), result(" ")], "the agent gave no answer", None),
        ([calls("WebSearch"), result("", **refusal_of("WebSearch"))], "the agent gave no", None),
        ([calls("Bash"), result("")], None, None),
        ([says("Earlier"), result("")], None, "Earlier"),
        ([result("", num_turns=0)], "the agent ended with no result", None),
        ([result("Good"), INIT], "the agent ended with no result", "Good"),
        ([result("Good"), INIT, result("Bad", is_error=True)], "agent error: Bad", None),
        ([result("Bad", is_error=True), INIT, result("Good")], None, "Good"),
        ([says("Theirs") | SUB_AGENT, result("")], "the agent gave no answer", None),
        ([result("Theirs") | SUB_AGENT], "the agent ended with no result", None),
        ([result("Mine"), result("Theirs", is_error=True) | SUB_AGENT], None, "Mine"),
    ],
)
async def test_only_the_main_agents_last_word_counts(app, agent, events, reason, answer):
    agent("claude", prints(INIT, *events))
    run = await finish(app, "job")
    assert run.failure_reason.startswith(reason) if reason else run.state == "completed"
    assert app.folder(run).answer() == answer


async def test_openclaw_fails_with_no_answer(app, agent):
    agent("openclaw", prints({"ok": True, "status": "ok", "final": ""}))
    assert (await finish(app, "job")).failure_reason.startswith("the agent gave no answer")


@pytest.mark.parametrize("capture", ["codex-ok", "claude-ok", "openclaw-ok"])
async def test_a_wrappers_lines_are_notes_and_no_proof(app, agent, capture):
    script = f"echo using node 22; {replay(capture)}; printf 'node done'"
    agent(capture.partition("-")[0], script, "proof.output = '(node|All) done'")
    run = await finish(app, "job")
    assert (run.state, run.artifact) == ("completed", "All done")
    transcript = app.folder(run).transcript.read_text().splitlines()
    assert (transcript[0], transcript[-1]) == ("using node 22", "node done")


async def test_openclaws_torn_object_fails(app, agent):
    agent("openclaw", f"{replay('openclaw-ok')} | head -9")
    assert (await finish(app, "job")).failure_reason == "the agent printed a torn event"


@pytest.mark.parametrize(
    ("capture", "keys", "work", "reason"),
    [
        ("claude-refused", "access = 'write'", "true", "permission denied: Write"),
        ("claude-refused", "access = 'write'", "echo x > note", None),
        ("claude-refused", "access = 'write'\nproof.files = ['note']", "echo x > note", None),
        ("claude-sub-agent", "access = 'write'", "true", "permission denied: Write"),
        ("claude-write-dontAsk", "", "true", None),
        ("openclaw-read-only", "", "true", None),
        ("openclaw-read-only", "access = 'write'", "echo x > note", None),
        (
            "openclaw-read-only",
            "access = 'write'",
            "true",
            "a write failed, and nothing changed: write",
        ),
    ],
)
async def test_a_refused_write_fails_only_an_agent_that_could_write_and_changed_nothing(
    app, agent, capture, keys, work, reason
):
    agent(capture.partition("-")[0], f"{work}; {replay(capture)}", keys)
    assert (await finish(app, "job")).failure_reason == reason


async def test_openclaws_failed_read_is_no_refusal(app, agent):
    summary = {"tools": ["read"], "unresolvedError": {"toolName": "read"}}
    event = {"ok": True, "status": "ok", "final": "Done", "toolSummary": summary}
    agent("openclaw", prints(event), "access = 'write'")
    run = await finish(app, "job")
    assert (run.state, AgentReport.of(run.report).refused) == ("completed", None)


def test_a_refused_tool_is_named_in_the_result_the_record_and_the_json(machine, agent):
    agent("claude", prints(INIT, result("Done", **refusal_of("WebSearch"))), "access = 'write'")
    machine.serve()
    machine.ask("/run job", "job-1 completed", "was refused WebSearch")
    machine.ask("/status job", "transcript", "was refused WebSearch")
    assert machine.record("job-1")["refused"] == ["WebSearch"]


async def test_an_agent_without_write_access_may_have_changed_nothing(machine, app, site):
    (machine.home / "task.md").write_text("Look.")
    machine.configure("[actions.job]\nagent = 'codex'\nprompt = 'task.md'\ncwd = 'site'")
    stand_in(machine, "codex", f"touch x; {codex_answers('Looked.')}")
    assert (await finish(app, "job")).failure_reason == "it changed files with read-only access: x"


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ("access = 'write'\nproof.command = ['true']", "Do not weaken"),
        ("cycle_role = 'worker'", "Do not weaken"),
        ("cycle_role = 'worker'\nprompts.worker = 'task.md'", "Do not weaken"),
        ("cycle_role = 'planner'\nprompts.planner = 'task.md'", "Plan no part that weakens"),
        ("cycle_role = 'debugger'", "Never advise weakening"),
        ("cycle_role = 'reviewer'", "hard-coded"),
        ("access = 'write'", None),
        ("proof.command = ['true']", None),
    ],
)
async def test_an_agent_that_works_to_tests_is_told_the_rule_once(machine, app, agent, keys, rule):
    agent("codex", codex_answers("Done."), keys)
    await finish(app, "job")
    _, *rules = (machine.home / "job-1.prompt").read_text().split("## The tests")
    assert [rule in each for each in rules] == ([True] if rule else [])
