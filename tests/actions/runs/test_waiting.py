"""Locks, other choices and places: who waits, for how long, and who starts it."""

import time

import pytest

from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.jobs import schedules
from actions.runs import admission
from bot.settings import loading
from bot.settings.loading import SettingsError
from bot.texts import runs
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, pending_kinds, problems_at, start

LOCK = "lock = 'repo'"
ALONE = "mkdir held && echo $RUNVIGIL_RUN_ID >> order && {} && rmdir held"


def sharing_a_lock(machine, keys="", script="true"):
    machine.action("backup", ALONE.format(until("go")), LOCK)
    machine.action("prune", ALONE.format(script), f"{LOCK}\n{keys}")


def order(machine):
    return (machine.home / "order").read_text().split()


def test_runs_with_one_lock_take_turns_in_order_and_outlast_the_service(machine):
    sharing_a_lock(machine, "overlap = true")
    service = machine.serve()
    machine.ask("/run backup", "backup-1 started")
    card = machine.ask("/run prune", "prune-2 triggered", "waiting for lock repo, after backup-1")
    machine.ask("/log", "backup-1")
    asked = machine.run("run", "prune", "--json")
    assert (asked.returncode, asked.stderr) == (0, "")
    assert '"waiting_for": "lock repo, after prune-2"' in asked.stdout
    assert machine.json("run", "prune")["state"] == "triggered"
    assert machine.json("cancel", "prune-3")["state"] == "cancelled"
    wait_for(lambda: machine.record("prune-4")["waiting_for"] == "lock repo, after prune-2")
    service.kill()
    service.wait()
    machine.touch("go")
    machine.serve()
    assert machine.ended("prune-4")["state"] == "completed"
    assert order(machine) == ["backup-1", "prune-2", "prune-4"]
    wait_for(lambda: "prune-2 completed" in card.text)


def test_other_choices_wait_and_a_terminal_starts_them_with_no_service(machine):
    script = f"echo {{target}} >> order; {until('go')}"
    machine.action("deploy", script, "choices.target = ['staging', 'production']")
    machine.json("run", "deploy", "staging")
    assert machine.json("run", "deploy", "staging")["run_id"] == "deploy-1"
    waits = machine.run("run", "deploy", "production")
    assert (waits.returncode, "waiting for deploy-1" in waits.stdout) == (0, True)
    assert "No service is running" in waits.stderr
    joins = machine.spawn("run", "deploy", "production", "--wait")
    wait_for(lambda: len(machine.rows("SELECT 1 FROM audit")) == 4)
    machine.touch("go")
    assert joins.wait(30) == 0
    assert order(machine) == ["staging", "production"]
    assert machine.run_ids() == ["deploy-1", "deploy-2"]


async def test_a_run_fails_at_its_wait_limit_and_is_not_retried(machine, app):
    sharing_a_lock(machine, "wait_limit = '0.3s'\nretries = 1")
    holder = await start(app, "backup")
    failed = await finish(app, "prune")
    assert (failed.state, failed.started_at, failed.attempt) == ("failed", None, 1)
    assert "wait_limit" in failed.failure_reason
    assert "backup-1" in failed.failure_reason
    assert await pending_kinds(app) == ["failing"]
    machine.touch("go")
    assert (await ended(app, holder)).state == "completed"


async def test_a_waiting_run_whose_action_was_removed_does_not_start(machine, app):
    sharing_a_lock(machine, "schedule = '@daily'")
    await start(app, "backup")
    waiting = await start(app, "prune")
    machine.configure()
    machine.touch("go")
    assert (await ended(app, waiting)).failure_reason == "its action is no longer in the settings"


async def test_a_schedule_has_one_run_waiting_and_the_line_has_a_limit(machine, app, monkeypatch):
    monkeypatch.setattr(admission, "MOST_WAITING", 2)
    monkeypatch.setattr(admission, "MOST_WAITING_UNASKED", 1)
    sharing_a_lock(machine, "overlap = true")
    await start(app, "backup")
    scheduled = [await start(app, "prune", origin="schedule") for _ in range(3)]
    assert {run.run_id for run in scheduled} == {"prune-2"}
    await start(app, "prune")
    with pytest.raises(Refusal, match="limit of 2 runs waiting"):
        await start(app, "prune")


async def test_a_run_that_waits_is_never_said_to_be_running(machine, app):
    sharing_a_lock(machine, "schedule = '@daily'")
    await start(app, "backup")
    waiting = await start(app, "prune")
    assert "prune is already waiting" in runs.nothing_new("prune", waiting)
    await schedules.step(app.runner, app.settings.catalogue, app.settings.schedules, time.time())
    [late] = await problems_at(app, time.time() + 2 * DAY)
    assert late.reason == "prune-2 waits for lock repo, after backup-1"


@pytest.mark.parametrize("spellings", [("Repo", "repo"), (" db", "db "), ("CAFÉ", "cafe\u0301")])
async def test_every_spelling_of_a_lock_is_one_lock(machine, app, spellings):
    for name, lock in zip(("backup", "prune"), spellings, strict=True):
        machine.action(name, ALONE.format(until("go")), f"lock = '{lock}'")
    await start(app, "backup")
    waiting = await start(app, "prune")
    assert waiting.waiting_for == f"lock {spellings[1]}, after backup-1"
    machine.touch("go")
    assert (await ended(app, waiting)).state == "completed"


async def test_a_step_does_not_wait_for_its_own_pipelines_lock_in_another_spelling(machine, app):
    inner = "[actions.inner]\nsteps = ['step']\nlock = 'REPO'"
    machine.configure(f"[actions.line]\nsteps = ['inner']\nlock = 'Repo'\n{inner}")
    machine.action("step", "true", LOCK)
    assert (await finish(app, "line")).state == "completed"


async def test_a_lock_may_differ_by_choice(machine, app):
    keys = "choices.db = ['a', 'b']\nlock = 'db-{db}'\noverlap = true"
    machine.action("dump", until("go"), keys)
    asked = [await start(app, "dump", db) for db in "aba"]
    assert [run.waiting_for for run in asked] == [None, None, "lock db-a, after dump-1"]


async def test_a_pipeline_holds_its_lock_between_steps_that_have_it_too(machine, app):
    machine.configure(f"[defaults]\n{LOCK}\n[actions.line]\nsteps = ['backup', 'prune']")
    machine.action("backup", f"echo backup >> order; {until('go')}")
    machine.action("prune", "echo prune >> order")
    machine.action("other", "echo other >> order")
    await start(app, "line")
    wait_for((machine.home / "order").exists)
    other = await start(app, "other")
    assert (await finish(app, "self-test")).state == "completed"
    machine.touch("go")
    assert (await ended(app, other)).state == "completed"
    assert order(machine) == ["backup", "prune", "other"]


async def test_whoever_waits_for_a_pipeline_starts_what_its_step_waits_behind(machine, app):
    machine.configure("[actions.line]\nsteps = ['step']")
    sharing_a_lock(machine)
    machine.action("step", ALONE.format("true"), LOCK)
    await start(app, "backup")
    await start(app, "prune")
    line = await start(app, "line")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE action = 'step'"))
    machine.touch("go")
    assert (await ended(app, line)).state == "completed"
    assert order(machine) == ["backup-1", "prune-2", "step-4"]


async def test_pipelines_that_need_each_others_locks_both_finish(machine, app):
    machine.configure(
        "[actions.one]\nlock = 'a'\nsteps = ['pause', 'needs-b']\n"
        "[actions.two]\nlock = 'b'\nsteps = ['pause', 'needs-a']"
    )
    machine.action("pause", until("go"), "overlap = true")
    machine.action("needs-a", "true", "lock = 'a'")
    machine.action("needs-b", "true", "lock = 'b'")
    both = [await start(app, "one"), await start(app, "two")]
    machine.touch("go")
    assert [(await ended(app, run)).state for run in both] == ["completed"] * 2


async def test_a_pipeline_finishes_with_one_place_and_its_step_waits_for_it(machine, app):
    machine.configure("[actions.line]\nsteps = ['a', 'b']", top="max_running = 1")
    for name, script in {"a": "true", "b": "true", "hog": until("go")}.items():
        machine.action(name, script)
    await start(app, "hog")
    line = await start(app, "line")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE waiting_for = 'a free place'"))
    with pytest.raises(Refusal, match="limit of 1 running"):
        await app.runner.start(app.settings.catalogue.launch("b"), Request("chat"))
    machine.touch("go")
    assert (await ended(app, line)).state == "completed"


def test_defaults_give_exec_neither_a_lock_nor_retries(machine):
    machine.configure(f"[defaults]\n{LOCK}\nretries = 2")
    machine.action("backup", until("go"))
    machine.run("run", "backup")
    assert machine.run("exec", "--", "sh", "-c", "exit 3").returncode == 3
    assert machine.run_ids() == ["backup-1", "exec-2"]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        *((f"retries = {bad}", "from 0 to 99") for bad in ("-1", "1.5", "true", "'many'", "1000")),
        *((f"lock = {bad}", "write a name") for bad in ("''", "true", '"a\\nb"', "['a', 'b']")),
        ("retry_delay = 'soon'", "duration"),
        ("wait_limit = -1", "never"),
    ],
)
def test_a_key_that_makes_no_sense_is_refused_with_its_remedy(machine, keys, remedy):
    machine.action("job", "true", keys)
    with pytest.raises(SettingsError, match=f"actions.job.{keys.split()[0]}.*{remedy}"):
        loading.load(machine.file)
