"""A machine's problems go through the hub's mutes and channels: each rings once, and ends."""

import signal
from datetime import UTC, datetime

import pytest

from tests.bot.fleet.rig import needs_the_server
from tests.rig.backups import SAVED, forget
from tests.rig.bot_api import ErrorPage
from tests.rig.machine import until, wait_for
from tests.rig.receivers import Webhook

pytestmark = needs_the_server

REMINDER = "It is still failing, and its mute has ended."


@pytest.fixture
def web1(fleet, web1):
    """It is up, and has the cron line `backup`."""
    fleet.start("web1", web1)
    return web1


@pytest.fixture
def hook(fleet):
    with Webhook() as hook:
        fallback = f"[notify.hook]\nurl = '{hook.url}'\nafter = 1"
        fleet.configure("silent_after = '6s'", fallback)
        yield hook


def cron(member, command, name="backup"):
    """A failure by hand would be a new alert each time."""
    member.run("exec", "--name", name, "--expect", "0 0 29 2 *", "--", command)


def news(fleet):
    """Each alert and all-clear in the chat, by its icon."""
    return [sent.text[0] for sent in fleet.api.messages if sent.text[0] in "❌✅"]


def telegram_goes_down(fleet):
    fleet.hub.drain()
    fleet.api.fail("sendMessage", ErrorPage(502), times=None)


def test_a_machines_alert_is_edited_with_its_count_and_then_cleared(fleet, web1):
    cron(web1, "false")
    alert = fleet.api.wait_message("❌ web1:backup", "exit 1")
    for _ in range(2):
        cron(web1, "false")
    wait_for(lambda: "3 failures in a row" in alert.text)
    cron(web1, "true")
    all_clear = fleet.api.wait_message("✅ web1:backup", "recovered after 3 failures")
    fleet.drain(web1)
    assert (news(fleet), alert.silent, all_clear.silent) == (["❌", "✅"], False, False)


def test_a_machines_quiet_hours_hush_its_alert_at_the_hub(fleet, web1):
    hour = datetime.now(UTC).hour
    hours = f"{(hour - 1) % 24:02}:00-{(hour + 2) % 24:02}:00"
    web1.configure(top=f"timezone = 'UTC'\nquiet_hours = '{hours}'")
    fleet.kill("web1")
    fleet.start("web1", web1)
    cron(web1, "false")
    assert fleet.api.wait_message("❌ web1:backup").silent


def test_a_failure_and_its_recovery_under_the_hubs_mute_are_never_told(fleet, web1):
    fleet.hub.ask("/mute all", "Everything is muted")
    for command in ("false", "true", "false", "true"):
        cron(web1, command)
        web1.drain()
    fleet.hub.ask("/unmute all", "Nothing is muted")
    fleet.drain(web1)
    assert news(fleet) == []


def test_each_mute_ends_in_one_reminder_and_the_hubs_does_not_undo_the_machines(fleet, web1):
    def reminders():
        fleet.drain(web1)
        return [sent.text.count(REMINDER) for sent in fleet.api.matching(REMINDER)]

    def mute_the_hub_briefly():
        for verb in ("mute", "unmute"):
            assert hub.run(verb).returncode == 0

    hub = fleet.hub
    cron(web1, "false")
    hub.tap(fleet.api.wait_message("❌ web1:backup"), "Mute 1 h", "web1:backup is muted")
    wait_for(lambda: [each["muted"] for each in hub.json("status")["problems"]] == [True])
    mute_the_hub_briefly()
    hub.ask("/machines", "1 muted")
    assert reminders() == []
    hub.run("unmute", "web1:backup")
    reminder = fleet.api.wait_message(REMINDER)
    mute_the_hub_briefly()
    wait_for(lambda: len(reminders()) > 1)
    assert reminders() == [1, 1]
    assert not any(sent.silent for sent in fleet.api.matching(REMINDER))
    hub.tap(reminder, "Mute 1 h", "web1:backup is muted")


@pytest.mark.parametrize("unreachable", ["the hub", "Telegram"])
def test_a_failure_that_came_and_went_in_an_outage_is_told_once_as_past(fleet, web1, unreachable):
    if unreachable == "the hub":
        fleet.kill("hub")
    else:
        telegram_goes_down(fleet)
    for command in ("false", "false", "true"):
        cron(web1, command)
        if unreachable == "Telegram":
            web1.drain()
    if unreachable == "the hub":
        fleet.serve()
    if unreachable == "Telegram":
        wait_for(lambda: any("recovered" in str(call.params) for call in fleet.api.calls))
        fleet.api.fix()
    fleet.api.wait_message("✅ web1:backup", "after 2 failures", "The last failure: exit 1")
    fleet.drain(web1)
    assert not fleet.api.matching("❌")
    assert len(fleet.api.matching("web1:backup")) == 1


def test_every_alert_of_a_machine_reaches_the_hubs_fallback(hook, fleet, web1):
    telegram_goes_down(fleet)
    names = [f"line-{letter}" for letter in "abcdefghijk"]
    for name in names:
        cron(web1, "false", name)
    wait_for(lambda: all(hook.matching(f"web1:{name}") for name in names))
    assert [len(hook.matching(f"web1:{name}")) for name in names] == [1] * 11


def test_machines_that_return_apart_are_each_cleared_on_every_channel(hook, fleet, web1):
    fleet.start("web2", fleet.join("web2"))
    telegram_goes_down(fleet)
    for name in ("web1", "web2"):
        fleet.services[name].send_signal(signal.SIGSTOP)
    wait_for(lambda: hook.matching("📡", "web1") and hook.matching("📡", "web2"))
    for name in ("web1", "web2"):
        fleet.services[name].send_signal(signal.SIGCONT)
        hook.wait(f"✅ {name} is back")
    fleet.api.fix()
    fleet.api.wait_message("2 machines are back", "web1", "web2", timeout=60)


def test_the_failures_of_several_machines_share_a_digest(fleet, web1):
    members = {"web1": web1, "web2": fleet.join("web2")}
    fleet.start("web2", members["web2"])
    fleet.hub.run("mute")
    for member in members.values():
        for name in ("backup", "backup", "sync", "dump"):
            cron(member, "false", name)
        member.drain()
    fleet.hub.run("unmute")
    digest = fleet.api.wait_message("❌ 8 runs failed", "exit 1", "(web1:backup) ×2", "(web2:sync)")
    fleet.drain(*members.values())
    assert fleet.api.matching("❌") == [digest]


def test_a_late_alerts_buttons_work_from_the_hub(fleet, web1):
    def miss_a_time():
        fleet.drain(web1)
        fleet.kill("web1")
        web1.rows("UPDATE jobs SET covered_at = 1, due_at = 2, last_due_at = 2")
        fleet.start("web1", web1)

    web1.action("backup", until("go"), "remote = true\nschedule = '0 0 29 2 *'\ngrace = 1")
    fleet.hub.run("run", "web1:backup")
    miss_a_time()
    alert = fleet.api.wait_message("⏰ web1:backup is late", "backup-1 is still running")
    fleet.hub.tap(alert, "Stop backup-1", "web1:backup-1 cancelled")
    wait_for(lambda: "Run now" in [button["text"] for button in alert.buttons])
    web1.touch("go")
    fleet.api.press(alert, "Run now")
    fleet.api.wait_message("✅ web1:backup-2 has come again, and passed")
    assert len(fleet.api.matching("⏰")) == 1


def test_a_shrunk_alert_is_dismissed_from_the_hub(fleet, web1):
    web1.action("dump", "head -c $(cat size) /dev/zero > out", "proof.files = ['out']")
    for size in [900_000] * 5 + [20]:
        (web1.home / "size").write_text(str(size))
        web1.run("run", "dump", "--wait")
    alert = fleet.api.wait_message("⚠️ web1:dump-6 passed, but its proof files are small")
    wait_for(lambda: fleet.hub.problems() == [("shrunk", "web1:dump")])
    fleet.hub.tap(alert, "Dismiss", "web1:dump no longer counts")
    wait_for(lambda: "It was dismissed." in alert.text and not fleet.hub.problems())
    fleet.drain(web1)
    assert news(fleet) == []


def test_a_clean_up_rings_despite_alert_after_and_is_done_from_the_hub(fleet, web1):
    pipeline = "[actions.backup]\nsteps = ['dump']\nalways = ['start-db']\nalert_after = 3"
    web1.configure(f"[defaults]\nremote = true\n{pipeline}")
    web1.action("dump", "true")
    web1.action("start-db", "test -e fixed")
    fleet.hub.run("run", "web1:backup", "--wait")
    alert = fleet.api.wait_message("❌ web1:backup-1", "start-db")
    wait_for(lambda: ("clean-up", "web1:backup") in fleet.hub.problems())
    web1.touch("fixed")
    fleet.api.press(alert, "Retry")
    fleet.api.wait_message("✅ web1:backup-4", "after 1 failure")
    wait_for(lambda: not fleet.hub.problems())


def test_news_that_is_sent_again_after_a_lost_answer_rings_no_more(fleet, web1):
    def as_if_it_had_not_heard():
        fleet.drain(web1)
        fleet.kill("web1")
        web1.rows("UPDATE told SET revision = 0, insists = 0, said = NULL, message_id = NULL")
        web1.rows("UPDATE told SET in_doubt = 1")

    cron(web1, "false")
    alert = fleet.api.wait_message("❌ web1:backup")
    as_if_it_had_not_heard()
    cron(web1, "false")
    fleet.start("web1", web1)
    wait_for(lambda: "2 failures" in alert.text)
    as_if_it_had_not_heard()
    cron(web1, "true")
    web1.rows("CREATE TRIGGER deaf BEFORE DELETE ON problems BEGIN SELECT raise(IGNORE); END")
    fleet.start("web1", web1)
    fleet.api.wait_message("✅ web1:backup")
    for command, expected in (("true", "❌✅"), ("false", "❌✅❌")):
        fleet.drain(web1)
        fleet.kill("web1")
        web1.rows("UPDATE told SET revision = 0, said = 'failing', in_doubt = 1, is_done = 0")
        cron(web1, command)
        fleet.start("web1", web1)
        fleet.drain(web1)
        assert "".join(news(fleet)) == expected


def test_a_hub_that_is_restored_from_before_an_alert_does_not_repeat_it_and_clears_it(fleet, web1):
    fleet.hub.drain()
    SAVED.take(fleet.hub)
    cron(web1, "false")
    fleet.api.wait_message("❌ web1:backup")
    fleet.drain(web1)
    fleet.kill("hub")
    SAVED.put_back(fleet.hub)
    fleet.serve()
    cron(web1, "false")
    fleet.drain(web1)
    wait_for(lambda: ("failing", "web1:backup") in fleet.hub.problems())
    cron(web1, "true")
    fleet.api.wait_message("✅ web1:backup", "after 2 failures")
    assert news(fleet) == ["❌", "✅"]


def replace_with_its_copy(fleet, web1):
    fleet.drain(web1)
    fleet.kill("web1")
    forget(web1)
    SAVED.put_back(web1)
    fleet.start("web1", web1)


def test_an_alert_that_a_restored_machine_has_forgotten_is_set_aside(fleet, web1):
    SAVED.take(web1)
    cron(web1, "false")
    alert = fleet.api.wait_message("❌ web1:backup")
    replace_with_its_copy(fleet, web1)
    wait_for(lambda: "Its machine no longer reports it." in alert.text)
    fleet.drain(web1)
    assert news(fleet) == ["❌"]


def test_a_failure_rings_though_a_restored_machine_has_forgotten_the_all_clear(fleet, web1):
    cron(web1, "false")
    fleet.drain(web1)
    SAVED.take(web1)
    cron(web1, "true")
    replace_with_its_copy(fleet, web1)
    cron(web1, "false")
    wait_for(lambda: news(fleet) == ["❌", "✅", "❌"])
    assert not fleet.api.matching("❌")[-1].silent


def test_a_removed_machines_alerts_are_set_aside_and_none_is_lost(fleet, web1):
    cron(web1, "false")
    alert = fleet.api.wait_message("❌ web1:backup")
    telegram_goes_down(fleet)
    cron(web1, "false", "sync")
    web1.drain()
    fleet.hub.run("fleet", "remove", "web1")
    fleet.api.fix()
    wait_for(lambda: fleet.api.matching("❌ web1:sync", "web1 has left the fleet."))
    wait_for(lambda: "web1 has left the fleet." in alert.text)
    fleet.hub.drain()
    assert fleet.hub.rows("SELECT 1 FROM problems WHERE machine NOT NULL") == []
    assert not fleet.api.matching("✅", "web1")


def test_a_restored_hub_sets_aside_the_alerts_of_a_machine_that_it_keeps_out(fleet, web1):
    cron(web1, "false")
    fleet.api.wait_message("❌ web1:backup")
    fleet.drain(web1)
    SAVED.take(fleet.hub)
    fleet.hub.run("fleet", "remove", "web1")
    fleet.hub.drain()
    fleet.kill("hub")
    SAVED.put_back(fleet.hub)
    fleet.serve()
    fleet.api.wait_message("kept out: web1")
    for verb in ("mute", "unmute"):
        fleet.hub.run(verb)
    fleet.api.wait_message("unmuted everything")
    fleet.hub.drain()
    assert news(fleet) == ["❌"]
