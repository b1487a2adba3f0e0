"""A step that is asked for by itself does not get round its pipeline's guards."""

import pytest

from bot.settings import loading
from tests.bot.chat.cast import COLLEAGUE, labels
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import until, wait_for

ONLY_ME = f"operators = [{OPERATOR}]"


def backup(machine, guard, step="", steps="['stop-db']", more=""):
    tables = f"[actions.backup]\nsteps = {steps}\n{guard}\n{more}"
    machine.configure(tables, operators=(OPERATOR, COLLEAGUE))
    machine.action("stop-db", f"touch stopped; [ ! -e slow ] || {until('go')}", step)
    machine.action("start-db", "echo $RUNVIGIL_OUTCOME > started", step)


@pytest.mark.parametrize("guard", ["confirm = true", "always = ['start-db']", ONLY_ME])
def test_a_guarded_step_asks_first_and_names_its_pipeline(machine, serve_here, guard):
    backup(machine, guard)
    serve_here()
    question = machine.ask("/run stop-db", "Run stop-db?", "It is a step of backup")
    assert machine.run_ids() == []
    machine.tap(question, "Yes", "stop-db-1 completed")


def test_run_offers_no_step_and_one_with_no_guard_starts_when_typed(machine, serve_here):
    backup(machine, "")
    serve_here()
    assert labels(machine.ask("/run", "Which action")) == ["backup", "start-db"]
    machine.ask("/run stop-db", "stop-db-1 completed")


def test_the_pipelines_operators_apply_through_nesting_and_to_an_offer(machine, serve_here):
    backup(machine, ONLY_ME, steps="['inner']", more="[actions.inner]\nsteps = ['stop-db']")
    machine.action("look", "true", "offer = ['stop-db']")
    serve_here()
    for name in ("stop-db", "inner"):
        machine.ask(f"/run {name}", "You are not an operator of backup", user=COLLEAGUE)
    machine.run("run", "look", "--wait")
    result = machine.ask("/status look", "look-1 completed")
    machine.tap(result, "stop-db", "You are not an operator of backup", user=COLLEAGUE)
    question = machine.tap(result, "stop-db", "It is a step of backup")
    machine.tap(question, "Yes", "You are not an operator of backup", user=COLLEAGUE)
    assert machine.run_ids() == ["look-1"]


def test_the_terminal_runs_a_guarded_step_unasked(machine):
    backup(machine, "confirm = true")
    assert machine.run("run", "stop-db", "--wait").returncode == 0


def test_step_only_is_refused_everywhere_but_in_its_pipeline(machine, serve_here):
    backup(machine, "always = ['start-db']", "step_only = true")
    serve_here()
    machine.ask("/run stop-db", "stop-db runs only as a step", "Run backup")
    refused = machine.run("run", "stop-db", "--yes")
    assert (refused.returncode, "runs only as a step" in refused.stderr) == (2, True)
    assert machine.run_ids() == []
    assert machine.run("run", "backup", "--wait").returncode == 0
    assert machine.run_ids() == ["backup-1", "stop-db-2", "start-db-3"]


def test_a_skipped_clean_up_is_one_tap_for_its_pipelines_operators(machine, serve_here):
    backup(machine, f"always = ['start-db']\n{ONLY_ME}", "step_only = true")
    machine.touch("slow")
    machine.run("run", "backup")
    wait_for((machine.home / "stopped").exists)
    machine.pull_the_plug()
    serve_here()
    alert = machine.api.wait_message("backup-1 failed", "start-db")
    machine.tap(alert, "start-db", "You are not an operator of backup", user=COLLEAGUE)
    machine.tap(alert, "start-db", "start-db-3 completed")
    assert (machine.home / "started").read_text() == "failed\n"


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("schedule = '@daily'", "step_only and schedule exclude each other"),
        ("[actions.b]\ncommand = ['true']\noffer = ['a']", "b.offer: a is step_only"),
    ],
)
def test_no_setting_starts_a_step_only_action_by_itself(machine, keys, error):
    machine.action("a", "true", f"step_only = true\n{keys}")
    with pytest.raises(loading.SettingsError, match=error):
        loading.load(machine.file)
