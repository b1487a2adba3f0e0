"""The real programs at a usage limit and with a question, alone and as a cycle's worker."""

from datetime import datetime

import pytest

from tests.actions.agents.stand_ins import APPROVE, plan_of
from tests.agents.environment import SUBSCRIPTION
from tests.agents.fake_model import Say, Shell, Structured, UsageLimit, Wait, ask, chosen
from tests.rig.machine import wait_for
from tests.rig.repository import Repository

pytestmark = pytest.mark.parametrize("agent", ["codex", "claude"])

TASK = "Do the chore"
ALONE = "prompt = 'task.md'\naccess = 'write'"
CYCLE = "cycle = 'task.md'"
SLOW = 240


@pytest.fixture
def site(machine, agent_env):
    machine.env |= agent_env | SUBSCRIPTION | {"TZ": "Asia/Kolkata"}
    machine.api.flood_control = False
    (machine.home / "task.md").write_text(TASK)
    return Repository(machine.home / "site")


@pytest.fixture
def declare(machine, site, agent):
    return lambda keys: machine.configure(f"[actions.job]\nagent = '{agent}'\ncwd = 'site'\n{keys}")


def script_a_cycle(model, *parts):
    model.on("You are the planner", Structured(plan_of(*parts)))
    model.on("You are the reviewer", Structured(APPROVE))


@pytest.mark.parametrize("hours", [3, 80])
def test_a_limit_fails_the_run_with_its_reset(machine, model, declare, hours):
    model.on(TASK, limit := UsageLimit(hours * 3600))
    declare(ALONE)
    machine.run("run", "job", "--wait", timeout=SLOW)
    record = machine.record("job-1")
    assert record["failure_reason"].startswith("usage limit: ")
    assert 0 <= limit.resets_at - datetime.fromisoformat(record["resets_at"]).timestamp() < 60
    assert " resets at " in record["alert"]


def test_it_waits_for_the_reset_and_goes_on_in_its_session(machine, model, site, declare):
    model.on(TASK, Shell("echo one >> a"), UsageLimit(), Shell("echo two >> a"), Say("Done."))
    declare(f"{ALONE}\non_limit = 'wait'")
    machine.run("run", "job", "--wait", timeout=SLOW)
    record = machine.record("job-1")
    assert record["state"] == "completed", record["failure_reason"]
    assert (site.path / "a").read_text() == "one\ntwo\n"
    assert "cut off by a usage limit" in model.requests[-1].prompt
    assert (record["input_tokens"], record["output_tokens"]) == (300, 30)


def test_a_run_at_a_limit_and_its_resume_each_count_their_own(machine, model, declare):
    model.on(TASK, Shell("true"), Shell("true"), UsageLimit(3600))
    model.on("finish the same task", Say("Done."))
    declare(ALONE)
    machine.run("run", "job", "--wait", timeout=SLOW)
    machine.run("resume", "job-1", "--wait", timeout=SLOW)
    first, second = map(machine.record, ["job-1", "job-2"])
    assert (first["input_tokens"], second["input_tokens"]) == (200, 100)
    assert (first["cost_usd"] or 0) == pytest.approx(2 * (second["cost_usd"] or 0))


def test_a_cancelled_run_and_its_resume_each_count_their_own(machine, model, declare):
    model.on(TASK, Shell("true"), Shell("true"), Wait())
    model.on("finish the same task", Say("Done."))
    declare(ALONE)
    machine.run("run", "job")
    wait_for(lambda: len(model.calls(TASK)) == 3, SLOW)
    machine.run("cancel", "job-1")
    first = machine.ended("job-1")
    machine.run("resume", "job-1", "--wait", timeout=SLOW)
    second = machine.record("job-2")
    assert (first["input_tokens"], second["input_tokens"]) == (200, 100)
    assert (first["cost_usd"] or 0) == pytest.approx(2 * (second["cost_usd"] or 0))


def test_a_limit_before_its_first_word_loses_nothing(machine, model, declare):
    model.on(TASK, UsageLimit(), Say("Done."))
    declare(f"{ALONE}\non_limit = 'wait'")
    machine.run("run", "job", "--wait", timeout=SLOW)
    assert (machine.state / machine.record("job-1")["artifact"]).read_text() == "Done."


def test_a_question_is_answered_in_the_same_session(machine, model, site, declare):
    model.on(TASK, Shell("echo one >> a"), ask("Which store?", "SQLite", "Redis"))
    model.on(chosen("Redis"), Shell("echo redis >> a"), Say("Done."))
    declare(f"{ALONE}\nshare_output = 'tail'")
    machine.serve()
    machine.api.say("/run job")
    machine.api.press(machine.api.wait_message("Which store?", "2. Redis", timeout=SLOW), "2")
    machine.api.wait_message("job-1 completed", "440 tokens", timeout=SLOW)
    assert "runvigil-question" in model.calls(TASK)[0].prompt
    assert TASK in str(model.requests[-1].body)
    assert (site.path / "a").read_text() == "one\nredis\n"


def test_a_cycles_workers_ask_and_wait_while_the_bot_is_killed(machine, model, site, declare):
    model.on(
        "do: the index", Shell("echo one >> a"), UsageLimit(8), Shell("echo two >> a"), Say(".")
    )
    model.on("do: the box", Shell("echo box >> b"), ask("Which colour?", "Red", "Blue"))
    model.on(chosen("Blue"), Shell("echo blue >> b"), Say("Done."))
    script_a_cycle(model, "the index", "the box")
    declare(f"{CYCLE}\non_limit = 'wait'")
    bot = machine.serve()
    machine.api.say("/run job")
    machine.api.wait_message("⏸ job-1 waits for", "after the reset", timeout=SLOW)
    machine.api.wait_message("(job-1) has a question", "runvigil log", timeout=SLOW)
    machine.drain()
    bot.kill()
    assert machine.run("answer", "job-1", "2").returncode == 0
    machine.serve()
    machine.api.wait_message("job-1 completed", timeout=SLOW)
    assert [site.git("show", f"runvigil/job-1:{name}") for name in "ab"] == [
        "one\ntwo",
        "box\nblue",
    ]
    assert len(machine.api.matching("⏸")) == 1
    assert not machine.api.matching("❌")
