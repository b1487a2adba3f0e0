"""Any command as an agent."""

import json
import shlex

import pytest

from bot.settings import loading
from tests.actions.agents.stand_ins import APPROVE, plan_of
from tests.rig.running import finish, pending_kinds


@pytest.fixture
def mine(machine, site):
    def declare(script, keys="", arguments=""):
        (machine.home / "task.md").write_text("Do {it}.")
        machine.program("mine", script)
        agent = f"[agents.Mine]\ncommand = ['bin/mine', {arguments}]"
        job = "[actions.job]\nagent = 'Mine'\nprompt = 'task.md'\ncwd = 'site'"
        machine.configure(f"{agent}\n{job}\n{keys}")

    return declare


@pytest.mark.parametrize(
    ("script", "arguments", "answer"),
    [
        ("cat; echo aside >&2", "", "Do {it}."),
        ('cat; cat "${1#in=}"', "'in={prompt_file}'", "Do {it}."),
        ('printf "%s," "$@"', "'{model}', '{other}'", "big,{other},-x,"),
        ("printf '\\357\\273\\277{\"type\": \\377'", "", '{"type": \ufffd'),
    ],
)
async def test_it_gets_the_prompt_and_answers_on_stdout(
    machine, app, mine, script, arguments, answer
):
    mine(script, "model = 'big'\nextra_args = ['-x']", arguments)
    run = await finish(app, "job")
    assert (run.state, run.executor) == ("completed", "Mine")
    assert (machine.state / run.artifact).read_text() == answer


@pytest.mark.parametrize(
    ("script", "keys", "reason"),
    [
        ("true", "", None),
        ("echo usage limit", "proof.output = 'limit$'", None),
        ("echo Done; echo authentication tests failed >&2; exit 3", "", "exit 3"),
        ("echo Done", "proof.command = ['false']", "no proof: proof command false failed: exit 1"),
        ("touch new", "", "it changed files with read-only access: new"),
        ("echo Usage limit reached >&2; exit 1", "", "usage limit: Usage limit reached"),
    ],
)
async def test_it_is_judged_by_its_exit_status_and_the_proof(app, mine, script, keys, reason):
    mine(script, keys)
    run = await finish(app, "job")
    assert (run.state, run.failure_reason) == ("failed" if reason else "completed", reason)


async def test_it_can_be_a_tier_and_a_step(machine, app, site, mine):
    plan, review = (shlex.quote(json.dumps(each)) for each in (plan_of("it"), APPROVE))
    roles = f"*planner*) echo {plan};; *reviewer*) echo {review};; *worker*) echo $1 > a;;"
    tables = (
        "model = 'own'\n[models.fast]\nagent = 'Mine'\nmodel = 'quick'\n"
        "[actions.night]\ncycle = 'task.md'\ncwd = 'site'\n[actions.line]\nsteps = ['job']"
    )
    mine(f"case $RUNVIGIL_RUN_ID in {roles} esac", tables, "'{model}'")
    run = await finish(app, "night")
    assert (run.state, site.git("show", f"{run.branch}:a")) == ("completed", "quick")
    assert (await finish(app, "line")).state == "completed"


@pytest.mark.parametrize(
    ("tables", "fault"),
    [
        ("[models.fast]\nagent = 'other'", "models.fast.agent is not a known agent.*Mine"),
        ("[actions.c]\ncycle = 'x'\ncwd = '.'\nagent = ''", "actions.c.agent is not a known"),
        ("[agents.codex]\ncommand = ['x']", "codex is built in"),
        ("[agents.b]\ncommand = [' ']", "the program is blank"),
        ("[agents.b]\ncommand = ['x', '{model}']\n[models.fast]\nagent = 'b'", "model is missing"),
    ],
)
def test_a_slip_in_the_settings_is_named(machine, mine, tables, fault):
    mine("true", tables)
    with pytest.raises(loading.SettingsError, match=fault):
        loading.load(machine.file)


def test_doctor_looks_for_it_and_warns_of_budgets_that_count_nothing(machine, mine):
    cycle = "[actions.night]\ncycle = 'task.md'\ncwd = 'site'\nagent = 'codex'\nmax_cost = 5"
    mine("true", f"max_tokens = 5\n{cycle}")
    (machine.home / "bin/mine").chmod(0o644)
    said = " ".join(machine.run("doctor").stdout.split())
    assert "is no executable file" in said
    assert "job: Mine reports no tokens" in said
    assert "night: codex reports no cost" in said
    assert "Mine" in machine.run("cycle", "task.md", "--agent", "other").stderr


async def test_a_debuggers_limit_is_no_diagnosis(app, mine):
    plan, limit = shlex.quote(json.dumps(plan_of("it"))), "echo Usage limit reached; exit 1"
    roles = f"*planner*) echo {plan};; *worker*) echo x > a;; *) {limit};;"
    night = "cycle = 'task.md'\ncwd = 'site'\nagent = 'Mine'\nproof.command = ['false']"
    mine(f"case $RUNVIGIL_RUN_ID in {roles} esac", f"[actions.night]\n{night}")
    assert (await finish(app, "night")).state == "failed"
    assert "cycle_diagnosis" not in await pending_kinds(app)
