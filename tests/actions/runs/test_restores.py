"""A restore repeats nothing: the copy is known, nothing in it starts, and the chat hears once."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from pathlib import Path

import pytest

from actions.catalogue.launch import Request
from actions.runs.recovery import StoreLost
from bot.settings import loading
from bot.texts.message import line, message
from bot.texts.news import naming, store_lost
from bot.texts.times import LocalTime
from store import watermarks
from tests.rig import backups
from tests.rig.backups import (
    BY_THE_GUIDE,
    COPIED,
    COPIED_OVER,
    DATABASE_ALONE,
    DATABASE_LOST,
    HOME_OVER,
    RESTIC,
    RSYNC,
    SAVED,
    SAVED_OVER,
    each_of,
)
from tests.rig.installation import CHECKOUT, Installation, from_history
from tests.rig.machine import TIMEOUT, until, wait_for

RESTORE = "restored from"
WHOLE = SAVED, BY_THE_GUIDE, SAVED_OVER, COPIED, COPIED_OVER, HOME_OVER, RSYNC, RESTIC


@pytest.fixture(autouse=True)
def _no_flood_control(api):
    api.flood_control = False


def stop(service):
    service.terminate()
    service.wait(TIMEOUT)


def ran(machine):
    file = machine.home / "ran"
    return file.read_text().split() if file.exists() else []


def let_a_migration_wait(machine):
    machine.action("hold", until("go"), "lock = 'db'")
    machine.action("migrate", "echo $RUNVIGIL_RUN_ID >> ran", "lock = 'db'\nconfirm = true")
    machine.run("run", "hold")
    machine.run("run", "migrate", "--yes")


def let_it_complete(machine):
    service = machine.serve()
    machine.touch("go")
    assert machine.ended("migrate-2")["state"] == "completed"
    wait_for(lambda: not machine.keepers())
    machine.drain()
    stop(service)


def news_of_a_service(machine):
    """All that a service says unasked, up to the end of a run that it has admitted after those."""
    seen = len(machine.api.messages)
    service = machine.serve()
    assert machine.run("self-test").returncode == 0
    wait_for(lambda: not machine.rows("SELECT 1 FROM runs WHERE completed_at IS NULL"))
    machine.drain()
    stop(service)
    return [message.text for message in machine.api.messages[seen:]]


@each_of(*WHOLE, DATABASE_ALONE)
def test_a_run_that_waited_in_a_copy_does_not_run_again_and_no_id_comes_twice(machine, way):
    let_a_migration_wait(machine)
    way.take(machine)
    let_it_complete(machine)
    machine.run("run", "migrate", "--yes", "--wait")
    way.put_back(machine)
    [told] = news_of_a_service(machine)
    assert RESTORE in told
    assert ran(machine) == ["migrate-2", "migrate-3"]
    assert machine.run_ids()[-1] == "self-test-4"
    assert ("migrate-2" in told) == (machine.record("migrate-2")["state"] == "cancelled")
    assert news_of_a_service(machine) == []


@each_of(SAVED, COPIED)
@pytest.mark.parametrize("verb", ["status", "exec true", "run hold --wait", "doctor"])
def test_a_verb_may_be_the_first_to_open_a_copy_on_a_new_machine(machine, way, verb):
    let_a_migration_wait(machine)
    way.take(machine)
    let_it_complete(machine)
    backups.forget(machine)
    way.put_back(machine)
    assert "Traceback" not in machine.run(*verb.split()).stderr
    [told] = news_of_a_service(machine)
    assert "will not start: hold-1, migrate-2" in told
    assert ran(machine) == ["migrate-2"]


def test_many_may_be_the_first_to_open_a_copy(machine):
    let_a_migration_wait(machine)
    SAVED.take(machine)
    let_it_complete(machine)
    SAVED.put_back(machine)
    lines = [machine.spawn("exec", "--name", f"line{n}", "true") for n in range(5)]
    assert [line.wait(TIMEOUT) for line in lines] == [0] * 5
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]


@each_of(SAVED, COPIED_OVER)
def test_the_same_copy_is_known_each_time(machine, way):
    machine.action("deploy", "echo $RUNVIGIL_RUN_ID >> ran")
    machine.run("run", "deploy", "--wait")
    way.take(machine)
    for _ in range(2):
        machine.run("run", "deploy", "--wait")
        way.put_back(machine)
        assert [RESTORE in told for told in news_of_a_service(machine)] == [True]
    assert ran(machine) == ["deploy-1", "deploy-2", "deploy-4"]


@each_of(SAVED, SAVED_OVER, COPIED, COPIED_OVER, RSYNC, DATABASE_ALONE)
def test_a_service_that_is_restored_under_stops_and_the_next_one_tells(machine, api, way):
    let_a_migration_wait(machine)
    service = machine.serve()
    with backups.frozen(*[service] if way.taking else []):  # Only `state save` cannot be torn.
        way.take(machine)
    machine.touch("go")
    machine.ended("migrate-2")
    wait_for(lambda: not machine.keepers())
    machine.drain()
    with backups.frozen(service):
        way.put_back(machine)
    api.say("/status")
    assert service.wait(TIMEOUT) == 2
    news_of_a_service(machine)
    assert (len(api.matching(RESTORE)), ran(machine)) == (1, ["migrate-2"])


@each_of(SAVED, COPIED)
def test_a_copy_that_the_last_release_made_is_known(machine, way):
    if (source := from_history("9a2359e", machine.home / "0.2.0")) is None:
        pytest.skip("this clone lacks 0.2.0: run git fetch --unshallow")
    installation = Installation(machine, source)
    let_a_migration_wait(machine)
    way.take(machine)
    let_it_complete(machine)
    way.put_back(machine)
    installation.install(CHECKOUT)
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]
    assert ran(machine) == ["migrate-2"]


def test_an_upgrade_is_no_restore_even_long_after_one(machine):
    if (source := from_history("9a2359e", machine.home / "0.2.0")) is None:
        pytest.skip("this clone lacks 0.2.0: run git fetch --unshallow")
    installation = Installation(machine, source)
    SAVED.take(machine)
    SAVED.put_back(machine)
    let_a_migration_wait(machine)
    installation.install(CHECKOUT)
    let_it_complete(machine)
    assert machine.api.messages == []


@pytest.mark.parametrize("change", ["chmod -R go-rwx", "chown -R $(id -u)"])
def test_an_upgrade_is_no_restore_after_a_change_of_modes_or_owner(machine, change):
    if (source := from_history("9a2359e", machine.home / "0.2.0")) is None:
        pytest.skip("this clone lacks 0.2.0: run git fetch --unshallow")
    installation = Installation(machine, source)
    let_a_migration_wait(machine)
    subprocess.run(f"{change} state", shell=True, cwd=machine.home, check=True)
    installation.install(CHECKOUT)
    let_it_complete(machine)
    assert machine.api.messages == []


def rename(machine):
    machine.env["RUNVIGIL_STATE_DIR"] = str(machine.state.rename(machine.home / "moved"))
    machine.state = machine.home / "moved"


def rename_there_and_back(machine):
    rename(machine)
    machine.run("audit")
    machine.state = machine.state.rename(machine.home / "state")
    del machine.env["RUNVIGIL_STATE_DIR"]


def change_its_modes(machine):
    subprocess.run(["chmod", "-R", "go-rwx", machine.state, machine.home / ".local"], check=True)


@pytest.mark.parametrize(
    "handle",
    [
        rename,
        rename_there_and_back,
        change_its_modes,
        backups.forget,
        SAVED.take,
    ],
)
def test_what_is_no_restore_leaves_a_waiting_run_its_turn(machine, handle):
    let_a_migration_wait(machine)
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    handle(machine)
    let_it_complete(machine)
    assert machine.api.messages == []


def test_a_whole_home_that_is_restored_at_another_path_is_a_copy(machine):
    def live_in(name):
        machine.state = machine.home / name / "state"
        machine.env |= {"HOME": str(machine.state.parent), "RUNVIGIL_STATE_DIR": str(machine.state)}

    (machine.home / "first").mkdir()
    live_in("first")
    let_a_migration_wait(machine)
    way = backups.Way("home", "cp -a first copy", "rm -r first; mv copy second")
    way.take(machine)
    let_it_complete(machine)
    way.put_back(machine)
    live_in("second")
    assert ["migrate-2" in told for told in news_of_a_service(machine)] == [True]
    assert ran(machine) == ["migrate-2"]


def test_a_move_to_another_file_system_counts_as_a_copy(machine):
    let_a_migration_wait(machine)
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    subprocess.run("cp -a state moved && rm -r state", shell=True, cwd=machine.home, check=True)
    machine.state = machine.home / "moved"
    machine.env["RUNVIGIL_STATE_DIR"] = str(machine.state)
    [told] = news_of_a_service(machine)
    assert ("will not start: migrate-2" in told, ran(machine)) == (True, [])


def test_ids_go_on_where_the_state_folder_is_the_home(machine, request):
    machine.state.mkdir()
    machine.env["HOME"] = str(machine.state)
    machine.run("exec", "true")
    request.addfinalizer(backups.forgetting_the_spare_home(machine))
    BY_THE_GUIDE.take(machine)
    machine.run("exec", "true")
    BY_THE_GUIDE.put_back(machine)
    assert machine.json("exec", "true")["run_id"] == "exec-3"
    assert not (machine.state / watermarks.FOLDER).exists()


@pytest.mark.parametrize("spare", ["missing", "open to others", "a link"])
def test_watermarks_leave_the_state_folder_only_for_a_private_one(tmp_path, monkeypatch, spare):
    monkeypatch.setattr(watermarks, "SPARE_HOME", str(folder := tmp_path / "spare"))
    home, state_dir = str(tmp_path), str(tmp_path / ".local/share/runvigil")
    if spare == "open to others":
        folder.mkdir()
        folder.chmod(0o777)
    elif spare == "a link":
        folder.symlink_to(tempfile.mkdtemp(dir=tmp_path))
    expected = str(folder) if spare == "missing" else home
    assert watermarks.choose_a_home(state_dir, [home]) == expected
    assert watermarks.choose_a_home(state_dir, [str(folder), home]) == expected


def test_a_home_that_cannot_be_written_stops_nothing_and_a_copy_is_still_known(machine):
    (machine.home / ".local").mkdir()  # Or the copy of the settings would go to /var/tmp.
    (machine.home / ".local/share").write_text("not a folder")
    let_a_migration_wait(machine)
    COPIED.take(machine)
    let_it_complete(machine)
    COPIED.put_back(machine)
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]
    assert ran(machine) == ["migrate-2"]


def test_a_cron_line_with_a_home_of_its_own_raises_the_same_watermark(machine):
    SAVED.take(machine)
    (other := machine.home / "other").mkdir()
    machine.run("exec", "true", env=machine.env | {"HOME": str(other), "XDG_DATA_HOME": str(other)})
    SAVED.put_back(machine)
    assert machine.json("exec", "true")["run_id"] == "exec-2"
    assert not (other / watermarks.FOLDER).exists()
    assert len(watermarks.of_every_folder(str(machine.home))) == 1


@each_of(SAVED, DATABASE_ALONE, DATABASE_LOST)
def test_a_pending_retry_does_not_start(machine, way):
    machine.action("job", "echo try >> ran; exit 1", "retries = 1\nretry_delay = '1h'")
    machine.run("run", "job")
    wait_for(lambda: machine.record("job-1")["completed_at"])
    way.take(machine)
    way.put_back(machine)
    told = "\n".join(news_of_a_service(machine))
    assert "will not start: job-2" in told
    assert (machine.record("job-2")["state"], ran(machine)) == ("cancelled", ["try"])


async def test_a_run_that_was_admitted_and_never_claimed_does_not_start(machine, app):
    machine.action("job", "echo job >> ran")
    await app.runner.trigger(loading.load(machine.file).catalogue.launch("job"), Request("chat"))
    SAVED.take(machine)
    SAVED.put_back(machine)
    [told] = news_of_a_service(machine)
    assert ("job-1" in told, ran(machine)) == (True, [])


def test_no_time_is_caught_up_and_no_boot_is_repeated(machine):
    machine.action("nightly", "echo nightly >> ran", "schedule = '0 0 29 2 *'\ncatch_up = true")
    machine.action("boot", "echo boot >> ran", "schedule = '@reboot'")
    stop_after = machine.serve()
    wait_for(lambda: ran(machine) == ["boot"] and machine.ended("boot-1"))
    stop(stop_after)
    # As if the copy were of an earlier boot, and of the day before the schedule's last time.
    machine.rows("UPDATE marks SET value = '\"earlier\"' WHERE kind = 'booted'")
    machine.rows("UPDATE runs SET request = NULL")
    machine.rows(
        "UPDATE marks SET value = json_set(value, '$[1]', 1709164800) WHERE name = 'nightly'"
    )
    SAVED.take(machine)
    SAVED.put_back(machine)
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]
    assert ran(machine) == ["boot"]


def test_the_rest_of_a_scheduled_round_does_not_start(machine):
    keys = "schedule = '0 0 29 2 *'\nschedule_choices = 'all'\nchoices = { n = ['a', 'b'] }"
    owed = {"at": 1, "key": "schedule round 1", "is_late": False, "left": [["b"]]}
    machine.action("round", "echo {n} >> ran", keys)
    machine.run("status")
    machine.rows("INSERT INTO marks VALUES ('owed', 'round', ?)", json.dumps(owed))
    SAVED.take(machine)
    news_of_a_service(machine)
    assert ran(machine)
    (machine.home / "ran").unlink()
    SAVED.put_back(machine)
    news_of_a_service(machine)
    assert ran(machine) == []


def test_a_yes_is_not_taken_twice_and_an_update_is_not_obeyed_twice(machine, api):
    machine.action("migrate", "echo migrate >> ran", "confirm = true")
    machine.action("job", "echo job >> ran")
    service = machine.serve()
    question = machine.ask("/run migrate", "migrate")
    machine.drain()
    SAVED.take(machine)
    yes = api.press(question, "Yes")
    api.wait_message("migrate-1 completed")
    said = api.say("/run job", age=2)
    api.wait_message("job-2 completed")
    machine.drain()
    stop(service)
    SAVED.put_back(machine)
    for update in (said, yes):
        api.redeliver(update)
    machine.serve()
    api.wait_message("That button has been used or has expired")
    api.wait_message("sent before the database was restored")
    assert ran(machine) == ["migrate", "job"]
    machine.ask("/run job", "job-3 completed")


def test_an_old_button_does_not_reach_another_run_of_its_id_on_a_new_machine(machine, api):
    machine.action("job", until("go"))
    service = machine.serve()
    SAVED.take(machine)
    old_card = machine.ask("/run job", "job-1 started")
    stop(service)
    machine.pull_the_plug()
    old_card.at -= 2
    backups.forget(machine)
    SAVED.put_back(machine)
    machine.serve()
    new_card = machine.ask("/run job", "job-1 started")
    machine.tap(old_card, "Stop", "is another run's now")
    assert machine.record("job-1")["state"] == "started"
    api.press(new_card, "Stop")
    assert machine.ended("job-1")["state"] == "cancelled"


@pytest.mark.parametrize(("way", "repeats"), [(SAVED, 1), (DATABASE_ALONE, 0)])
def test_an_alert_that_was_unsent_in_the_copy_is_marked_or_known_to_be_sent(machine, way, repeats):
    machine.action("job", "exit 3")
    machine.run("run", "job", "--wait")
    way.take(machine)
    assert len(news_of_a_service(machine)) == 1
    way.put_back(machine)
    news = news_of_a_service(machine)
    alerts = [text for text in news if "job-1 failed" in text]
    assert ["repeat" in alert for alert in alerts] == [True] * repeats
    assert [text for text in news if "In trouble" in text and "job" in text]


def test_a_run_whose_end_is_unknown_does_not_hide_the_next_failure(machine, api):
    machine.action("job", f"{until('go')}; test -e fine")
    machine.touch("fine")
    service = machine.serve()
    card = machine.ask("/run job", "job-1 started")
    SAVED.take(machine)
    machine.touch("go")
    wait_for(lambda: "completed" in card.text and not machine.keepers())
    machine.drain()
    stop(service)
    SAVED.put_back(machine)
    assert len(news_of_a_service(machine)) == 1
    assert ("completed" in card.text, api.matching("❌")) == (True, [])
    (machine.home / "fine").unlink()
    machine.run("run", "job", "--wait")
    assert "job-3 failed" in news_of_a_service(machine)[0]


@each_of(SAVED, SAVED_OVER, COPIED, COPIED_OVER, RSYNC, DATABASE_ALONE)
@pytest.mark.parametrize("begun", ["before the copy", "after it"])
def test_a_run_that_is_alive_goes_on_and_its_end_is_told_truly(machine, api, way, begun):
    script = f"echo job >> ran; echo first; {until('go')}; echo second"
    machine.action("job", script, "proof.output = 'third'")
    machine.run("status")
    if begun == "after it":
        way.take(machine)
    machine.run("run", "job")
    wait_for((machine.state / "runs/1/transcript.log").read_text)
    if begun == "before the copy":
        way.take(machine)
    machine.run("self-test")
    way.put_back(machine)
    machine.serve()
    assert "will not start" not in api.wait_message(RESTORE).text
    assert machine.json("run", "job")["run_id"] == "job-1"
    machine.touch("go")
    api.wait_message("job-1 failed: no proof")
    assert machine.run("log", "job-1").stdout.startswith("first\nsecond\n")
    assert ran(machine) == ["job"]


@each_of(SAVED, DATABASE_ALONE)
def test_a_run_that_waited_in_the_copy_and_is_alive_now_holds_its_lock(machine, way):
    machine.action("hold", until("go"), "lock = 'db'")
    machine.action("migrate", f"echo migrate >> ran; {until('on')}", "lock = 'db'")
    service = machine.serve()
    for action in ("hold", "migrate"):
        machine.run("run", action)
    way.take(machine)
    machine.touch("go")
    wait_for(lambda: ran(machine))
    stop(service)
    way.put_back(machine)
    assert machine.json("run", "migrate")["run_id"] == "migrate-2"
    assert machine.json("run", "hold")["waiting_for"] == "lock db, after migrate-2"
    machine.touch("on")
    assert (machine.ended("migrate-2")["state"], ran(machine)) == ("completed", ["migrate"])


def restore_during_the_second_step(machine, way, steps):
    """To a copy taken during the first, which waits for the file `go`."""
    wait_for(lambda: ran(machine))
    way.take(machine)
    machine.touch("go")
    wait_for(lambda: ran(machine) == steps)
    with backups.frozen(*machine.workers()):
        way.put_back(machine)


@each_of(SAVED, SAVED_OVER, DATABASE_LOST)
def test_a_pipeline_that_is_alive_takes_each_step_once(machine, way):
    machine.configure("[actions.all]\nsteps = ['one', 'two', 'three']")
    machine.action("one", f"echo one >> ran; {until('go')}")
    machine.action("two", f"echo two >> ran; {until('on')}")
    machine.action("three", "echo three >> ran")
    machine.run("run", "all")
    restore_during_the_second_step(machine, way, ["one", "two"])
    machine.run("status")
    machine.touch("on")
    assert machine.ended("all-1")["state"] == "completed"
    assert ran(machine) == ["one", "two", "three"]


def test_a_clean_up_that_runs_through_a_restore_is_known_to_have_run(machine):
    machine.configure("[actions.line]\nsteps = ['work']\nalways = ['tidy']")
    machine.action("work", f"echo work >> ran; {until('go')}")
    machine.action("tidy", f"echo tidy >> ran; {until('on')}")
    machine.run("run", "line")
    restore_during_the_second_step(machine, DATABASE_ALONE, ["work", "tidy"])
    machine.touch("on")
    assert machine.ended("line-1")["state"] == "completed"
    assert machine.rows("SELECT name, child FROM steps") == [("work", 2), ("tidy", 3)]
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]


@pytest.mark.parametrize("copied_in", ["work", "tidy"])
@pytest.mark.parametrize(
    ("work", "tidy", "kinds"), [(0, 0, []), (1, 0, ["failing"]), (0, 1, ["failing", "clean-up"])]
)
def test_a_clean_up_that_has_ended_since_the_copy_counts_as_it_ended(
    machine, copied_in, work, tidy, kinds
):
    machine.configure("[actions.line]\nsteps = ['work']\nalways = ['tidy']")
    for name, status in ("work", work), ("tidy", tidy):
        waits = until("go") if name == copied_in else "true"
        machine.action(name, f"echo {name} >> ran; {waits}; exit {status}")
    machine.run("run", "line")
    wait_for(lambda: copied_in in ran(machine))
    DATABASE_ALONE.take(machine)
    machine.touch("go")
    machine.ended("line-1")
    wait_for(lambda: not machine.workers())
    DATABASE_ALONE.put_back(machine)
    assert machine.problems() == [(kind, "line") for kind in kinds]
    told = "\n".join(news_of_a_service(machine))
    assert [each for each in ("did not", "clean-up is done") if each in told] == []


def test_a_pipeline_whose_step_a_restore_has_dropped_fails_and_cleans_up(machine):
    machine.configure("[actions.line]\nsteps = ['one', 'two']\nalways = ['tidy']")
    machine.action("one", f"echo one >> ran; {until('go')}")
    machine.action("two", "exit 1", "retries = 1\nretry_delay = '1h'")
    machine.action("tidy", "echo tidy >> ran")
    machine.run("run", "line")
    wait_for(lambda: ran(machine))
    SAVED.take(machine)
    machine.touch("go")
    wait_for(lambda: "two-4" in machine.run_ids())
    with backups.frozen(*machine.workers()):
        SAVED.put_back(machine)
    assert "is no longer on record" in machine.ended("line-1")["failure_reason"]
    assert ran(machine) == ["one", "tidy"]


def test_a_run_that_goes_on_in_the_folder_that_was_moved_away_is_named(machine):
    machine.action("job", f"{until('go')}; echo job >> ran")
    machine.run("run", "job")
    BY_THE_GUIDE.take(machine)
    BY_THE_GUIDE.put_back(machine)
    [told] = news_of_a_service(machine)
    assert "Still going, and no longer watched: job-1" in told
    machine.touch("go")
    wait_for(lambda: ran(machine))


def test_a_pipeline_in_the_folder_that_was_moved_away_shares_no_id_with_the_copy(machine):
    machine.configure("[actions.all]\nsteps = ['hold', 'job']")
    machine.action("hold", f"echo $RUNVIGIL_RUN_ID >> ran; {until('go')}")
    machine.action("job", "echo $RUNVIGIL_RUN_ID >> ran")
    machine.run("run", "all")
    wait_for(lambda: ran(machine))
    BY_THE_GUIDE.take(machine)
    BY_THE_GUIDE.put_back(machine)
    machine.run("run", "job", "--wait")
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    machine.run("run", "job", "--wait")
    assert ran(machine) == ["hold-2", "job-3", "job-4", "job-5"]


async def test_a_rehearsal_uses_up_no_shared_number(machine, app):
    machine.action("job", "true")
    machine.run("exec", "true")
    SAVED.take(machine)
    (copy := machine.home / "copy").mkdir()
    subprocess.run(["tar", "-xf", machine.home / "copy.tgz", "-C", copy], check=True)
    there = machine.env | {"RUNVIGIL_STATE_DIR": str(copy)}
    assert "exec-2" in machine.run("exec", "--json", "true", env=there).stdout
    await app.runner.rehearse(loading.load(machine.file).catalogue.launch("job"))
    assert machine.json("exec", "true")["run_id"] == "exec-3"


def test_folders_that_start_runs_at_once_draw_no_number_twice(tmp_path):
    watermarks.share_run_numbers(str(tmp_path), "kin", 7)
    with ThreadPoolExecutor(4) as pool:
        drawn = pool.map(lambda _: watermarks.next_run(str(tmp_path), "kin", 0), range(400))
    assert sorted(drawn) == list(range(8, 408))


@each_of(DATABASE_ALONE, DATABASE_LOST)
@pytest.mark.parametrize("copied", ["before", "during the first attempt"])
def test_rebuilt_records_keep_their_attempts(machine, way, copied):
    script = f"{until('go')}; echo try >> ran; test $(wc -l < ran) = 3"
    machine.action("job", script, "retries = 3\nretry_delay = 0.01")
    service = machine.serve()
    if copied == "before":
        way.take(machine)
    machine.run("run", "job")
    if copied != "before":
        way.take(machine)
    machine.touch("go")
    wait_for(lambda: len(ran(machine)) == 3)
    machine.ended("job-3")
    before = machine.json("jobs")
    stop(service)
    way.put_back(machine)
    [told] = news_of_a_service(machine)
    assert ("0 failed" in told, len(ran(machine))) == (True, 3)
    assert machine.json("jobs") == before
    assert machine.rows("SELECT next_attempt FROM runs WHERE action = 'job'") == [
        (2,),
        (3,),
        (None,),
    ]


def test_rebuilt_records_keep_their_jobs_alert_after_and_their_last_word(machine):
    machine.action("held", "exit 1", "alert_after = 3")
    machine.action("mended", "test -e fine")
    for action in ("held", "mended"):
        machine.run("run", action, "--wait")
    machine.touch("fine")
    machine.run("run", "mended", "--wait")
    DATABASE_LOST.put_back(machine)
    [last_word] = [text for text in news_of_a_service(machine) if text[0] in "❌✅"]
    assert last_word.startswith("✅ mended-3 recovered after 1 failure")
    assert "The last failure: exit 1" in last_word
    assert machine.rows("SELECT alert_after, failures FROM jobs WHERE name = 'held'") == [(3, 1)]


@each_of(DATABASE_ALONE, DATABASE_LOST, SAVED)
def test_a_line_that_came_is_not_late_and_is_still_expected(machine, way):
    def come(expect):
        machine.run("exec", "--name", "dump", "--expect", expect, "--grace", "1h", "true")

    come("0 0 29 2 *")
    machine.rows("UPDATE jobs SET due_at = ?, late_at = ?", time.time() - 9, time.time() - 8)
    way.take(machine)
    come("0 0 29 2 *")
    expected = machine.rows("SELECT due_at, late_at FROM jobs")
    way.put_back(machine)
    assert [RESTORE in told for told in news_of_a_service(machine)] == [True]
    assert machine.rows("SELECT due_at, late_at FROM jobs WHERE name = 'dump'") == expected


def test_a_line_that_is_known_not_to_have_come_is_late(machine):
    machine.run("exec", "--name", "dump", "--expect", "0 0 29 2 *", "true")
    machine.rows("UPDATE jobs SET due_at = ?, late_at = ?", time.time() - 9, time.time() - 8)
    DATABASE_ALONE.take(machine)
    DATABASE_ALONE.put_back(machine)
    assert [job["health"] for job in machine.json("jobs")["jobs"]] == ["late"]


def test_the_message_keeps_its_names_and_its_limit():
    names = [f"{'n' * 40}-{number}" for number in range(1000)]
    lost = StoreLost(9999, 999, 999, True, 1e9, names, names, 999, names)
    added = message(line(naming("The hub now has ", names), ". Any other must join again."))
    told = store_lost(lost, names, names, [added], LocalTime(2e9, UTC)).fitted().text
    assert len(told) < 500
    assert all(part in told for part in ("will not start", "no longer watched", "The hub now has"))


def test_the_demo_leaves_no_watermark(machine):
    assert machine.run("demo").returncode == 0
    assert not Path(machine.home, watermarks.FOLDER).exists()
