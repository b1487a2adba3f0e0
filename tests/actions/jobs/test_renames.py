"""A renamed action keeps its pause, its mute, its health, its history and its runs."""

import pytest

from actions.base import clock
from actions.base.durations import HOUR
from actions.jobs import renames, schedules
from actions.jobs.renames import Known
from bot.settings import loading
from tests.actions.jobs.test_schedule_forms import TWO_AM
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, retried, start

YEARLY = "schedule = '0 2 1 1 *'"


def rename(machine, **new_names):
    text = machine.file.read_text()
    for old in new_names:
        text = text.replace(f"[actions.{old}]", f"[actions.~{old}]").replace(
            f"'{old}'", f"'~{old}'"
        )
    for old, new in new_names.items():
        text = text.replace(f"~{old}]", f"{new}]").replace(f"~{old}'", f"{new}'")
    machine.file.write_text(text)


def jobs(machine):
    return {job["name"]: job for job in machine.json("jobs")["jobs"]}


def test_it_keeps_its_incident_its_mute_and_its_history_through_a_reload(machine):
    machine.action("dump", "test -e fixed", f"{YEARLY}\nchoices.db = ['shop']")
    machine.serve()
    machine.run("run", "dump", "shop", "--wait")
    machine.api.wait_message("dump-1 failed")
    machine.run("mute", "dump", "shop", "2h")
    machine.run("pause", "dump")
    before = jobs(machine)["dump shop"]
    rename(machine, dump="backup")
    said = machine.api.wait_message("actions renamed: dump → backup")
    assert "added" not in said.text
    assert jobs(machine) == {"backup shop": before | {"name": "backup shop", "action": "backup"}}
    machine.ask("/history backup", "backup shop", "0 of 1")
    machine.ask("/status backup", "dump-1 failed")
    machine.touch("fixed")
    machine.run("run", "backup", "shop", "--wait")
    machine.run("unmute", "backup")
    machine.api.wait_message("backup", "recovered")


def test_its_run_under_way_still_holds_its_place_and_its_operators(machine):
    machine.configure(operators=(OPERATOR, 77))
    machine.action("dump", until("go"), f"operators = [{OPERATOR}]")
    machine.serve()
    machine.run("run", "dump")
    rename(machine, dump="backup")
    machine.ask("/cancel dump-1", "You are not an operator of backup", user=77)
    assert machine.json("run", "backup")["run_id"] == "dump-1"


async def test_its_retries_go_on_under_the_new_name(machine, app, move_clock):
    script = "echo $WHO >> tries; test $(wc -l < tries) = 3"
    machine.action("dump", script, "retries = 2\nretry_delay = '1m'\nenv.WHO = 'me'")
    first = await start(app, "dump")
    await app.follow_renames()
    second = await retried(app, first)
    rename(machine, dump="backup")
    move_clock(at=100, tick=100)
    third = await retried(app, second)
    move_clock(at=250, tick=250)
    last = await ended(app, third)
    assert (last.run_id, last.state, last.job_key) == ("backup-3", "completed", "backup")
    assert (machine.home / "tries").read_text() == "me\n" * 3


def test_a_resumed_pipeline_does_not_repeat_a_renamed_step(machine):
    machine.configure("[actions.release]\nsteps = ['migrate', 'deploy']")
    machine.action("migrate", "echo once >> migrated")
    machine.action("deploy", "test -e fixed")
    machine.run("run", "release", "--wait")
    rename(machine, migrate="upgrade", release="ship")
    machine.touch("fixed")
    assert machine.run("resume", "release-1", "--wait").returncode == 0
    assert (machine.home / "migrated").read_text() == "once\n"


def test_two_that_swap_names_keep_what_each_had(machine):
    machine.action("a", "true", YEARLY)
    machine.action("b", "false", YEARLY)
    for verb in (("run", "a", "--wait"), ("run", "b", "--wait"), ("pause", "a"), ("mute", "b")):
        machine.run(*verb)
    rename(machine, a="b", b="a")
    found = {
        n: (j["health"], j["paused"], bool(j["muted_until"])) for n, j in jobs(machine).items()
    }
    assert found == {"a": ("failing", False, True), "b": ("ok", True, False)}


def test_a_new_action_does_not_inherit_the_pause_of_a_name_that_was_given_up(machine):
    machine.action("dump", "true", YEARLY)
    machine.run("pause", "dump")
    rename(machine, dump="backup")
    jobs(machine)
    machine.action("dump", "echo another", YEARLY)
    assert {name: job["paused"] for name, job in jobs(machine).items()} == {
        "backup": True,
        "dump": False,
    }


async def test_the_pause_holds_for_a_service_that_has_not_reloaded_yet(machine, app):
    machine.action("dump", "true", "schedule = '* * * * *'")
    machine.run("pause", "dump")
    old = loading.load(machine.file)
    rename(machine, dump="backup")
    jobs(machine)
    for seconds in (0, 60):
        await schedules.step(app.runner, old.catalogue, old.schedules, clock.now().at + seconds)
    assert machine.run_ids() == []


async def test_a_time_that_was_missed_under_the_old_name_is_caught_up(machine, app):
    async def step(now):
        app.adopt(loading.load(machine.file))
        await app.follow_renames()
        await schedules.step(app.runner, app.settings.catalogue, app.settings.schedules, now)

    machine.configure(top="timezone = 'UTC'")
    machine.action("dump", "touch ran", "schedule = '0 2 * * *'\ncatch_up = true")
    await step(TWO_AM - HOUR)
    rename(machine, dump="backup")
    await step(TWO_AM + HOUR)
    await app.runner.finish()
    wait_for((machine.home / "ran").exists)
    assert machine.run_ids() == ["backup-1"]


async def test_the_same_command_on_another_database_is_another_job(machine, app):
    def configure(name, db):
        machine.configure()
        machine.action("hog", until("go"), "lock = 'db'")
        machine.action(name, "echo $DB >> wiped", f"lock = 'db'\nenv.DB = '{db}'")

    configure("reset-staging", "staging")
    await start(app, "hog")
    waiting = await start(app, "reset-staging")
    await app.follow_renames()
    configure("reset-prod", "production")
    machine.touch("go")
    assert (await ended(app, waiting)).failure_reason == "its action is no longer in the settings"
    assert jobs(machine)["reset-prod"]["health"] == "new"


def test_a_step_under_its_old_name_takes_turns_with_the_new_and_keeps_its_artifact(machine):
    machine.configure("[actions.line]\nsteps = ['first', 'sync']")
    machine.action("first", f"touch begun; {until('go')}; echo made", "proof.output = 'made'")
    machine.action("sync", f"ls ${{RUNVIGIL_ARTIFACTS:-/none}} >> seen; {until('synced')}")
    machine.run("run", "line")
    wait_for((machine.home / "begun").exists)
    rename(machine, first="start", sync="mirror")
    machine.run("run", "mirror")
    machine.touch("go")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE waiting_for = 'mirror-3'"))
    machine.touch("synced")
    assert machine.ended("line-1")["state"] == "completed"
    assert (machine.home / "seen").read_text() == "first\n"


def test_a_lock_that_is_renamed_while_it_is_held_stays_held(machine):
    for name in ("backup", "prune"):
        machine.action(name, f"{until('go')} # {name}", "lock = 'repo'")
    machine.run("run", "backup")
    rename(machine, repo="restic")
    assert machine.json("run", "prune")["waiting_for"] == "lock restic, after backup-1"


def test_a_look_with_a_draft_of_the_settings_renames_nothing_under_the_service(machine):
    machine.action("dump", "true")
    machine.serve()
    machine.run("run", "dump", "--wait")
    draft = machine.home / "draft.toml"
    draft.write_text(machine.file.read_text().replace("actions.dump", "actions.backup"))
    machine.run("--config", draft, "jobs")
    assert machine.rows("SELECT name FROM jobs") == [("dump",)]


def known(text):
    """In "a=x b=y2@daily -c=z", b does work y with variables 2 on a schedule, and c is gone."""
    found = {}
    for name, _, rest in (word.partition("=") for word in text.split()):
        work, _, schedule = rest.partition("@")
        found[name.lstrip("-")] = Known(work[0], work[1:], schedule, None, not name.startswith("-"))
    return found


@pytest.mark.parametrize(
    ("before", "after", "new_names"),
    [
        ("a=x", "b=y", {}),
        ("a=x", "a=x b=x", {}),
        ("-a=x", "b=x", {"a": "b"}),
        ("-a=x1", "b=x2", {}),
        ("a=x1", "b=x2", {"a": "b"}),
        ("a=x1 b=x2", "c=x2", {"b": "c"}),
        ("a=x b=y", "b=x", {}),
        ("a=x -b=y", "b=x", {"a": "b"}),
        ("a=x b=y", "c=x a=y", {"a": "c", "b": "a"}),
        ("a=x@1 b=x@2", "d=x@2 c=x@1", {"a": "c", "b": "d"}),
        ("a=x@1 b=x@2", "c=x@3 d=x@4", {"a": "c", "b": "d"}),
    ],
)
def test_what_counts_as_a_renaming(before, after, new_names):
    assert renames.between(known(before), known(after)) == new_names
