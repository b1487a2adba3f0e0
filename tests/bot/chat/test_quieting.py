"""Mutes, pauses and quiet hours, in chat and at the terminal."""

from datetime import UTC, datetime

import pytest

from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.health import mutes
from actions.jobs import control, scope
from bot.commands import dispatch
from bot.settings import loading
from tests.bot.chat.cast import COLLEAGUE, labels
from tests.rig.bot_api import GROUP, OPERATOR
from tests.rig.machine import wait_for

BOTH = (OPERATOR, COLLEAGUE)
RARELY = "schedule = '0 0 29 2 *'"


def around_now():
    hour = datetime.now(UTC).hour
    return f"timezone = 'UTC'\nquiet_hours = '{(hour - 1) % 24}:00-{(hour + 2) % 24}:00'"


def having(machine, field):
    return [job["name"] for job in machine.json("jobs")["jobs"] if job[field]]


async def test_what_the_words_of_a_mute_mean(machine, app):
    machine.action("report", "true", "choices = { on = ['us', 'us east'], of = ['7d', '1'] }")
    catalogue = loading.load(machine.file).catalogue

    async def meaning(text):
        meant, seconds = await scope.of_a_mute(app.store.read, catalogue, text.split())
        return meant.targets, seconds

    assert await meaning("") == (["*"], None)
    assert await meaning("All") == await meaning("everything") == (["*"], None)
    assert await meaning("all 2h") == (["*"], 2 * HOUR)
    assert await meaning("1h 30m") == (["*"], 1.5 * HOUR)
    assert await meaning("Report 2 hours") == (["report"], 2 * HOUR)
    assert await meaning("report us 2h") == (["report us 7d", "report us 1"], 2 * HOUR)
    assert await meaning("report us east 7d") == (["report us east 7d"], None)
    assert await meaning("report us 1 2h") == (["report us 1"], 2 * HOUR)
    for text in [
        "30",
        "-2h",
        "0m",
        "1:30",
        "2x",
        "report 30",
        "all 30",
        "report us 1 soon",
        "1e9h",
    ]:
        with pytest.raises(Refusal, match=r"Not a clear duration.*such as 30m"):
            await meaning(text)
    for text in ["nope", "nope 2h", "report eu", "inf"]:
        with pytest.raises(Refusal, match="Unknown"):
            await meaning(text)


def test_a_schedule_is_paused_by_its_actions_name_or_its_jobs(machine):
    machine.action("backup", "true", f"choices = {{ part = ['db', 'web'] }}\n{RARELY}")
    catalogue = loading.load(machine.file).catalogue
    for text in ["backup 2h", "Backup db 2 h"]:
        meant, seconds = scope.of_a_pause(catalogue, text.split())
        assert (meant.targets, seconds) == (["backup"], 2 * HOUR)


async def test_a_request_that_comes_again_changes_nothing(app):
    everything, _ = await scope.of_a_mute(app.store.read, app.settings.catalogue, [])
    first, second = (control.Asker("someone", key, [None]) for key in "ab")
    await control.mute(app.store, everything, None, first, 100)
    await control.mute(app.store, everything, None, first, 200)
    assert (await mutes.read(app.store.read)).ends(200) == {"*": 100 + HOUR}
    await control.unmute(app.store, everything, second, 300)
    await control.mute(app.store, everything, None, first, 400)
    assert (await mutes.read(app.store.read)).ends(400) == {}


def test_a_mute_holds_back_its_jobs_and_its_end_tells_what_is_wrong(machine, api, serve_here):
    machine.configure(operators=BOTH)
    machine.action("backup", "exit 3", "choices = { part = ['db', 'web'] }")
    serve_here()
    machine.ask("/mute backup db 2h", "backup db is muted for 2 h")
    assert api.wait_message("User 111 (111) muted backup db until", chat=COLLEAGUE).silent
    machine.run("run", "backup", "db", "--wait")
    machine.run("run", "backup", "web", "--wait")
    alert = api.wait_message("backup-2 failed")
    assert api.matching("backup-1") == []
    machine.tap(alert, "Mute", "backup web is muted for 1 h")
    machine.ask("/mute 3h", "Everything is muted for 3 h", user=COLLEAGUE)
    machine.ask("/unmute backup web", "backup web stays muted", "since everything is")
    machine.ask("/unmute all", "Nothing is muted")
    assert not api.wait_message("backup-1 failed", "its mute has ended").silent
    assert api.wait_message("unmuted everything", chat=COLLEAGUE).silent
    machine.drain()
    assert api.matching("(111)", chat=OPERATOR) == []


def test_a_tap_on_any_command_changes_no_job(machine, api, serve_here):
    for name in ("backup", "tidy", "sync"):
        machine.action(name, "true", RARELY)
    machine.action("long", "sleep 600")
    machine.run("mute", "backup", "7d")
    machine.run("pause", "tidy")
    machine.run("run", "long")
    serve_here()
    for command in sorted(each.name for each in dispatch.declared() if each.can_be_typed):
        machine.ask(f"/{command.replace('-', '_')}@{api.username}")
        machine.drain()
    assert (having(machine, "muted_until"), having(machine, "paused")) == (["backup"], ["tidy"])
    others = "SELECT run_id, state FROM runs WHERE action NOT IN ('self-test', 'failure-test')"
    assert machine.rows(others) == [("long-1", "started")]


def test_a_bare_mute_and_unmute_ask_what(machine, api, serve_here):
    machine.action("tidy", "true")
    machine.action("backup", "exit 3", "choices = { part = ['db', 'web'] }")
    machine.run("run", "backup", "web", "--wait")
    machine.run("exec", "--name", "dump.sh", "--", "true")
    serve_here()
    question = machine.ask("/mute", "What shall I mute?")
    assert labels(question) == ["everything", "backup web", "tidy", "backup", "dump.sh"]
    machine.tap(question, "backup web", "backup web is muted for 1 h")
    machine.tap(machine.ask("/mute", "What"), "dump.sh", "dump.sh is muted")
    question = machine.ask("/unmute", "What shall I unmute?")
    assert labels(question) == ["everything", "backup web", "dump.sh"]
    machine.tap(question, "dump.sh", "dump.sh is not muted")
    assert having(machine, "muted_until") == ["backup web"]
    muted = machine.tap(machine.ask("/mute", "What"), "everything", "Everything is muted for 1 h")
    machine.tap(muted, "Unmute", "Nothing is muted")
    assert labels(machine.ask("/unmute", "Nothing is muted")) == []


def test_all_is_a_word_in_the_chat_and_at_the_terminal(machine, api, serve_here):
    machine.action("install", "true", RARELY)
    machine.action("sync", "true", RARELY)
    for verb, field in [("mute", "muted_until"), ("pause", "paused")]:
        for words in ([], ["all"], ["ALL", "2h"]):
            machine.run(verb, *words)
            assert having(machine, field) == ["install", "sync"]
            machine.run(f"un{verb}", *words[:1])
            assert having(machine, field) == []
    serve_here()
    held = machine.ask("/pause all 2h", "No action will start")
    machine.tap(held, "Unpause", "Every action runs")
    machine.tap(machine.ask("/pause", "Which action"), "All", "No action will start")
    machine.ask("/unpause All", "Every action runs")


def test_an_action_that_is_named_all_keeps_its_name(machine, api, serve_here):
    machine.action("all", "true", RARELY)
    machine.action("sync", "true", RARELY)
    serve_here()
    machine.ask("/mute all", "The job all is muted")
    machine.ask("/pause all", "The action all will not start")
    assert having(machine, "muted_until") == having(machine, "paused") == ["all"]
    muted = machine.tap(machine.ask("/mute", "What"), "everything", "Everything is muted")
    machine.ask("/pause everything", "No action will start")
    assert having(machine, "muted_until") == having(machine, "paused") == ["all", "sync"]
    machine.tap(muted, "Unmute", "Nothing is muted")


def test_an_actions_operators_hold_for_its_mute_and_for_all(machine, api, serve_here):
    machine.configure(operators=BOTH, telegram=f"chat = {GROUP}")
    machine.action("deploy", "true", f"operators = [{OPERATOR}]\n{RARELY}")
    machine.action("sync", "true", RARELY)
    serve_here()
    for text in [
        "/mute deploy",
        "/mute all",
        "/unmute all",
        "/pause 2h",
        "/pause all",
        "/unpause deploy",
    ]:
        machine.ask(text, "not an operator of deploy", user=COLLEAGUE)
    machine.ask("/mute sync", "sync is muted", user=COLLEAGUE)
    api.wait_message("(112) muted sync", chat=GROUP)
    machine.ask("/pause deploy", "until you unpause it", chat=GROUP)
    held = machine.ask("/pause 2h", "No action will start", "sync until", chat=GROUP)
    assert "deploy until" not in held.text
    machine.tap(machine.ask("/unpause", "Which action", chat=GROUP), "All", "Every action runs")
    machine.drain()
    assert api.matching("(111)") == []
    assert (having(machine, "muted_until"), having(machine, "paused")) == (["sync"], [])


def test_the_verbs_work_with_the_service_down_and_are_shown_later(machine, api, serve_here):
    machine.action("backup", "true", RARELY)
    machine.run("exec", "--name", "dump", "--", "true")
    for refused in (["mute", "nope"], ["mute", "backup", "30"], ["pause", "back"]):
        assert machine.run(*refused).returncode == 2
    assert "dump is muted for 2 h" in machine.run("mute", "dump", "2h").stdout
    assert "paused: backup until" in machine.run("pause", "backup", "2h").stdout
    assert (having(machine, "muted_until"), having(machine, "paused")) == (["dump"], ["backup"])
    assert machine.run("unmute", "dump").returncode == machine.run("unpause").returncode == 0
    assert having(machine, "muted_until") == having(machine, "paused") == []
    assert "in terminal: mute dump 2h → muted" in machine.run("audit").stdout
    serve_here()
    assert api.wait_message("at the terminal muted dump", "unpaused every schedule").silent


def test_a_pause_ends_by_itself(machine, api, serve_here):
    machine.action("tick", "true", "schedule = '* * * * * *'")
    machine.run("pause", "tick", "3s")
    ends = "SELECT json_extract(value, '$[0][1]') FROM marks WHERE kind = 'paused'"
    [(end,)] = machine.rows(ends)
    serve_here()
    wait_for(machine.run_ids)
    assert machine.rows("SELECT 1 FROM runs WHERE triggered_at < ?", end) == []
    assert machine.rows("SELECT 1 FROM jobs WHERE due_at < ?", end) == []


def test_in_quiet_hours_only_the_urgent_and_drills_ring(machine, api, serve_here):
    machine.configure(top=around_now())
    machine.action("tidy", "exit 3")
    machine.action("pager", "exit 3", "urgent = true")
    serve_here()
    machine.run("run", "tidy", "--wait")
    assert api.wait_message("tidy-1 failed").silent
    machine.run("run", "pager", "--wait")
    assert not api.wait_message("pager-2 failed").silent
    assert machine.ask("/mute all", "Everything is muted").silent
    assert not machine.ask("/failure_test", "failure-test passed").silent
    machine.drain()
    assert [alert.silent for alert in api.matching("🧪 drill")] == [False, False]


@pytest.mark.parametrize("in_quiet_hours", [False, True])
def test_the_push_rings_exactly_for_what_is_not_muted(machine, api, serve_here, in_quiet_hours):
    machine.configure("[status_push]\nevery = 0.3", top=around_now() * in_quiet_hours)
    machine.action("tidy", "exit 3")
    machine.action("pager", "exit 3", "urgent = true")
    serve_here()

    def rings():
        for _ in range(2):  # The first may have been worded before the change.
            push = api.wait_message(" running", after=len(api.messages))
        return not push.silent

    assert not rings()
    machine.run("run", "tidy", "--wait")
    assert rings() != in_quiet_hours
    machine.ask("/mute tidy", "tidy is muted")
    assert not rings()
    machine.run("run", "pager", "--wait")
    assert rings()
    machine.ask("/mute all", "Everything is muted")
    assert not rings()


def test_a_muted_schedule_that_cannot_start_is_told_only_afterwards(machine, api, serve_here):
    machine.configure(top="max_running = 1")
    machine.action("tick", "true", "schedule = '* * * * * *'\ngrace = 1")
    machine.run("exec", "--detach", "--", "sleep", "600")
    machine.run("mute", "tick")
    serve_here()
    wait_for(lambda: machine.rows("SELECT 1 FROM problems WHERE kind = 'late' AND NOT is_quiet"))
    machine.ask("/jobs", "tick late", "🔕")
    machine.drain()
    assert api.matching("is late") == []
    machine.ask("/unmute tick", "tick is not muted")
    assert not api.wait_message("tick is late", "its mute has ended").silent


def test_a_line_may_be_named_like_a_built_in_action(machine):
    machine.run("exec", "--name", "self_test", "--", "true")
    machine.serve()
    machine.ask("/mute self_test", "self_test")
    assert having(machine, "muted_until") == ["self_test"]
    machine.ask("/history self_test", "passed")
    machine.ask("/self_test", "self-test passed")
    machine.ask("/status Self_Test", "self-test-2")
