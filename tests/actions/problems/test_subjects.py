"""A problem follows its subject: one that is removed, renamed or revived."""

from dataclasses import replace

from actions.base import clock
from actions.base.durations import DAY
from actions.jobs.survey import Surveyor
from tests.actions.jobs.test_renames import rename
from tests.rig.running import deliver, finish
from tests.rig.views import ALL_IS_WELL, PUSH, labels, shown_everywhere

RARELY = "schedule = '0 0 29 2 *'"


async def test_a_removed_action_has_no_problem_left_to_ring_when_a_mute_ends(machine, api, app):
    machine.action("job", "exit 3", RARELY)
    machine.serve()
    await finish(app, "job", origin="schedule")
    alert = api.wait_message("job-1 failed")
    machine.run("mute")
    machine.configure()
    assert machine.problems() == []
    assert api.wait_message("It is no longer in the settings.") is alert
    assert "Mute 1 h" not in labels(alert)
    machine.run("unmute")
    machine.drain()
    assert (api.matching("❌"), api.matching("✅")) == ([alert], [])
    machine.ask("/status", ALL_IS_WELL)


async def test_a_renamed_action_keeps_its_problem_and_its_alert(machine, api, app):
    machine.configure(PUSH)
    machine.action("dump", "test -e fixed", RARELY)
    service = machine.serve()
    await finish(app, "dump", origin="schedule")
    alert = api.wait_message("dump-1 failed")
    [before] = machine.json("status")["problems"]
    rename(machine, dump="backup")
    api.wait_message("dump → backup")
    shown_everywhere(machine, service, "failing", "backup", "dump-1")
    assert machine.json("status")["problems"][0]["since"] == before["since"]

    await finish(app, "backup", origin="schedule")
    assert api.wait_message("2 failures in a row", "latest backup-2") is alert
    machine.touch("fixed")
    await finish(app, "backup", origin="schedule")
    api.wait_message("✅ backup-3 recovered after 2 failures")
    assert api.matching("no longer in the settings") == []


async def test_a_failure_that_has_lapsed_stays_so_when_the_clock_is_set_back(
    machine, app, monkeypatch
):
    machine.action("job", "exit 3")
    await finish(app, "job")
    await deliver(app)
    with monkeypatch.context() as ahead:
        now = clock.now()
        ahead.setattr(clock, "now", lambda: replace(now, at=now.at + 2 * DAY))
        await Surveyor().step(app.store, app.watched)
        assert "no longer counts" in "".join(await deliver(app))
    await Surveyor().step(app.store, app.watched)
    assert (await deliver(app), machine.problems()) == ([], [])
