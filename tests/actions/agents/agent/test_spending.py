"""A run counts its own spending, though the agents report the totals of a whole session."""

import json
import subprocess

import pytest

from tests.actions.agents.stand_ins import prints, stand_in
from tests.rig.running import finish, resume

QUESTION = '```runvigil-question\n{"question": "Which?", "options": []}\n```'
LIMIT = "You're out of usage credits. Try again in 1 second."
THREAD = {"type": "thread.started", "thread_id": "s-1"}
LOGS = {
    "claude": ".claude/projects/site/s-1.jsonl",
    "codex": ".codex/sessions/2027/01/02/rollout-2027-01-02T10-20-17-s-1.jsonl",
}


def begins(version):
    return {"type": "system", "subtype": "init", "session_id": "s-1"} | (
        {"claude_code_version": version} if version else {}
    )


def ends(total, said="Done.", is_error=False):
    usage = {"input_tokens": 100, "output_tokens": 10}
    result = {"type": "result", "is_error": is_error, "result": said}
    return result | {"total_cost_usd": total, "usage": usage}


def claude(version, *result):
    return prints(begins(version), ends(*result))


def codex(total, said="Done."):
    return prints(
        THREAD,
        {"type": "item.completed", "item": {"type": "agent_message", "text": said}},
        {"type": "turn.completed", "usage": {"input_tokens": total, "output_tokens": 0}},
    )


def logs(agent, total):
    tokens = {"total_token_usage": {"input_tokens": total, "output_tokens": 0}}
    models = {"a-model": {"inputTokens": total, "outputTokens": 0}}
    line = {
        "claude": {"type": "cost-state", "totalCostUSD": total / 100, "modelUsage": models},
        "codex": {"type": "event_msg", "payload": {"type": "token_count", "info": tokens}},
    }[agent]
    torn = json.dumps(line)[:-5]
    log = f"$HOME/{LOGS[agent]}"
    return f"mkdir -p $(dirname {log}); {{ {prints(line)}; echo '{torn}'; }} >> {log}"


@pytest.fixture
def job(machine, site):
    """The agent plays `turns` in order, whichever run starts it."""

    def declare(agent, keys, *turns):
        home = machine.home
        (home / "task.md").write_text("Look.")
        basics = f"agent = '{agent}'\nprompt = 'task.md'\ncwd = 'site'\nenv.HOME = '{home}'"
        machine.configure(f"[actions.job]\n{basics}\n{keys}")
        in_turn = "".join(f"{number}) {turn};;\n" for number, turn in enumerate(turns, 1))
        count = f"echo >> {home}/turns; case $(($(wc -l < {home}/turns))) in"
        stand_in(machine, agent, f"{count} {in_turn} esac")

    return declare


@pytest.mark.parametrize(
    ("version", "totals"),
    [
        ("2.1.276", [1, 2, 4]),
        ("2.0.999", [1, 2, 4]),
        ("2.1.277", [1, 3, 7]),
        ("3.0.0", [1, 3, 7]),
        (None, [1, 3, 7]),
    ],
)
async def test_the_turns_of_one_run_add_up_in_any_version(app, job, version, totals):
    said = [(LIMIT, True), (QUESTION,), ("Done.",)]
    turns = [claude(version, total, *words) for total, words in zip(totals, said, strict=True)]
    job("claude", "on_limit = 'wait'", *turns)
    run = await finish(app, "job")
    assert (run.state, run.report.cost_usd, run.report.tokens) == ("completed", 7, 330)


@pytest.mark.parametrize(
    "turns",
    [
        [("2.1.276", 5), ("2.1.276", 1), ("2.1.276", 6)],
        [("2.1.277", 5), ("2.1.277", 6), ("2.1.277", 12)],
        [("2.1.276", 5), ("2.1.277", 1), ("2.1.277", 7)],
        [("2.1.277", 5), ("2.1.277", 6), ("2.1.276", 6)],
    ],
    ids=["old", "new", "upgraded", "downgraded"],
)
async def test_each_resume_of_claude_counts_its_own_cost(app, job, turns):
    job("claude", "", *(claude(*turn, "It broke", True) for turn in turns))
    first = await finish(app, "job")
    second = await resume(app, first)
    third = await resume(app, second)
    assert [run.report.cost_usd for run in (first, second, third)] == [5, 1, 6]


async def test_an_old_claude_counts_on_through_the_turns_of_one_process(app, job):
    job("claude", "", prints(begins("2.1.276"), ends(1), begins("2.1.276"), ends(3)))
    assert (await finish(app, "job")).report.cost_usd == 3


async def test_a_result_of_zeros_forgets_nothing(app, job):
    job("claude", "", *(claude("2.1.277", total, "It broke", True) for total in (5, 0, 6)))
    second = await resume(app, await finish(app, "job"))
    assert (second.report.cost_usd, (await resume(app, second)).report.cost_usd) == (0, 1)


async def test_a_resume_has_a_new_budget(app, job):
    job("codex", "max_tokens = 500", codex(600, QUESTION), codex(700, QUESTION), codex(800))
    first = await finish(app, "job")
    assert first.failure_reason == "max_tokens is reached, with 600 tokens used"
    second = await resume(app, first)
    assert (second.state, second.report.tokens) == ("completed", 200)


async def test_each_attempt_of_a_resumed_run_counts_its_own_tokens(machine, app, job):
    turns = [f"{codex(total)}; exit 1" for total in (100, 300, 700)]
    job("codex", "", *turns)
    first = await finish(app, "job")
    job("codex", "retries = 1\nretry_delay = 0.1", *turns)
    machine.serve()
    await resume(app, first)
    assert [machine.ended(f"job-{n}")["input_tokens"] for n in (1, 2, 3)] == [100, 200, 400]


async def test_a_codex_turn_that_a_limit_cut_off_is_counted_in_its_own_run(app, job):
    cut_off = prints(THREAD, {"type": "turn.failed", "error": {"message": LIMIT}})
    job("codex", "", f"{logs('codex', 900)}; {cut_off}", codex(1000))
    first = await finish(app, "job")
    assert (first.cause, first.report.tokens) == ("usage limit", 900)
    assert (await resume(app, first)).report.tokens == 100


async def test_a_claude_turn_with_no_result_is_counted_in_its_own_run(app, job):
    job("claude", "", f"{prints(begins('2.1.277'))}; {logs('claude', 900)}", claude("2.1.277", 10))
    first = await finish(app, "job")
    assert (first.report.cost_usd, first.report.tokens) == (9, 900)
    assert (await resume(app, first)).report.cost_usd == 1


async def test_the_owners_own_turns_in_the_session_are_no_runs(machine, app, job):
    job("codex", "", f"{codex(100)}; exit 1", logs("codex", 5000), codex(5200))
    first = await finish(app, "job")
    subprocess.run([machine.home / "bin/codex"], env=machine.env, input=b"", check=True)
    assert (await resume(app, first)).report.tokens == 200
