"""What 0.2.0 knew to be wrong, or had yet to tell, is neither lost nor told again."""

import json
import time

import pytest

from tests.actions.ledger.rig import START
from tests.bot.fleet.rig import Fleet, needs_the_server
from tests.released.answers import take_in
from tests.rig.installation import CHECKOUT, Installation, from_history
from tests.rig.machine import until, wait_for
from tests.rig.receivers import Webhook

YEARLY = "schedule = '0 2 29 2 *'"
RELEASED = CHECKOUT / "tests/released/0.2.0"


class Old:
    """A machine on the real 0.2.0."""

    def __init__(self, machine, source):
        self._machine, self._service, self.source = machine, None, source
        self._installation = Installation(machine, source)

    def serve(self):
        self._service = self._machine.serve()

    def stop(self):
        """Once it has said all that it has to say."""
        unsent = "SELECT 1 FROM outbox WHERE sent_revision < revision"
        wait_for(lambda: not self._machine.rows(unsent))
        self.kill()

    def kill(self):
        self._service.terminate()
        self._service.wait()

    def install_the_next(self):
        self._installation.install(CHECKOUT)

    def upgrade(self):
        """Return a function that gives the messages sent since, once there are no more to come."""
        machine, seen = self._machine, len(self._machine.api.messages)
        self.install_the_next()
        machine.serve()
        return lambda: said(machine, seen)


@pytest.fixture
def old(machine):
    if (source := from_history("9a2359e", machine.home / "0.2.0")) is None:
        pytest.skip("this clone lacks 0.2.0 (9a2359e): run git fetch --unshallow")
    machine.api.flood_control = False
    return Old(machine, source)


def said(machine, after=0):
    machine.drain()
    assert not machine.api.matching("could not be sent")
    return [message.text for message in machine.api.messages[after:]]


def each_once(texts, *expected):
    """There is one message for each fragment, and no other."""
    for fragment in expected:
        assert sum(fragment in text for text in texts) == 1, (fragment, texts)
    assert len(texts) == len(expected), texts


def job(machine, name, keys=""):
    machine.action(name, f"test -e {name}.ok", f"{YEARLY}\n{keys}")


def results(machine, name, outcomes):
    """Of runs that nobody asked for by hand."""
    for outcome in outcomes:
        script = "true" if outcome == "P" else "false"
        machine.run("exec", "--name", name, "--expect", "0 2 29 2 *", script)


def stall(machine, entry):
    start = (*START, "--id", entry, "--checkpoint", "2099-01-01T09:00Z")
    for verb in (start, ("work", "update", entry, "--state", "stalled", "--note", "no key")):
        done = machine.run(*verb)
        assert done.returncode == 0, done.stderr


def test_incidents_that_were_told_go_on_in_their_messages_and_get_their_all_clears(machine, old):
    with Webhook() as hook:
        machine.configure(f"[notify.hook]\nurl = '{hook.url}'\nwhen = 'always'")
        old.serve()
        results(machine, "backup", "FF")
        alert = machine.api.wait_message("backup", "2 failures in a row")
        results(machine, "probe", "PFPFP")
        machine.api.wait_message("probe is flapping")
        machine.run("exec", "--name", "sync", "--expect", "* * * * * *", "--grace", "0.5", "true")
        hook.wait("sync is late")
        stall(machine, "docs")
        hook.wait("docs")
        wait_for(lambda: not machine.rows("SELECT 1 FROM deliveries WHERE state = 'waiting'"))
        old.stop()
        heard = len(hook.texts)

        since = old.upgrade()
        expected = [("failing", "backup"), ("flapping", "probe"), ("late", "sync")]
        assert machine.problems() == [*expected, ("stalled", "docs")]
        results(machine, "backup", "F")
        wait_for(lambda: "3 failures in a row" in alert.text)
        assert since() == []
        results(machine, "backup", "P")
        results(machine, "sync", "P")
        machine.run("work", "update", "docs", "--state", "cancelled", "--note", "dropped")
        all_clears = "recovered after 3 failures", "has come again", "docs is now cancelled"
        each_once(since(), *all_clears)
        wait_for(lambda: all(map(hook.matching, all_clears)))
        each_once(hook.texts[heard:], *all_clears)


def test_a_fallback_that_carried_an_alert_gets_its_all_clear_and_telegram_gets_both(machine, old):
    with Webhook() as hook:
        machine.configure(f"[notify.hook]\nurl = '{hook.url}'\nafter = '1s'")
        old.serve()
        machine.api.go_down()
        results(machine, "backup", "F")
        wait_for(lambda: machine.rows("SELECT 1 FROM open_alerts"))
        old.kill()
        machine.api.come_up()
        old.upgrade()
        machine.api.wait_message("backup", "failed")
        results(machine, "backup", "P")
        machine.api.wait_message("recovered")
        hook.wait("recovered")
        each_once(hook.texts, "failed: exit 1", "recovered")
        assert len(machine.api.matching("❌")) == 1


def test_what_had_yet_to_be_sent_is_sent_once(machine, old):
    job(machine, "deploy")
    old.serve()
    results(machine, "mended", "F")
    old.stop()
    results(machine, "mended", "P")
    results(machine, "backup", "FF")
    machine.rows("UPDATE outbox SET in_doubt = 1 WHERE incident = 'line:backup'")
    results(machine, "probe", "PFPFP")
    stall(machine, "docs")
    stall(machine, "site")
    assert (
        machine.run(
            "work", "update", "site", "--state", "cancelled", "--note", "dropped"
        ).returncode
        == 0
    )
    since = old.upgrade()
    entries = "docs", "site is now cancelled"
    each_once(since(), "recovered after 1 failure", "2 failures in a row", "is flapping", *entries)
    assert machine.api.matching("recovered", "The last failure: exit 1")
    [repeat] = machine.api.matching("possible repeat")
    assert "backup" in repeat.text


def test_what_came_and_went_unsent_is_told_as_past(machine, old):
    job(machine, "deploy")
    machine.run("run", "deploy", "--wait")
    machine.run("run", "deploy", "--wait")
    machine.touch("deploy.ok")
    machine.run("run", "deploy", "--wait")
    each_once(old.upgrade()(), "deploy-3 recovered after 2 failures")


def test_what_a_mute_or_alert_after_held_back_waits_on(machine, old):
    machine.configure("[defaults]\nalert_after = 2")
    old.serve()
    results(machine, "mended", "FF")
    results(machine, "broken", "P")
    machine.api.wait_message("mended")
    old.stop()
    for name in ("mended", "broken"):
        machine.run("mute", name)
    results(machine, "mended", "P")
    results(machine, "broken", "FF")
    results(machine, "patient", "F")
    since = old.upgrade()
    assert sorted(machine.problems()) == [("failing", "broken"), ("failing", "patient")]
    assert not [text for text in since() if "🔕" not in text]
    machine.run("unmute", "mended")
    machine.run("unmute", "broken")
    results(machine, "patient", "F")
    news = [text for text in since() if "🔕" not in text and "🔔" not in text]
    assert [sum(name in text for text in news) for name in ("mended", "broken", "patient")] == [
        1
    ] * 3
    machine.api.wait_message("mended", "recovered after 2 failures")


@pytest.mark.parametrize("was_told", [True, False])
def test_a_small_proof_a_clean_up_and_a_quiet_run_are_problems(machine, old, was_told):
    machine.configure(f"[actions.night]\nsteps = ['work']\nalways = ['start']\n{YEARLY}")
    machine.action("work", "true")
    machine.action("start", "test -e start.ok")
    machine.action("dump", "head -c $(cat size) /dev/zero > dump", "proof.files = ['dump']")
    talks = "while sleep 0.1; do echo on; done"  # Or it may be quiet again before that is seen.
    machine.action("hang", f"{until('go')}; {talks}", "quiet_after = '1s'")
    old.serve()
    if not was_told:
        machine.api.go_down()
    for size in (9000, 9000, 9000, 9000, 9000, 20):
        (machine.home / "size").write_text(str(size))
        machine.run("run", "dump", "--wait")
    machine.run("run", "night", "--wait")
    machine.run("run", "hang")
    wait_for(lambda: machine.rows("SELECT 1 FROM outbox WHERE kind = 'quiet'"))
    if was_told:
        old.stop()
    else:
        old.kill()
        machine.api.come_up()

    since = old.upgrade()
    expected = {("failing", "night"), ("clean-up", "night"), ("stuck", "hang"), ("shrunk", "dump")}
    assert {*machine.problems()} - {("fault", "delivery")} == expected
    alerts = () if was_told else ("night-7 failed", "is quiet", "proof files are small")
    each_once([text for text in since() if "Delivery is back" not in text], *alerts)
    machine.touch("go")
    machine.api.wait_message("has output again")
    machine.touch("start.ok")
    machine.run("run", "start", "--wait")
    assert {*machine.problems()} - {("stuck", "hang")} == {("failing", "night"), ("shrunk", "dump")}


def test_an_exec_and_a_wait_that_outlive_the_upgrade_end_well_and_are_told_once(machine, old):
    machine.configure(f"[actions.night]\nsteps = ['work']\nalways = ['start']\n{YEARLY}")
    machine.action("work", f"touch work.begun; {until('go')}")
    machine.action("start", "exit 5")
    blip = f"test -e blip.begun || {{ touch blip.begun; {until('go')}; exit 1; }}"
    machine.action("blip", blip, "retries = 1\nretry_delay = '0.1s'")
    old.serve()
    results(machine, "mended", "F")
    results(machine, "muted", "P")
    machine.run("mute", "muted")
    statuses = {"backup": 3, "mended": 0, "muted": 4}
    going = [
        machine.spawn(
            "exec", "--name", name, "sh", "-c", f"touch {name}.begun; {until('go')}; exit {status}"
        )
        for name, status in statuses.items()
    ]
    going += [machine.spawn("run", action, "--wait") for action in ("night", "blip")]
    wait_for(lambda: len([*machine.home.glob("*.begun")]) == 5)
    old.stop()
    seen = len(machine.api.messages)
    old.install_the_next()
    assert machine.problems() == [("failing", "mended")]
    machine.touch("go")  # With no service, so that they are the first to try to end their runs.
    wait_for(lambda: len([*machine.state.glob("runs/*/result.json")]) >= 2 + len(going))
    machine.serve()
    assert [process.wait(30) for process in going] == [*statuses.values(), 5, 0]
    each_once(said(machine, seen), "failed: exit 3", "recovered after 1 failure", "night-")
    failed = dict(machine.rows("SELECT name, failed FROM jobs"))
    assert failed == {"backup": 1, "mended": 1, "muted": 1, "night": 1, "blip": 0}
    assert ("clean-up", "night") in machine.problems()


@needs_the_server
def test_a_silent_machine_is_not_told_again_and_gets_its_all_clear(machine, old):
    with Fleet(machine) as fleet:
        fleet.configure("silent_after = '2s'")
        old.serve()
        web1 = fleet.join("web1")
        fleet.start("web1", web1)
        fleet.kill("web1")
        machine.api.wait_message("web1", "silent")
        old.stop()
        assert old.upgrade()() == []
        fleet.start("web1", web1)
        machine.api.wait_message("web1", "is back")
        assert len(machine.api.matching("web1 is silent")) == 1


@needs_the_server
def test_a_machines_failing_job_is_not_told_again_and_gets_its_all_clear(machine, old):
    with Fleet(machine) as fleet:
        old.serve()
        web1 = fleet.member("web1")
        theirs = Installation(web1, old.source)
        assert web1.run("fleet", "join", fleet.invite("web1")).returncode == 0
        fleet.start("web1", web1)
        results(web1, "backup", "F")
        machine.api.wait_message("backup", "failed")
        wait_for(lambda: not web1.rows("SELECT 1 FROM outbox WHERE sent_revision < revision"))
        fleet.kill("web1")
        old.stop()
        since = old.upgrade()
        theirs.install(CHECKOUT)
        fleet.start("web1", web1)
        wait_for(lambda: machine.problems() == [("failing", "web1:backup")])
        results(web1, "backup", "F")
        wait_for(lambda: not web1.untold())
        results(web1, "backup", "P")
        machine.api.wait_message("recovered")
        each_once(since(), "recovered after 2 failures")


@pytest.fixture
def released(machine):
    """The released database, with nothing unsent. Tests add what takes long to bring about."""
    take_in(machine, RELEASED)
    machine.api.flood_control = False
    machine.api.next_update_id += 100
    machine.rows("UPDATE outbox SET sent_revision = revision, sent_chat = 111")


def post(machine, subject, kind, facts, run=None, alert=False):
    """An unsent notice, as 0.2.0 stored it."""
    machine.rows(
        "INSERT INTO outbox VALUES (NULL, ?, ?, '', ?, ?, NULL, NULL, NULL, ?, ?, 1, 0, 0,"
        " NULL, NULL, NULL)",
        *(subject, kind, json.dumps(facts), run, alert, time.time()),
    )


LONG_AGO = {"since": 1.7e9, "until": 1.7e9 + 60, "why": "no room"}
DUE = {"times": 2, "first": 1.7e9, "why": None}


@pytest.mark.parametrize(
    ("subject", "kind", "facts", "expected"),
    [
        ("delivery", "outage", LONG_AGO, ["Delivery is back"]),
        ("alarm", "all_clear", LONG_AGO | {"unrecorded": {}}, ["runvigil works again"]),
        (
            "alarm",
            "all_clear",
            LONG_AGO | {"unrecorded": {"backup": DUE}},
            ["works again", "backup"],
        ),
        ("metrics", "metrics_served", {"address": "127.0.0.1:1"}, ["metrics are served"]),
        ("settings", "settings_broken", {"problem": "line 3"}, ["the file is good again"]),
        ("schedules", "missed", {"report": DUE}, ["report is late"]),
        ("schedules", "missed", {"gone": DUE}, ["gone is late"]),
        ("schedule:report", "not_started", {"action": "report", "cause": "No place"}, ["No place"]),
        ("job", "job_trouble", {"name": "sync", "health": "ok"}, ["gave no result"]),
        ("polling", "deaf", {"why": "another bot, long gone"}, []),
    ],
)
def test_each_unsent_notice_of_a_retired_kind_is_still_told(
    machine, released, subject, kind, facts, expected
):
    post(machine, subject, kind, facts)
    machine.serve()
    reply = machine.ask("/help", "/self_test")
    each_once([text for text in said(machine) if text != reply.text], *expected)


def test_an_agents_limit_is_a_problem(machine, released):
    [[run]] = machine.rows("SELECT number FROM runs WHERE action = 'sync' AND attempt = 2")
    limit = {"agent": "codex", "cause": "usage limit", "since": 1.7e9, "retry_at": 4e9}
    machine.rows("UPDATE runs SET details = ? WHERE number = ?", json.dumps({"limit": limit}), run)
    post(machine, f"run:{run}", "limit", {}, run)
    machine.serve()
    each_once(said(machine), "usage limit")
    assert ("stuck", "sync") in machine.problems()


def test_a_time_that_was_skipped_for_a_run_that_is_still_open_makes_its_job_late(machine, released):
    scheduled = f"[actions.sync]\n{YEARLY}"
    machine.file.write_text(machine.file.read_text().replace("[actions.sync]", scheduled))
    [[run]] = machine.rows("SELECT number FROM runs WHERE action = 'sync' AND attempt = 2")
    post(machine, f"run:{run}", "overlapped", {"at": 1.7e9}, run)
    machine.rows("UPDATE outbox SET created_at = 1.7e9 WHERE kind = 'overlapped'")
    assert ("late", "sync") in machine.problems()


def test_faults_stay_open_until_their_parts_work(machine, released):
    faults = {
        ("fault", "polling"): {"why": "another bot", "since": 1.7e9, "failures": 40},
        ("fault", "delivery"): {"why": "no route", "since": 1.7e9, "failures": 1},
        ("service", "metrics trouble"): {"cause": "The port is taken", "remedy": "Free it."},
    }
    for mark, value in faults.items():
        machine.rows("INSERT INTO marks VALUES (?, ?, ?)", *mark, json.dumps(value))
    post(machine, "polling", "deaf", {"why": "another bot"})
    post(machine, "metrics", "metrics_unserved", faults["service", "metrics trouble"])
    parts = [name for kind, name in machine.problems() if kind == "fault"]
    assert sorted(parts) == ["polling", "the port for metrics"]
    machine.serve()
    machine.api.wait_message("polling works again", "another bot")
    machine.api.wait_message("metrics are no longer asked for", "The port is taken")
    said(machine)
    assert "fault" not in dict(machine.problems())


def test_a_hub_shows_its_machines_faults_and_sends_the_all_clear_that_waited(machine):
    take_in(machine, RELEASED / "hub")
    fault = json.dumps({"text": "its disk is full"})
    machine.rows("INSERT INTO machine_reports VALUES ('web1', 'fault', 0, NULL, ?)", fault)
    machine.rows(
        "UPDATE outbox SET kind = 'relayed_all_clear', sent_revision = 0, message_id = NULL"
        " WHERE id = (SELECT max(id) FROM outbox WHERE kind LIKE 'relayed%' AND alert)"
    )
    assert "its disk is full" in machine.run("status").stdout
    machine.configure(top="keep = '36000d'")
    machine.api.next_update_id += 100
    machine.serve()
    machine.api.wait_message("web1:deploy-1")
    said(machine)


@pytest.mark.parametrize(
    ("kinds", "expected"), [(["silent"], "web1 is silent"), (["silent", "back"], "web1 is back")]
)
def test_a_hub_sends_its_unsent_news_of_a_silent_machine(machine, kinds, expected):
    take_in(machine, RELEASED / "hub")
    machine.configure(top="keep = '36000d'")
    machine.api.next_update_id += 100
    machine.rows("UPDATE machines SET is_silent = ?1, is_missed = ?1", "back" not in kinds)
    facts = {"silent": {"last_seen": {"web1": 1.7e9}}, "back": {"names": ["web1"]}}
    for kind in kinds:
        post(machine, "machines", f"machines_{kind}", facts[kind], alert=kind == "silent")
    machine.serve()
    each_once(said(machine), expected)
