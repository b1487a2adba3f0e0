"""A run that starts late uses one version of its settings, whole, or fails and says why."""

import json

import pytest

from actions.base import variables
from actions.base.masking import MASK
from actions.runs import output
from tests.rig.machine import until
from tests.rig.running import ended, pending_kinds, retried, start

CHANGED = "its settings changed while it waited, so it was not started"
LOCK = "lock = 'repo'"


def configure(machine, variable, where="env", keys="", value="/tmp/cache", tables=""):
    """`clean` uses one variable, and has to wait for `hog`."""
    machine.configure(tables)
    machine.action("hog", until("go"), LOCK)
    (machine.home / "vars").write_text(f"{variable}={value}\n")
    source = f"env.{variable} = '{value}'" if where == "env" else "env_file = 'vars'"
    machine.action("clean", f"echo rm -rf ${variable}/ >> ran", f"{LOCK}\n{source}\n{keys}")


async def waiting(app, name="clean"):
    await start(app, "hog")
    run = await start(app, name)
    assert run.waiting_for
    return run


async def outcome(machine, app, run):
    machine.touch("go")
    run, ran = await ended(app, run), machine.home / "ran"
    return run.failure_reason, ran.read_text().splitlines() if ran.exists() else []


@pytest.mark.parametrize("where", ["env", "env_file"])
async def test_an_old_command_never_gets_new_variables(machine, app, where):
    configure(machine, "DIR", where)
    run = await waiting(app)
    configure(machine, "CACHE", where)
    assert await outcome(machine, app, run) == (CHANGED, [])
    assert await pending_kinds(app) == ["failing"]


async def test_nor_does_a_retry(machine, app, move_clock):
    keys = "retries = 5\nretry_delay = '1h'"
    machine.action("clean", "echo rm -rf $DIR/ >> ran; false", f"{keys}\nenv.DIR = '/tmp/cache'")
    retry = await retried(app, await start(app, "clean"))
    machine.configure()
    machine.action("clean", "echo rm -rf $CACHE/ >> ran", f"{keys}\nenv.CACHE = '/tmp/cache'")
    move_clock(at=3600, tick=3600)
    assert await outcome(machine, app, retry) == (CHANGED, ["rm -rf /tmp/cache/"])
    assert machine.run_ids() == ["clean-1", "clean-2"]


async def test_a_renamed_step_is_not_run_without_its_variables(machine, app):
    line = f"[actions.line]\n{LOCK}\nsteps = "
    configure(machine, "DIR", tables=f"{line}['clean']")
    run = await waiting(app, "line")
    machine.file.write_text(machine.file.read_text().replace("clean", "tidy"))
    assert await outcome(machine, app, run) == (CHANGED, [])


@pytest.mark.parametrize("keys", ["cwd = '/'", "proof.output = 'gone'", "timeout = '1h'"])
async def test_new_variables_do_not_meet_any_other_old_key(machine, app, keys):
    configure(machine, "DIR")
    run = await waiting(app)
    configure(machine, "DIR", keys=keys, value="/srv")
    assert await outcome(machine, app, run) == (CHANGED, [])


async def test_with_its_variables_unchanged_it_runs_as_it_was_asked_for(machine, app):
    configure(machine, "DIR", tables=f"[actions.line]\n{LOCK}\nsteps = ['clean']")
    run = await waiting(app, "line")
    edited = machine.file.read_text().replace("rm -rf", "edited")
    machine.file.write_text(edited.replace("['clean']", "['hog', 'clean']"))
    assert await outcome(machine, app, run) == (None, ["rm -rf /tmp/cache/"])


@pytest.mark.parametrize("where", ["env", "env_file"])
async def test_with_only_a_value_changed_it_runs_as_the_settings_are_now(machine, app, where):
    def configure_with(value):
        configure(machine, "API_TOKEN", where, value=value)
        machine.file.write_text(machine.file.read_text().replace("/ >> ran", ""))

    configure_with("the-old-secret")
    run = await waiting(app)
    configure_with("the-new-secret")
    assert await outcome(machine, app, run) == (None, [])
    folder = app.folder(run)
    assert folder.transcript.read_text() == "rm -rf the-new-secret\n"
    assert output.tail(folder) == [f"rm -rf {MASK}"]
    assert "-secret" not in (folder.path / "spec.json").read_text()


async def test_a_confirmation_does_not_pass_to_a_new_value(machine, app):
    configure(machine, "DIR", keys="confirm = true")
    run = await waiting(app)
    configure(machine, "DIR", keys="confirm = true", value="/srv")
    assert await outcome(machine, app, run) == (CHANGED, [])


async def test_an_edit_that_is_saved_halfway_leaves_no_variable_empty(machine, app):
    configure(machine, "DIR")
    run = await waiting(app)
    machine.file.write_text(machine.file.read_text().replace("env.DIR", "env.CACHE"))
    assert await outcome(machine, app, run) == (CHANGED, [])


def test_the_service_does_not_start_it_without_a_variable_of_the_askers_shell(machine):
    machine.action("hog", until("go"), LOCK)
    machine.action("clean", "echo rm -rf $DIR/ ${SPARE:-x} >> ran", LOCK)
    machine.serve()
    machine.run("run", "hog")
    machine.run("run", "clean", env=machine.env | {"DIR": "/tmp/cache", "SPARE": "y"})
    machine.touch("go")
    machine.api.wait_message("clean-2 failed", "uses $DIR, which only its asker had")
    assert not (machine.home / "ran").exists()


@pytest.mark.parametrize(("variable", "reason"), [("DIR", None), ("CACHE", CHANGED)])
async def test_a_spec_with_no_digests_runs_only_if_it_is_unchanged(machine, app, variable, reason):
    configure(machine, "DIR")
    run = await waiting(app)
    file = app.folder(run).path / "spec.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"variables": None}))
    configure(machine, variable)
    assert (await outcome(machine, app, run))[0] == reason


@pytest.mark.parametrize(
    ("command", "used"),
    [
        ("rm -rf $A/* ${B}/x ${C%/}/* ${#D} ${E:0:2} ${F:?}", "ABCDEF"),
        ("echo ${AB:-x} ${BC=x} ${CD:+x} $(date) 5$", ""),
    ],
)
def test_every_use_of_a_variable_counts_but_one_with_a_default(command, used):
    assert variables.used_in(command) == [*used]


async def test_new_variables_do_not_meet_the_old_steps_of_an_inner_pipeline(machine, app):
    lines = f"[actions.line]\n{LOCK}\nsteps = ['inner']\n[actions.inner]\nsteps = "
    configure(machine, "DIR", tables=f"{lines}['clean']")
    run = await waiting(app, "line")
    configure(machine, "DIR", value="/srv", tables=f"{lines}['hog', 'clean']")
    assert await outcome(machine, app, run) == (CHANGED, [])


async def test_nor_do_they_come_with_a_new_name(machine, app):
    def configure_as(name, db):
        machine.configure()
        machine.action("hog", until("go"), LOCK)
        machine.action(name, "printenv DB >> ran", f"{LOCK}\nenv.DB = '{db}'")

    configure_as("reset-staging", "staging")
    run = await waiting(app, "reset-staging")
    await app.follow_renames()
    configure_as("reset-prod", "production")
    assert await outcome(machine, app, run) == (CHANGED, [])


def test_a_yes_to_a_guarded_step_does_not_pass_to_a_new_value(machine):
    line = "[actions.line]\nsteps = ['clean']\nconfirm = true"
    configure(machine, "DIR", tables=line)
    machine.serve()
    machine.run("run", "hog")
    machine.tap(machine.ask("/run clean", "a step of line"), "Yes", "clean-2 triggered")
    machine.file.write_text(machine.file.read_text().replace("/tmp/cache", "/srv"))
    machine.touch("go")
    machine.api.wait_message("clean-2 failed", CHANGED)


def test_nor_does_a_yes_that_was_given_in_advance(machine):
    (variables := machine.home / "vars").write_text("TARGET=staging")
    machine.configure('[actions.ship]\nsteps = ["wipe"]\nlock = "l"')
    machine.action("hold", until("go"), "lock = 'l'")
    machine.action("wipe", "echo $TARGET > wiped", "confirm = true\nenv_file = 'vars'")
    machine.serve()
    machine.run("run", "hold")
    assert machine.json("run", "ship", "--yes")["waiting_for"]
    variables.write_text("TARGET=production")
    machine.touch("go")
    assert "settings changed" in machine.ended("ship-2")["failure_reason"]
    assert not (machine.home / "wiped").exists()
