"""What a hub sees of a machine's runs that wait, are paused, cleaned up, reloaded or pruned."""

from tests.bot.fleet.rig import needs_the_server
from tests.rig.machine import until, wait_for

pytestmark = needs_the_server

REMOTE = "[defaults]\nremote = true\n"


def test_a_run_that_waits_there_is_held_to_one_version(fleet, web1):
    hub = fleet.hub
    web1.configure(REMOTE)
    web1.action("hog", until("go"), "lock = 'repo'")
    web1.action("clean", "echo $DIR > ran", "lock = 'repo'\nenv.DIR = 'cache'")
    fleet.start("web1", web1)
    hub.run("run", "web1:hog")
    hub.ask("/run web1:clean", "web1:clean-2 triggered", "waiting for lock repo")
    web1.file.write_text(web1.file.read_text().replace("DIR", "CACHE"))
    web1.touch("go")
    hub.api.wait_message("web1:clean-2 failed", "its settings changed")
    assert not (web1.home / "ran").exists()


def test_the_hubs_pause_holds_a_round_there_through_a_renaming(fleet, web1):
    hub = fleet.hub
    web1.configure(REMOTE)
    keys = "schedule = '@reboot'\nschedule_choices = 'all'\nchoices.db = ['a', 'b']"
    web1.action("dump", until("go"), keys)
    fleet.start("web1", web1)
    wait_for(lambda: len(web1.run_ids()) == 2)
    hub.ask("/pause web1:dump", "will not start")
    web1.file.write_text(web1.file.read_text().replace("actions.dump", "actions.backup"))
    hub.api.wait_message("web1", "dump → backup")
    web1.touch("go")
    web1.ended("dump-1")
    paused = {"web1:backup a": True, "web1:backup b": True}
    wait_for(lambda: {job["name"]: job["paused"] for job in hub.json("jobs")["jobs"]} == paused)
    hub.ask("/status web1:dump-2", "waiting for the end of its pause")
    hub.ask("/unpause web1:backup", "runs on its schedule again")
    assert web1.ended("dump-2")["state"] == "completed"


def test_a_clean_up_that_never_ran_there_is_one_tap_at_the_hub(fleet, web1):
    hub = fleet.hub
    web1.configure(f"{REMOTE}[actions.backup]\nsteps = ['stop-db']\nalways = ['start-db']")
    web1.action("stop-db", f"touch stopped; {until('go')}", "step_only = true")
    web1.action("start-db", "echo $RUNVIGIL_OUTCOME > started", "step_only = true")
    web1.run("run", "backup")
    wait_for((web1.home / "stopped").exists)
    web1.pull_the_plug()
    fleet.start("web1", web1)
    alert = hub.api.wait_message("web1:backup-1 failed", "start-db")
    hub.tap(alert, "start-db", "web1:start-db-3")
    assert web1.ended("start-db-3")["state"] == "completed"
    assert (web1.home / "started").read_text() == "failed\n"


def test_the_hub_gets_the_result_of_a_run_that_is_soon_pruned(fleet, web1):
    hub = fleet.hub
    web1.configure(REMOTE, top="keep = '5s'")
    web1.action("job", "exit $((3 * {fails}))", "choices.fails = ['0', '1']")
    fleet.start("web1", web1)
    assert [hub.run("run", "web1:job", n, "--wait").returncode for n in "01"] == [0, 3]
    hub.api.wait_message("web1:job-2 failed: exit 3")
    wait_for(lambda: web1.run_ids() == [])
    hub.ask("/jobs web1", "job 1 failing")
