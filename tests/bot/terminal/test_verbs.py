import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
import typer.main

from bot.terminal.groups import GROUPS
from bot.terminal.main import cli
from tests.rig.machine import is_running, until, wait_for

RECORD = {
    *("run_id", "action", "state", "effective_state", "status_reason", "role", "target_issue"),
    *("repo", "executor", "command", "write_scope", "prompt_template", "branch", "triggered_at"),
    *("started_at", "heartbeat_at", "deadline_at", "completed_at", "timeout_seconds", "pid"),
    *("heartbeat_interval_seconds", "exit_code", "artifact", "transcript", "failure_reason"),
    *("recovery", "alert"),
}
REPORT = {"action", "exit_code", "records_checked", "newly_failed", "alerts", "records"}


def test_self_test_needs_no_settings_and_runs_in_the_current_folder(machine):
    del machine.env["RUNVIGIL_CONFIG"]
    subprocess.run(["git", "init", "-q", "-b", "trunk", machine.home], check=True)
    record = machine.json("self-test")
    assert record.keys() >= RECORD
    assert (record["command_status"], record["state"]) == ("passed", "completed")
    assert (record["run_id"], record["branch"]) == ("self-test-1", "trunk")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", record["heartbeat_at"])
    state = machine.home / ".local/state/runvigil"
    assert "the worker ran" in (state / record["transcript"]).read_text()
    assert state.stat().st_mode & 0o777 == 0o700


def test_self_test_can_fail(machine):
    machine.configure("[defaults]\ncwd = 'gone'")
    done = machine.run("self-test")
    assert done.returncode == 1
    assert "self-test failed" in done.stdout


def test_failure_test_reports_its_two_runs_and_stays_out_of_status(machine):
    report = machine.json("failure-test")
    assert report.keys() >= REPORT
    assert (report["command_status"], report["exit_code"]) == ("passed", 0)
    assert (report["records_checked"], report["newly_failed"], report["repeat_alerts"]) == (2, 2, 0)
    never_started, overdue = report["alerts"]
    assert "drill" in never_started
    assert "never started" in never_started
    assert "deadline" in overdue
    assert machine.json("status")["records"] == []


def test_exec_shows_output_keeps_its_labels_and_passes_the_status_on(machine):
    labels = "--role PM --issue site#4 --repo site --executor tool --write-scope docs"
    more = "--artifact report.md --recovery retry --timeout 90 --heartbeat-interval 2s"
    script = "echo out; echo err >&2; exit 3"
    done = machine.run("exec", "--id", "audit", *f"{labels} {more}".split(), "sh", "-c", script)
    assert (done.returncode, done.stdout) == (3, "out\nerr\n")
    assert "audit failed: exit 3" in done.stderr
    assert "serve is not running" in done.stderr
    assert machine.record("1").items() >= {
        ("run_id", "audit"),
        ("role", "PM"),
        ("target_issue", "site#4"),
        ("repo", "site"),
        ("executor", "tool"),
        ("write_scope", "docs"),
        ("artifact", "report.md"),
        ("recovery", "retry"),
        ("timeout_seconds", 90),
        ("heartbeat_interval_seconds", 2),
        ("command", f"sh -c '{script}'"),
    }
    assert machine.run("log", "audit").stdout == "out\nerr\n"


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["--timeout", "0.2", "--", "sleep", "600"], 124),
        (["--", "sh", "-c", "kill -9 $$"], 137),
        (["--", "no-such-program"], 1),
    ],
)
def test_the_exit_status_of_a_waiting_verb(machine, args, status):
    assert machine.run("exec", *args).returncode == status


def test_an_argument_that_is_not_unicode_reaches_the_worker_unchanged(machine):
    record = machine.json("exec", "--", "touch", os.fsdecode(b"caf\xe9"))
    assert record["state"] == "completed"
    assert b"caf\xe9" in os.listdir(os.fsencode(machine.home))


def test_a_run_from_start_to_cancel_with_no_service(machine):
    machine.action("backup", "echo {target} {other}; sleep 600", "choices.target = ['db', 'www']")
    started = machine.json("run", "backup", "WWW")
    assert (started["run_id"], started["state"]) == ("backup-1", "started")
    follower = machine.spawn("log", "backup-1", "--follow", stdout=subprocess.PIPE)
    assert follower.stdout.readline() == "www {other}\n"

    again = machine.run("run", "backup", "www", "--json")
    assert json.loads(again.stdout)["run_id"] == "backup-1"
    assert "already running" in again.stderr
    check = machine.json("check")
    assert (check["exit_code"], check["records_checked"], check["newly_failed"]) == (0, 1, 0)

    assert machine.json("cancel", "1")["state"] == "cancelled"
    assert not is_running(started["pid"])
    assert follower.wait() == 0
    assert machine.rows("SELECT 1 FROM outbox UNION SELECT 1 FROM problems") == []
    audit = machine.run("audit").stdout
    assert "run backup www → started backup-1" in audit
    assert "cancel backup-1 → cancelled" in audit


def test_check_only_looks_unless_it_is_told_to_mark(machine):
    worker = machine.json("exec", "--detach", "--", "sleep", "600")["pid"]
    [keeper] = machine.keepers()
    keeper.kill()
    wait_for(lambda: not is_running(keeper.pid))

    looked = machine.run("check", "--json")
    [record] = json.loads(looked.stdout)["records"]
    assert (looked.returncode, record["state"], record["effective_state"]) == (
        1,
        "started",
        "failed",
    )
    assert "1 overdue · 0 running" in machine.run("status").stdout
    assert is_running(worker)

    marked = machine.json("check", "--mark-failed")
    assert (marked["exit_code"], marked["newly_failed"], len(marked["alerts"])) == (1, 1, 1)
    assert not is_running(worker)
    assert machine.run("check", "--mark-failed").returncode == 0


def test_status_lists_open_runs_first_and_can_be_narrowed(machine):
    machine.run("exec", "--id", "old", "true")
    machine.run("exec", "--id", "open", "--detach", "sleep", "600")
    machine.run("exec", "--id", "new", "true")

    def listed(*options):
        return [record["run_id"] for record in machine.json("status", *options)["records"]]

    assert listed() == ["open", "new", "old"]
    assert listed("--limit", 1) == ["open", "new"]
    assert listed("--open-only") == ["open"]


def test_ctrl_c_cancels_the_run_that_is_waited_for(machine):
    waiter = machine.spawn("exec", "--", "sh", "-c", "touch begun; sleep 600")
    wait_for((machine.home / "begun").exists)
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait() == 130
    assert machine.record("exec-1")["state"] == "cancelled"
    assert machine.workers() == []


def test_confirm_asks_at_a_terminal_and_needs_yes_elsewhere(machine):
    machine.action("deploy", "true", "confirm = true")
    refused = machine.run("run", "deploy")
    assert (refused.returncode, "--yes" in refused.stderr) == (2, True)
    keyboard, terminal = pty.openpty()
    for answer, status in ((b"n\n", 2), (b"y\n", 0)):
        os.write(keyboard, answer)
        assert machine.spawn("run", "deploy", "--wait", stdin=terminal).wait() == status
    os.close(keyboard), os.close(terminal)
    assert machine.run("run", "deploy", "--yes").returncode == 0
    assert machine.run_ids() == ["deploy-1", "deploy-2"]


def test_a_run_past_the_limit_is_refused_until_there_is_room(machine):
    machine.configure(top="max_running = 1")
    machine.run("exec", "--detach", "sh", "-c", until("go"))
    refused = machine.run("exec", "true")
    assert (refused.returncode, "max_running" in refused.stderr) == (2, True)
    [late] = machine.json("status")["problems"]
    assert (late["kind"], late["subject"]) == ("late", "true")
    assert late["text"].partition(" late: ")[2].partition(" · ")[0] in refused.stderr
    machine.touch("go")
    wait_for((machine.state / "runs/1/result.json").exists)
    assert machine.run("exec", "true").returncode == 0
    assert machine.problems() == []


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["run", "bakup"], "Did you mean backup?"),
        (["run", "backup"], "db, www"),
        (["run", "backup", "db; reboot"], "'db; reboot'"),
        (["run", "backup", "db", "now"], "Unexpected word: 'now'"),
        (["status", "--id", "nope"], "No such run: 'nope'"),
        (["log", "../../etc/passwd"], "No such run"),
        (["exec", "--id", "../up", "true"], "Not a usable run id: '../up'"),
        (["exec", "--id", "12", "true"], "not digits alone"),
        (["exec", "--timeout", "soon", "true"], "'soon' is not a clear duration"),
        (["status", "please"], "please"),
        (["--config", "missing.toml", "status"], "missing.toml"),
    ],
)
def test_a_wrong_call_gets_exit_2_and_starts_nothing(machine, args, named):
    machine.action("backup", "true", "choices.target = ['db', 'www']")
    done = machine.run(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert not (machine.state / "runs").exists()


def test_an_id_is_given_once_and_a_number_steps_round_a_taken_one(machine):
    machine.run("exec", "--id", "exec-2", "true")
    assert "taken" in machine.run("exec", "--id", "exec-2", "true").stderr
    assert machine.json("exec", "true")["run_id"] == "exec-3"


def test_version(machine):
    assert re.fullmatch(r"runvigil \d+\.\d+\.\d+\n", machine.run("--version").stdout)


def test_terminal_verbs_do_not_pay_for_the_bots_libraries():
    probe = (
        "import sys, bot.terminal.groups; bot.terminal.groups.Verbs().list_commands(None);"
        "print({'telegram', 'httpx', 'rich'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_status_does_not_pay_for_later_groups_of_verbs(machine):
    imports = machine.run("status", env=machine.env | {"PYTHONVERBOSE": "1"}).stderr
    assert [name for name in GROUPS if f"'bot.terminal.{name}'" in imports] == []
    assert not re.findall(r"'bot\.commands\.(?:control|jobs|quieting|help)'", imports)
    assert not re.findall(r"'(?:uvloop|actions\.legacy|actions\.ledger\.watches)'", imports)


def test_exec_warns_of_output_that_it_could_not_show(machine):
    machine.configure(top="transcript_limit = '10 kB'")
    done = machine.run("exec", "--", "head", "-c", "5000000", "/dev/zero")
    left_out = 5_000_000 - done.stdout.count("\0")
    assert done.returncode == 0
    assert done.stderr.startswith(f"runvigil: {left_out:,} bytes of its output were left out.")
    assert "were left out" in machine.run("log", "exec-1").stderr


def test_an_actions_name_means_its_latest_run_as_in_chat(machine):
    machine.action("job", "echo $RUNVIGIL_RUN_ID; sleep 600")
    assert "job has no runs on record" in machine.run("log", "job").stderr
    for run_id in ("job-1", "job-2"):
        record = machine.json("run", "job")
        wait_for(lambda record=record: machine.transcript(record))
        assert machine.json("cancel", "job")["run_id"] == run_id
    assert machine.run("log", "job").stdout == "job-2\n"


def test_an_actions_name_means_an_open_run_before_a_later_one_that_has_ended(machine):
    machine.action("job", "test $RUNVIGIL_RUN_ID = job-2 || sleep 600", "overlap = true")
    machine.run("run", "job")
    machine.run("run", "job", "--wait")
    cancelled = machine.json("cancel", "job")
    assert (cancelled["run_id"], cancelled["state"]) == ("job-1", "cancelled")


def test_the_help_offers_no_value_for_a_flag(machine):
    for verb in ((), ("status",), ("state", "save")):
        shown = machine.run(*verb, "-h").stdout
        assert "--help" in shown
        assert "<bool>" not in shown


def test_the_usage_has_no_brackets_around_nothing(machine):
    assert "check [OPTIONS]" in (shown := machine.run("check", "--help").stdout)
    assert "[]" not in shown


def test_the_help_keeps_the_further_verbs_until_they_are_asked_for(machine):
    basic, whole = (machine.run(flag).stdout for flag in ("--help", "--help-all"))
    first, every = (re.findall(r"^│ (\w\S*)", shown, re.MULTILINE) for shown in (basic, whole))
    assert first[:5] == ["self-test", "failure-test", "status", "check", "run"]
    assert first[5:] == ["demo", "init", "serve", "doctor"]
    assert "runvigil --help-all" in basic
    assert every[: len(first)] == first
    assert sorted(every) == sorted(typer.main.get_command(cli).list_commands(None))
    assert ("--show-completion" in basic, "--show-completion" in whole) == (False, True)
