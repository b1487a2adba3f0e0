"""The verbs, with a slip in the settings or with no service to read what they record."""

import json
import os
import shutil
import tarfile

import pytest

from tests.rig.machine import TIMEOUT, wait_for
from tests.rig.slips import LEAVE_THE_STATE_DIR_LEGIBLE, SLIPS, append, copies_of

LINE = ("exec", "--id", "line", "--", "sh", "-c", "echo ran; exit 3")


def check_that_exec_runs_and_status_answers(machine, slip):
    make, said = SLIPS[slip]
    make(machine)
    done = machine.run(*LINE)
    assert (done.returncode, done.stdout, said in done.stderr) == (3, "ran\n", True), done.stderr
    assert machine.run_ids() == ["line"]
    status = machine.json("status")
    assert [record["run_id"] for record in status["records"]] == ["line"]
    assert said in status["faults"][0]


@pytest.mark.parametrize("slip", SLIPS)
def test_exec_runs_and_status_answers_whatever_the_slip(machine, slip):
    machine.run("status")
    check_that_exec_runs_and_status_answers(machine, slip)


@pytest.mark.parametrize("slip", LEAVE_THE_STATE_DIR_LEGIBLE)
def test_they_find_the_state_folder_with_no_good_settings_ever(machine, slip):
    machine.run("status")
    shutil.rmtree(copies_of(machine))
    check_that_exec_runs_and_status_answers(machine, slip)


@pytest.mark.parametrize("slip", ["gone", "unreadable", "a state_dir under a file"])
def test_exec_takes_the_usual_state_folder_if_no_other_can_be_known(machine, slip):
    SLIPS[slip][0](machine)
    done = machine.run(*LINE)
    assert (done.returncode, done.stdout) == (3, "ran\n")
    assert f"No service reads {machine.home}/.local/state/runvigil," in done.stderr


def test_with_no_good_settings_exec_keeps_the_env_that_can_be_read_and_has_no_deadline(machine):
    machine.configure("[defaults]\nenv = { WHO = 'me' }\ntimout = '6h'\noops\n[actions.x\nnice = 9")
    done = machine.run("exec", "--json", "--", "sh", "-c", "echo $WHO $(nice)")
    assert f"me {os.nice(0)}\n" in done.stderr
    assert json.loads(done.stdout)["timeout_seconds"] is None


def test_a_verb_with_no_good_settings_leaves_a_waiting_run_to_wait(machine):
    machine.action("first", "sleep 600", "lock = 'one'")
    machine.action("second", "true", "lock = 'one'")
    for name in ("first", "second"):
        machine.run("run", name)
    shutil.rmtree(copies_of(machine))
    append(machine.file, "oops")
    assert machine.json("cancel", "first-1")["state"] == "cancelled"
    assert machine.run("exec", "true").returncode == 0
    assert machine.record("second-2")["state"] == "triggered"


def test_settings_that_do_not_answer_hold_up_no_cron_line(machine):
    machine.run("status")
    os.mkfifo(stuck := machine.home / "stuck")
    stuck.replace(machine.file)
    done = machine.run(*LINE)
    assert (done.returncode, "does not answer" in done.stderr) == (3, True)


def test_a_cron_line_that_passes_mails_nothing_of_a_slip_that_the_service_tells(machine):
    machine.serve()
    append(machine.file, "oops")
    machine.api.wait_message("not reloaded")
    done = machine.run("exec", "true")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_line_and_the_service_that_both_miss_their_settings_ring_once(machine):
    machine.configure("[defaults]\nenv_file = 'job.env'")
    machine.serve()
    good = machine.file.read_text()
    machine.run("exec", "true")
    alert = machine.api.wait_message("An exec line could not read", "job.env")
    append(machine.file, "oops")
    wait_for(lambda: "not valid TOML" in alert.text)
    assert {*machine.problems()} == {("fault", "the settings file")}
    machine.file.write_text(good)
    wait_for(lambda: "not valid TOML" not in alert.text)
    machine.drain()
    assert (machine.api.messages, "job.env" in alert.text) == ([alert], True)
    machine.touch("job.env")
    machine.run("exec", "true")
    machine.api.wait_message("✅", "all clear")
    machine.drain()
    assert (len(machine.api.messages), machine.problems()) == (2, [])


def test_a_cron_line_names_a_slip_that_the_service_does_not_know(machine):
    machine.serve()
    done = machine.run("exec", "true", env=machine.env | {"RUNVIGIL_KEEP": "long"})
    assert (done.returncode, "RUNVIGIL_KEEP" in done.stderr) == (0, True)


def test_a_line_with_a_mistyped_config_says_so_and_the_chat_hears_once(machine):
    machine.configure("[defaults]\nenv = { DIR = '/tmp/cache' }")
    machine.file.write_text(machine.file.read_text().replace('state_dir = "state"', ""))
    machine.state = machine.home / ".local/state/runvigil"
    machine.serve()
    line = ("--config", "runvigl.toml", "exec", "--")
    for word in ("one", "two"):
        done = machine.run(*line, "echo", word)
        assert (done.returncode, done.stdout) == (0, f"{word}\n")
        assert ("no such file" in done.stderr, "may lack its env" in done.stderr) == (True, True)
    done = machine.run(*line, "sh", "-c", "echo $DIR/x")
    assert (done.returncode, done.stdout, "uses $DIR" in done.stderr) == (1, "", True)
    machine.api.wait_message("failed", "$DIR")
    machine.drain()
    assert len(machine.api.matching("runvigl.toml", "no such file")) == 1


@pytest.mark.parametrize(
    ("script", "runs"),
    [
        ("echo ${DIR}/x", False),
        ("echo ${DIR%/}/x", False),
        ("DIR=$DIR/x; echo $DIR", False),
        ("echo ${DIR:-/tmp} $HOME $1 $RUNVIGIL_RUN_ID", True),
        ("day=$(date); for each in a b; do echo $day $each; done", True),
    ],
)
def test_with_its_env_unread_a_command_runs_unless_it_would_miss_a_variable(machine, script, runs):
    machine.configure("[defaults]\nenv = { DIR = '/tmp/cache }")
    done = machine.run("exec", "--", "sh", "-c", script)
    assert (done.returncode == 0, bool(done.stdout)) == (runs, runs), done.stderr


@pytest.mark.parametrize(
    "rest",
    [
        "actions.sync]\ncommand = ['rsync']\n{}",
        "#[actions.sync]\ncommand = ['rsync']\n{}",
        "#[actions.sync]\ncommand = ['rsync']\n{}\noops",
    ],
)
def test_exec_takes_no_key_of_an_action_that_has_lost_its_header(machine, rest):
    keys = "ok_exit_codes = [0, 1]\ntimeout = '1s'\nenv = { WHO = 'sync' }"
    machine.configure(f"[defaults]\n{rest.format(keys)}")
    done = machine.run("exec", "--json", "--", "sh", "-c", "printenv WHO")
    record = json.loads(done.stdout)
    assert (done.returncode, record["state"], record["timeout_seconds"]) == (1, "failed", None)


@pytest.mark.parametrize("key", ["ok_exit_codes", "skip_exit_codes"])
def test_no_exit_codes_are_salvaged(machine, key):
    machine.configure(f"[defaults]\n{key} = [1]\n[actions.x")
    append(machine.home / ".env", f"RUNVIGIL_DEFAULTS__{key.upper()}=[1]")
    assert machine.json("exec", "false")["state"] == "failed"


def test_a_command_that_actions_take_from_the_defaults_is_no_slip(machine):
    machine.configure("[defaults]\ncommand = ['true']\ntimeout = '1h'\n[actions.job]")
    assert machine.json("exec", "true")["timeout_seconds"] == 3600


@pytest.mark.parametrize("text", [None, "DIR=/tmp/cache\noops"])
def test_exec_goes_without_an_env_file_that_it_cannot_read(machine, text):
    machine.configure("[defaults]\nenv_file = 'job.env'\nenv = { WHO = 'me' }")
    if text:
        (machine.home / "job.env").write_text(text)
    machine.serve()
    for _ in range(2):
        done = machine.run("exec", "--", "sh", "-c", "echo $WHO")
        assert (done.returncode, done.stdout, "job.env" in done.stderr) == (0, "me\n", True)
    done = machine.run("exec", "--", "sh", "-c", "echo $DIR/x")
    assert (done.returncode, done.stdout, "uses $DIR" in done.stderr) == (1, "", True)
    machine.drain()
    assert len(machine.api.matching("could not read", "job.env")) == 1
    (machine.home / "job.env").write_text("DIR=/tmp/cache")
    done = machine.run("exec", "--", "sh", "-c", "echo $DIR/x$UNSET")
    assert (done.stdout, done.stderr) == ("/tmp/cache/x\n", "")


def test_the_verbs_that_look_or_stop_answer_and_say_so_and_run_is_refused(machine):
    machine.action("job", "echo hello; sleep 600", "schedule = '@yearly'")
    machine.run("run", "job")
    append(machine.file, "timout = 5")
    for verb in ("log job", "jobs", "history job", "pause job", "mute job", "cancel job", "check"):
        done = machine.run(*verb.split())
        assert (done.returncode, "did you mean timeout?" in done.stderr) == (0, True), verb
    assert "Nothing is wrong" not in machine.run("status").stdout
    refused = machine.run("run", "job")
    assert (refused.returncode, "did you mean timeout?" in refused.stderr) == (2, True)
    assert machine.run_ids() == ["job-1"]
    doctor = machine.run("doctor")
    assert (doctor.returncode, "did you mean timeout?" in doctor.stdout) == (1, True)


def test_run_goes_by_a_file_that_loads_though_no_service_could(machine):
    machine.run("status")
    (machine.home / ".env").unlink()
    machine.action("new", "true")
    done = machine.run("run", "new", "--wait")
    assert (done.returncode, "token is missing" in done.stderr) == (0, True)
    findings = machine.json("doctor")["findings"]
    [found] = [each for each in findings if each["check"] == "settings"]
    assert (found["level"], str(copies_of(machine)) in found["remedy"]) == ("error", True)


def test_no_secret_of_the_settings_is_in_the_state_folder_or_its_copy(machine):
    machine.action("job", "true", "env = { PASSWORD = 'hunter2hunter2' }")
    machine.run("run", "job", "--wait")
    append(machine.file, "oops")
    assert machine.run("state", "save", "copy.tar.gz").returncode == 0
    with tarfile.open(machine.home / "copy.tar.gz") as copy:
        stored = [copy.extractfile(each).read() for each in copy if each.isfile()]
    stored += [file.read_bytes() for file in machine.state.rglob("*") if file.is_file()]
    for secret in ("hunter2hunter2", machine.api.token):
        assert not any(secret.encode() in content for content in stored)


def test_a_failure_that_no_service_will_read_says_so_and_a_success_says_nothing(machine):
    del machine.env["RUNVIGIL_CONFIG"]  # As in the crontab of a user who has no settings.
    assert machine.run("exec", "true").stderr == ""
    failed = machine.run("exec", "false")
    _, said = failed.stderr.splitlines()
    assert (failed.returncode, "reaches nobody" in said) == (1, True)
    assert str(machine.home / ".local/state/runvigil") in said


def test_a_service_that_is_only_down_still_reads_a_failure(machine):
    service = machine.serve()
    assert "serve" not in machine.run("exec", "--name", "one", "false").stderr
    service.terminate()
    service.wait(TIMEOUT)
    said = machine.run("exec", "--name", "two", "false").stderr
    assert ("wait until it is" in said, "nobody" in said) == (True, False)
    machine.serve()
    machine.api.wait_message("two", "failed")
