"""The chat table, through the installed service."""

import re
import signal
import subprocess

from bot.chat import parsing
from tests.bot.chat.cast import CREW, labels
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import TIMEOUT, is_running, until, wait_for


def test_self_test_and_failure_test_answer_with_their_evidence(machine, api, crew):
    subprocess.run(["git", "init", "-q", "-b", "trunk", machine.home], check=True)
    machine.serve()
    assert re.fullmatch(
        r"✅ self-test passed\nself-test-1 · completed · exit 0\n"
        r"transcript runs/1/transcript\.log\nheartbeat \d\d:\d\d:\d\d · branch trunk",
        crew("/self_test", "self-test passed").text,
    )
    report = crew("/failure_test", "failure-test passed").text
    machine.drain()
    alerts = [alert.text for alert in api.matching("🧪 drill", chat=OPERATOR)]
    assert len(alerts) == 2
    for alert in alerts:
        assert alert.splitlines()[0].removeprefix("🧪 drill: ") in report
    longest = max(len(alert.encode("utf-16-le")) // 2 for alert in alerts)
    assert f"the longest is {longest} characters\nchecked again: 0 repeat alerts" in report
    crew("/status", "Nothing is wrong · 0 running")


def test_commands_work_however_people_type_them(machine, crew):
    machine.action("Backup", "true")
    machine.serve()
    for number, text in enumerate(["/self-test", "self-test", "Self_Test", "/run self–test"], 1):
        crew(text, "self-test passed", f"self-test-{number} ")
    for text in ["/status", "/Status", "status", "/status@Vigil_Bot", " /status\n", "/run status"]:
        crew(text, "Nothing is wrong · 0 running")
    for text in ["/check", "/check --mark-failed", "/check —mark-failed", "check –Mark-Failed"]:
        crew(text, "0 records checked · 0 newly failed · 0 alerts", "No run is open")
    crew("/run\u00a0backup", "Backup-5 completed")
    for text in ["/status 5", "/status backup-5", "/status BACKUP"]:
        crew(text, "Backup-5 completed", "transcript runs/5/transcript.log")


def test_the_menu_and_help_lead_with_five_commands_and_help_all_has_the_rest(machine, api, crew):
    machine.action("nightly", "true", "schedule = '0 0 29 2 *'")
    machine.serve()
    short = crew("/help", "/status")
    first = ["self_test", "failure_test", "status", "check", "run", "help"]
    assert [entry["command"] for entry in api.menu] == first
    assert re.findall(r"/(\w+)", short.text) == first[:-1]
    assert crew("/start all", "/status").text == short.text
    whole = machine.tap(short, "All commands", "/jobs", user=short.chat).text
    assert crew("/help All", "/status").text == whole
    crew("/help me", "Unexpected word: me", "only the word all")
    answers = {
        "self_test": "self-test passed",
        "failure_test": "failure-test passed",
        "status": "0 running",
        "check": "0 newly failed",
        "run": "Which action shall I run?",
        "jobs": "nightly has no result yet",
        "history": "history of which job?",
        "log": "self-test",
        "cancel": "Nothing is running",
        "mute": "What shall I mute?",
        "unmute": "Nothing is muted",
        "pause": "Which action shall I pause?",
        "unpause": "No schedule to unpause",
    }
    assert re.findall(r"/(\w+)", whole) == [*answers]
    crew("/log", "There are no runs yet")
    for command, answer in answers.items():
        crew(f"/{command}", answer)


def test_bad_input_is_refused_by_name_and_starts_nothing(machine, crew):
    machine.action("backup", "true", "choices = { target = ['db', 'uploads'] }")
    machine.serve()
    refusals = {
        "/deploy": ("Unknown command: /deploy", "/help"),
        "/transcript 1": ("Unknown command", "/help"),
        "/exec touch x": ("Unknown command: /exec", "/help"),
        "/run bakup": ("Unknown action: bakup", "Did you mean backup?"),
        "/run backup $(id)": ("Unknown target: $(id)", "db, uploads"),
        "/run backup db now": ("Unexpected word: now", "backup TARGET"),
        "/self_test please": ("Unexpected word: please", "takes no words"),
        "/run self-test please": ("Unexpected word: please", "takes no words"),
        "/status 1 2": ("Unexpected word: 2", "one word at most"),
        "/check --all": ("Unexpected word: --all", "--mark-failed"),
        "/status ../../etc": ("Unknown job: ../../etc", "jobs"),
        "/status backup-7": ("No such run: backup-7", "status"),
        "/cancel 1';--": ("No such run: 1';--", "status"),
        f"/log {'9' * 30}": ("No such run", "status"),
        "/log \ud83d": ("No such run", "status"),
        "/log backup": ("backup has no runs", "Start it"),
        "/run backup db".ljust(257): ("over the limit of 256 characters", "only the command"),
    }
    for text, expected in refusals.items():
        crew(text, "🚫", *expected)
    assert machine.run_ids() == []
    crew("/run backup db".ljust(256), "backup-1 completed")


def test_a_run_has_one_card_that_is_edited_and_a_later_result_is_a_new_message(machine, api, crew):
    machine.action("slow", f"sleep 3.1; {until('go')}")
    machine.serve()
    card = machine.ask("/run slow", "▶️ slow-1 started", "heartbeat", "deadline")
    assert labels(card) == ["Log", "Stop"]
    overlap = crew("/run slow", "slow-1 started", "already running")
    crew("/status", "1 running", "slow-1 started", "heartbeat")
    crew("/check", "1 record checked · 0 newly failed")
    crew("/log", "slow-1 started")
    machine.touch("go")
    wait_for(lambda: "completed" in card.text and "completed" in overlap.text)
    machine.drain()
    _, result = api.matching("✅ slow-1 completed · exit 0", chat=OPERATOR)
    assert (labels(card), labels(result), result.silent) == ([], ["Log"], False)
    assert machine.run_ids() == ["slow-1"]


def test_cancel_stops_the_run_it_names_and_raises_no_alert(machine, api, crew):
    machine.action("long", "sleep 600", "overlap = true")
    machine.serve()
    crew("/run long", "long-1 started")
    crew("/run long", "long-2 started")
    crew("/cancel 1", "long-1 cancelled")
    crew("/cancel long-1", "long-1 cancelled", "It had already ended")
    question = crew("/cancel", "Which run")
    assert labels(question) == ["long-2"]
    machine.tap(question, "long-2", "long-2 cancelled", user=question.chat)
    wait_for(lambda: not machine.workers())
    assert api.matching(chat=OPERATOR) == []


def test_an_old_command_starts_nothing_and_offers_a_button(machine, api, crew):
    machine.action("job", "true")
    api.say("/run job", age=3 * 3600)
    machine.serve()
    offer = api.wait_message("run job was sent 3 h ago", "nothing was started")
    for text in ["/self_test", "/failure_test", "/cancel 1", "/check --mark-failed", "/run \ud83d"]:
        crew(text, "too old", age=301)
    crew("/status", "0 running", age=3600)
    assert machine.run_ids() == []
    machine.tap(offer, "run job", "job-1 completed")
    crew("/run job", "job-2 completed", age=200)


def test_sigterm_leaves_runs_alone_and_a_second_service_is_refused(machine, api):
    machine.action("job", f"{until('go')}; exit 3")
    service = machine.serve()
    machine.ask("/run job", "job-1 started")
    second = machine.run("serve")
    assert second.returncode == 2
    assert "already running on this state folder" in second.stderr
    service.send_signal(signal.SIGTERM)
    assert service.wait(TIMEOUT) == 0
    [(pid,)] = machine.rows("SELECT pid FROM runs")
    assert is_running(pid)
    assert "Traceback" not in machine.log
    machine.touch("go")
    machine.serve()
    api.wait_message("❌ job-1 failed: exit 3", after=1)


def test_a_failure_from_the_terminal_is_pushed_once_and_a_success_not_at_all(machine, api):
    machine.configure(operators=CREW)
    machine.action("job", "exit 3", "recovery = 'Unlock it'")
    machine.serve()
    machine.run("exec", "--", "true")
    machine.run("run", "job", "--wait")
    alert = api.wait_message("❌ job-2 failed: exit 3", "advice: Unlock it", chat=OPERATOR)
    reply = machine.ask("/check --mark-failed", "0 newly failed")
    machine.drain()
    assert api.messages == [alert, reply]
    assert not alert.silent


def test_serve_names_what_it_lacks(machine, api):
    machine.configure(operators=[])
    nobody = machine.run("serve")
    machine.configure()
    (machine.home / ".env").unlink()
    tokenless = machine.run("serve")
    assert (nobody.returncode, tokenless.returncode, api.calls) == (2, 2, [])
    assert "operators" in nobody.stderr
    assert "RUNVIGIL_TELEGRAM__TOKEN" in tokenless.stderr


def test_a_phones_spelling_is_mended_after_run_too():
    assert parsing.respelt(["run", "Check", "—mark-failed"]) == ["run", "check", "--mark-failed"]
    assert parsing.respelt(["run", "My_job", "—x"]) == ["run", "My_job", "—x"]
