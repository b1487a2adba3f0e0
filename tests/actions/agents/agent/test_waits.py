"""An agent at a limit, past a budget, or with a question: alone, as a step and in a cycle."""

import json
import time

import pytest

from actions.agents.agent import question
from actions.agents.agent.session import AFTER_A_LIMIT
from actions.agents.report import AgentQuestion
from actions.driver.answers import InvalidAnswer
from bot.agents import texts
from bot.texts.message import LIMIT, units
from store.report import Question
from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, prints, stand_in
from tests.rig.machine import until, wait_for
from tests.rig.running import finish, pending_kinds, resume

ALONE = "prompt = 'task.md'\naccess = 'write'"
CYCLE = "cycle = 'task.md'"
DONE = codex_answers("Done.")


def fenced(text="Which store?", options=("SQLite", "Redis")):
    return f"```runvigil-question\n{json.dumps({'question': text, 'options': options})}\n```"


def fails(error):
    started = {"type": "thread.started", "thread_id": "thread-1"}
    return prints(started, {"type": "turn.failed", "error": {"message": error}})


def limited(for_how_long="2 hours"):
    return fails(f"You've hit your usage limit. Try again in {for_how_long}.")


@pytest.fixture
def job(machine, site):
    """Each worker, or the one agent, plays `turns` in order. A part's instructions come first."""

    def declare(keys, *turns, plan=("true",)):
        home = machine.home
        (home / "task.md").write_text("Add a search.")
        machine.configure(f"[actions.job]\nagent = 'codex'\ncwd = 'site'\n{keys}")
        in_turn = "".join(f"{number}) {turn};;\n" for number, turn in enumerate(turns, 1))
        script = f"""
            own={home}/$RUNVIGIL_RUN_ID
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan_of(*plan))};;
            *-reviewer-*) {codex_answers(APPROVE)};;
            *) eval "$(sed -n 's/^do: //p' $own.prompt)"; echo >> $own.turns
               case $(wc -l < $own.turns) in {in_turn} esac;;
            esac"""
        stand_in(machine, "codex", script)

    machine.api.flood_control = False
    return declare


def roles_run(machine):
    return [run_id.split("-")[1] for run_id in machine.run_ids() if run_id.count("-") == 2]


def asking(machine, run_id, count=1):
    return wait_for(lambda: len(ids := machine.record(run_id)["asking"]) == count and ids, 60)


@pytest.mark.parametrize("refusal", [limited(), fails("Your login has expired")])
async def test_a_cycle_at_a_limit_starts_nothing_more_and_resume_has_its_files(
    machine, app, site, job, refusal
):
    keys, plan = f"{CYCLE}\nparallel = 1", ["echo x >> a", "echo x >> b"]
    job(keys, refusal, plan=plan)
    run = await finish(app, "job")
    assert run.cause in ("usage limit", "login needs renewing")
    assert roles_run(machine) == ["planner", "worker"]
    assert "part-2" not in site.git("branch")
    assert [kind for kind in await pending_kinds(app) if kind != "cycle_phase"] == ["failing"]
    assert ("codex resets at" in machine.record("job-1")["alert"]) == (run.cause == "usage limit")

    job(keys, DONE, plan=plan)
    run = await resume(app, run)
    assert [site.git("show", f"{run.branch}:{name}") for name in "ab"] == ["x\nx", "x"]
    assert "An earlier attempt" in (machine.home / "job-worker-5.prompt").read_text()


def test_workers_wait_out_one_limit_with_one_message(machine, site, job):
    plan = [f"echo x >> {name}; touch {machine.home}/{name}" for name in "ab"]
    both = f"until [ -e {machine.home}/a -a -e {machine.home}/b ]; do sleep 0.05; done"
    turns = f"{both}; {limited('1 second')}", f"{until(machine.home / 'told')}; {DONE}"
    job(f"{CYCLE}\non_limit = 'wait'", *turns, plan=plan)
    machine.serve()
    machine.api.say("/run job")
    machine.api.wait_message("⏸", timeout=90)
    machine.touch("told")
    machine.api.wait_message("job-1 completed", timeout=90)
    machine.drain()
    [told] = machine.api.matching("⏸")
    assert "job-1 waits for codex: usage limit\nIt goes on after the reset, at " in told.text
    assert not machine.api.matching("❌")
    assert site.changed_on("runvigil/job-1") == ["a", "b"]
    assert (machine.home / "job-worker-3.prompt").read_text() == AFTER_A_LIMIT
    assert "resume\nthread-1" in (machine.home / "job-worker-3.args").read_text()
    assert machine.record("job-1")["input_tokens"] == 400


def test_no_part_begins_while_another_waits_for_its_agent(machine, site, job):
    held = f"ls {machine.state}/runs/1/hold"
    plan = [f"touch a; {limited()}; exit", f"until {held} >&2; do sleep 0.1; done; touch b", "true"]
    job(f"{CYCLE}\non_limit = 'wait'", DONE, plan=plan)
    machine.run("run", "job")
    wait_for(lambda: machine.rows("SELECT 1 FROM outbox WHERE kind = 'cycle_batch'"), 60)
    machine.run("cancel", "job-1")
    assert machine.ended("job-1")["state"] == "cancelled"
    assert roles_run(machine) == ["planner", "worker", "worker"]
    assert site.changed_on("runvigil/job-1-part-1") == ["a"]


def test_a_wait_with_no_reset_is_told_and_can_be_stopped(machine, job):
    job(f"{ALONE}\non_limit = 'wait'", fails("Your login has expired"))
    machine.serve()
    told = machine.ask("/run job", "⏸ job-1", "every 30 min, for up to 12 h", "Log in again")
    machine.ask("/status job-1", "waiting for codex (login needs renewing), next try at")
    machine.api.press(told, "Stop")
    assert machine.ended("job-1")["state"] == "cancelled"


def test_a_wait_uses_up_no_deadline_and_is_no_silence(machine, job):
    times = "timeout = 8\nquiet_after = 6\nheartbeat = 1"
    line = f"[actions.line]\nsteps = ['job']\n{times}"
    job(f"{ALONE}\n{times}\n{line}", codex_answers(fenced()), "sleep 600")
    machine.run("run", "line")
    assert asking(machine, "line-1") == ["job-2"]
    past_both = time.time() + 9
    wait_for(lambda: time.time() > past_both)
    assert [machine.record(each)["state"] for each in ("line-1", "job-2")] == ["started"] * 2
    assert (machine.problems(), machine.untold()) == ([], [])
    machine.run("answer", "line-1", "1")
    assert "passed its 8 s deadline" in machine.ended("line-1")["failure_reason"]


async def test_past_its_budget_a_cycle_starts_nothing_more_and_keeps_its_work(
    machine, app, site, job
):
    job(f"{CYCLE}\nparallel = 1\nmax_tokens = 200", DONE, plan=["touch a", "touch b"])
    run = await finish(app, "job")
    assert run.failure_reason == "max_tokens is reached, with 220 tokens used"
    assert roles_run(machine) == ["planner", "worker"]
    assert site.changed_on(run.branch) == ["a"]
    assert (await pending_kinds(app)).count("failing") == 1


async def test_a_pipeline_sums_its_steps_costs_and_stops_at_max_cost(machine, app, site):
    (machine.home / "task.md").write_text("Look.")
    result = {"type": "result", "is_error": False, "result": "Seen.", "total_cost_usd": 0.1}
    stand_in(machine, "claude", prints(result))
    steps = "".join(
        f"[actions.{n}]\nagent = 'claude'\nprompt = 'task.md'\ncwd = 'site'\n" for n in "abcd"
    )
    machine.configure(f"{steps}[actions.line]\nsteps = ['a', 'b', 'c', 'd']\nmax_cost = 0.25")
    run = await finish(app, "line")
    assert (run.cause, run.report.cost_usd) == ("budget", 0.3)
    assert machine.run_ids() == ["line-1", "a-2", "b-3", "c-4"]


def test_a_tap_sends_the_agent_its_own_words(machine, job):
    job(f"{ALONE}\nshare_output = 'tail'", codex_answers(f"I am stuck.\n\n{fenced()}\n"), DONE)
    machine.serve()
    asked = machine.ask("/run job", "❓ job-1 has a question\nWhich store?\n1. SQLite\n2. Redis")
    for word in ("3", "0", "Redis"):
        assert "1, 2, stop" in machine.run("answer", "job-1", word).stderr
    machine.api.press(asked, "2")
    assert (machine.state / machine.ended("job-1")["artifact"]).read_text() == "Done."
    assert "The owner chose: Redis\n" in (machine.home / "job-1.prompt").read_text()
    assert "resume\nthread-1" in (machine.home / "job-1.args").read_text()


def test_workers_ask_where_the_cycle_was_asked_for_and_words_are_withheld(machine, job):
    job(CYCLE, codex_answers(fenced()), DONE, plan=["touch a", "touch b"])
    machine.serve()
    card = machine.ask("/run job", "job-1")
    first, second = sorted(asking(machine, "job-1", 2))
    asked = machine.api.wait_message(f"❓ {first} (job-1)", f"runvigil log {first}")
    assert asked.chat == card.chat
    assert "2. Redis" in machine.run("log", first).stdout
    assert "has 2 open questions" in machine.run("answer", "job-1", "1").stderr
    machine.api.press(asked, "1")
    assert asking(machine, "job-1") == [second]
    assert machine.run("answer", "job-1", "2").returncode == 0
    machine.api.wait_message("job-1 completed", timeout=60)
    assert not machine.api.matching("Redis")


@pytest.mark.parametrize(
    ("keys", "answers", "reason"),
    [
        ("answer_within = 0.2", [fenced()], "its question had no answer in"),
        ("max_tokens = 100", [fenced()], "max_tokens is reached"),
        ("", [fenced(options=list("abcde"))] * 2, "it asked no valid question: it has 5 options"),
        ("", [f"{fenced()}\nis the form."] * 2, None),
        ("", [fenced(options=[]), ""], "the agent was told to go on, and did nothing"),
        ("questions = false", [fenced()], None),
    ],
)
async def test_a_question_that_is_not_answered_is_no_success(app, job, keys, answers, reason):
    job(f"{ALONE}\n{keys}", *map(codex_answers, answers))
    run = await finish(app, "job")
    assert run.state == ("failed" if reason else "completed")
    assert (run.failure_reason or "").startswith(reason or "")


@pytest.mark.parametrize(
    "words",
    [
        "Done. Shall I also add tests?\n1. Yes\n2. No",
        'Question: which?\n```json\n{"question": "Which?", "options": ["a", "b"]}\n```',
        '{"question": "Which?", "options": ["a"]}',
        "I needed no ```runvigil-question fence.",
        question.HOW_TO_ASK,
        question.correction(InvalidAnswer("it is empty")),
    ],
)
def test_ordinary_last_words_are_no_question(words):
    assert question.read(words) is None


@pytest.mark.parametrize("words", [fenced().replace("\n", "\r\n"), fenced().removesuffix("```")])
def test_an_untidy_fence_is_one(words):
    assert question.read(words).options == ["SQLite", "Redis"]


async def test_every_option_of_a_long_question_is_shown(app, job):
    job(f"{ALONE}\nshare_output = 'tail'", DONE)
    offered = [f"{n} " + "🙂" * 400 for n in "abcd"]
    asked = Question("agent", [*"1234", "stop"], extra=AgentQuestion("Why? " * 99, offered).extra)
    run = await finish(app, "job")
    text = texts.question(run, asked, run, app.local_time()).text
    assert units(text) <= LIMIT
    assert all(shown in text for shown in ("Why?", "1. a 🙂", "4. d 🙂", "runvigil log job-1"))
