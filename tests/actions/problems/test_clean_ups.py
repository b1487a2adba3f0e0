"""A clean-up that has failed needs a person, so nothing keeps it from being told."""

import pytest

from tests.rig.machine import until, wait_for
from tests.rig.running import finish
from tests.rig.views import PUSH, labels, shown_everywhere, shown_nowhere

WHY = "start-db-3 failed: exit 4"
REMEDIES = pytest.mark.parametrize("remedy", ["a run of it", "Dismiss"])


def pipeline(machine, work, keys=""):
    machine.configure(f"{PUSH}\n[actions.backup]\nsteps = ['dump']\nalways = ['start-db']\n{keys}")
    machine.action("dump", work)
    machine.action("start-db", "test -e fixed || exit 4")


@REMEDIES
async def test_it_rings_at_once_under_alert_after(machine, api, app, remedy):
    pipeline(machine, "true", "alert_after = 3\nschedule = '0 0 29 2 *'")
    machine.serve()
    await finish(app, "backup", origin="schedule")
    alert = api.wait_message("backup-1 failed", "exit 4")
    assert (alert.silent, "start-db-3" in alert.text) == (False, True)
    assert machine.problems() == [("failing", "backup"), ("clean-up", "backup")]
    machine.ask("/status", "1 clean-up", f"backup clean-up: {WHY}")
    machine.ask("/jobs", "backup failing", "also clean-up")

    machine.touch("fixed")
    if remedy == "Dismiss":
        machine.tap(alert, "Dismiss", "Dismissed, but backup is still failing")
    else:
        machine.tap(machine.ask("/run start-db", "Run start-db?"), "Yes", "start-db-4 completed")
    assert machine.problems() == [("failing", "backup")]
    await finish(app, "backup", origin="schedule")
    api.wait_message("✅ backup-", "recovered after 1 failure")
    shown_nowhere(machine, "backup")


@REMEDIES
def test_after_a_cancel_under_a_mute_it_rings_when_the_mute_ends(machine, api, remedy):
    pipeline(machine, f"touch begun; {until('never')}")
    service = machine.serve()
    machine.run("mute", "backup")
    machine.run("run", "backup")
    wait_for((machine.home / "begun").exists)
    machine.run("cancel", "backup-1")
    assert machine.ended("backup-1")["state"] == "cancelled"
    push = shown_everywhere(machine, service, "clean-up", "backup", WHY, is_muted=True)
    assert (push.silent, api.matching("❌")) == (True, [])

    machine.run("unmute", "backup")
    alert = api.wait_message(f"❌ backup-1 cancelled, and is not cleaned up: {WHY}")
    assert not alert.silent
    machine.touch("fixed")
    if remedy == "Dismiss":
        machine.tap(alert, "Dismiss", "backup no longer counts")
        assert api.wait_message("It was dismissed.") is alert
        assert "Dismiss" not in labels(alert)
    else:
        machine.tap(machine.ask("/run start-db", "Run start-db?"), "Yes", "start-db-4")
        api.wait_message("✅ start-db-4 passed, so the clean-up is done")
    shown_nowhere(machine, "backup")


def test_a_pass_with_the_same_values_in_other_places_cleans_up_nothing(machine):
    choices = "choices.source = ['a', 'b']\nchoices.target = ['a', 'b']"
    machine.configure(f"[actions.copy]\nsteps = ['work']\nalways = ['tidy']\n{choices}")
    machine.action("work", "true")
    machine.action("tidy", "test -e fixed", choices)
    machine.run("run", "copy", "a", "b", "--wait")
    machine.touch("fixed")
    for others in ("b", "a"), ("a", "a"):
        assert machine.run("run", "copy", *others, "--wait").returncode == 0
        assert ("clean-up", "copy a b") in machine.problems()
    machine.run("run", "copy", "a", "b", "--wait")
    assert machine.problems() == []
