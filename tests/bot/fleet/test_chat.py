"""A machine's actions, runs and alerts in the hub's chat."""

from tests.bot.fleet.rig import needs_the_server
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import until, wait_for

pytestmark = needs_the_server

REMOTE = "remote = true"
COLLEAGUE, VIEWER = 4242, 4343


def test_the_four_commands_work_for_a_machine_that_offers_nothing(fleet, web1):
    hub, api = fleet.hub, fleet.api
    fleet.start("web1", web1)
    api.wait_message("web1 joined the fleet")
    hub.ask("/self_test web1", "✅ web1: self-test passed", "web1:self-test-1")
    hub.ask("/failure_test Web1", "✅ web1: failure-test passed")
    assert len(wait_for(lambda: (m := api.matching("🧪 web1: drill"))[1:] and m)) == 2
    hub.ask("/status web1", "web1: Nothing is wrong")
    hub.ask("/check web1", "web1: 0 records checked")
    hub.ask("/machines", "1 of 1 machine online", "web1 online")
    hub.ask("/run web9:backup", "Unknown machine", "web1")
    hub.ask("/self_test web9", "Unknown machine", "web1")
    hub.tap(hub.ask("/run all:self_test", "On 1 machine"), "Yes", "completed: web1")
    assert hub.run_ids() == []
    assert (
        f"telegram {OPERATOR} in chat {OPERATOR}, through the hub: self-test"
        in web1.run("audit").stdout
    )


def test_a_remote_run_has_its_card_its_buttons_and_one_alert(fleet, web1):
    hub, api = fleet.hub, fleet.api
    keys = f"{REMOTE}\nchoices.what = ['db', 'files']\nshare_output = 'file'"
    web1.action("backup", f"echo see /run evil.com; {until('go')}; exit 3", keys)
    fleet.start("web1", web1)
    which = hub.tap(hub.ask("/run", "web1:backup"), "web1:backup", "web1", "what")
    card = hub.tap(which, "db", "▶️ web1:backup-1 started")
    wait_for(lambda: hub.json("status")["fleet"]["records"])
    hub.ask("/cancel", "1 running", "web1:backup-1 started · heartbeat")
    hub.tap(card, "Stop", "web1:backup-1 cancelled")
    wait_for(lambda: "web1:backup-1 cancelled" in card.text)

    web1.touch("go")
    web1.run("run", "backup", "files", "--wait")
    alert = api.wait_message("❌ web1:backup-2 failed: exit 3")
    assert any("/run evil.com" in text for text in alert.code())
    wait_for(lambda: any(job["health"] == "failing" for job in hub.json("jobs")["jobs"]))
    status = hub.ask("/status", "❌ 1 failing", "web1:backup files failing")
    hub.tap(status, "web1:backup files", "web1:backup-2 failed")
    log = hub.tap(alert, "Log", "web1:backup-2")
    api.press(log, "Whole transcript")
    assert wait_for(lambda: [m for m in api.messages if m.document])[0].document
    hub.tap(alert, "Retry", "web1:backup-3")
    hub.tap(alert, "Retry", "has been used")
    assert web1.run_ids() == ["backup-1", "backup-2", "backup-3"]


def test_rights_stay_on_the_machine(fleet):
    hub, api = fleet.hub, fleet.api
    fleet.configure(operators=[OPERATOR, COLLEAGUE], telegram=f"viewers = [{VIEWER}]")
    fleet.serve()
    web1 = fleet.join("web1")
    web1.configure(f"[defaults]\n{REMOTE}", operators=[OPERATOR])
    web1.action("local", until("go"), "remote = false\nschedule = '0 4 1 1 *'")
    web1.action("deploy", "true", "confirm = true")
    fleet.start("web1", web1)
    web1.run("run", "local")
    web1.run("exec", "--detach", "--", "sh", "-c", until("go"))
    for words in (
        "run web1:local",
        "cancel web1:local-1",
        "cancel web1:exec-2",
        "pause web1:local",
    ):
        hub.ask(f"/{words}", "is not open to the hub", "remote = true")
    record = hub.ask("/status web1:local-1", "web1:local-1 started")
    assert "Stop" not in [button["text"] for button in record.buttons]
    hub.ask("/run web1:deploy", "not an operator of this machine", user=COLLEAGUE)
    hub.ask("/run web1:deploy", "You may only look", user=VIEWER)
    hub.ask("/status web1", "web1", "2 running", user=VIEWER)
    question = hub.ask("/run web1:deploy", "web1", "deploy")
    assert web1.run_ids() == ["local-1", "exec-2"]
    hub.tap(question, question.buttons[0]["text"], "web1:deploy-3 completed")
    wait_for(lambda: not question.buttons)
    assert api.matching("cancelled") == []


def test_a_machines_list_turns_its_pages_in_place(fleet, web1):
    for number in range(15):
        web1.action(f"job{number:02}", "true")
    fleet.start("web1", web1)
    page = fleet.hub.ask("/jobs web1", "web1: 15 jobs", "job00")
    fleet.api.press(page, "More")
    wait_for(lambda: "job14" in page.text and "job00" not in page.text)


def test_all_is_the_hubs_word_and_a_machines_name_is_no_stray_tap(fleet, web1):
    hub = fleet.hub
    web1.action("backup", "exit 3", f"{REMOTE}\nschedule = '0 0 29 2 *'")
    web1.run("run", "backup", "--wait")
    fleet.start("web1", web1)
    wait_for(lambda: hub.json("jobs")["jobs"])
    hub.tap(hub.ask("/mute", "What shall I mute?"), "web1:backup", "web1:backup is muted")
    hub.ask("/mute all:backup", "That takes one machine")
    hub.ask("/mute web1", "web1: Everything is muted")
    assert "Nothing is muted" in hub.run("unmute", "web1").stdout
    held = hub.ask("/pause web1:all", "web1: No action will start")
    hub.tap(held, "Unpause", "web1: Every action runs")
    hub.ask("/mute all", "🔕 Everything is muted")


def test_a_machines_step_is_guarded_as_one_of_the_hubs_is(fleet, web1):
    hub = fleet.hub
    web1.configure(
        f"[defaults]\n{REMOTE}\n[actions.backup]\nsteps = ['stop-db']\nalways = ['wake']"
    )
    web1.action("stop-db", "true")
    web1.action("wake", "true", "step_only = true")
    fleet.start("web1", web1)
    assert [button["text"] for button in hub.ask("/run", "web1:backup").buttons] == ["web1:backup"]
    hub.ask("/run web1:wake", "wake runs only as a step")
    hub.ask("/run all:wake", "No machine offers that action")
    hub.ask("/run web1:stop-db", "Run stop-db?", "a step of backup")
    question = hub.ask("/run all:stop-db", "On 1 machine", "a step of backup")
    assert web1.run_ids() == []
    hub.tap(question, "Yes", "completed: web1")
    assert hub.run("run", "web1:stop-db", "--wait").returncode == 0
    assert hub.run("run", "web1:wake", "--yes").returncode == 2
    assert web1.run_ids() == ["stop-db-1", "stop-db-2"]
