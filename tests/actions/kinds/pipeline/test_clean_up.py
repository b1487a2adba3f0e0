import os
import signal
from itertools import compress

import pytest

from actions.base import clock
from actions.base.refusal import Refusal
from actions.health import mutes
from bot.settings import loading
from bot.settings.loading import SettingsError
from tests.rig.machine import is_running, until, wait_for
from tests.rig.running import deliver, ended, finish, pending_kinds, resume, start
from tests.rig.steps import committed_with_a_step, watch_steps

NOTES = "echo $RUNVIGIL_OUTCOME >> outcomes"
HANGS = f"touch begun; {until('never')}"


def pipeline(machine, work, clean_up=NOTES, keys="", clean_up_keys=""):
    machine.configure(f"[actions.line]\nsteps = ['work']\nalways = ['tidy', 'last']\n{keys}")
    machine.action("work", work, "share_output = 'tail'")
    machine.action("tidy", clean_up, clean_up_keys)
    machine.action("last", "echo last >> outcomes")


def outcomes(machine):
    return (machine.home / "outcomes").read_text().split()


async def alerts(app):
    """The texts of those that ring since the last call."""
    rings = [kind not in ("edit", "all-clear") for kind in await pending_kinds(app)]
    return [*compress(await deliver(app), rings)]


def pid_in(machine, name):
    return int((machine.home / name).read_text())


@pytest.mark.parametrize(
    ("work", "keys", "outcome"),
    [
        ("true", "", "completed"),
        ("exit 3", "", "failed"),
        ("true", "proof.files = ['missing']", "failed"),
        (HANGS, "timeout = '5s'", "failed"),
    ],
)
async def test_clean_ups_run_once_and_know_the_outcome(machine, app, work, keys, outcome):
    pipeline(machine, work, keys=keys)
    assert (await finish(app, "line")).state == outcome
    assert outcomes(machine) == [outcome, "last"]


async def test_a_cancel_stops_what_the_steps_left_and_spares_what_a_clean_up_starts(machine, app):
    daemon = "setsid sleep 999 > /dev/null 2>&1 & echo $! >"
    machine.configure("[actions.line]\nsteps = ['a', 'b']\nalways = ['tidy']\nstop_grace = 0.1")
    machine.action("a", f"{daemon} left", "stop_grace = 0.1")
    machine.action("b", HANGS, "stop_grace = 0.1")
    machine.action("tidy", f"sleep 0.5; {daemon} started; {NOTES}", "stop_grace = 0.1")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"
    assert outcomes(machine) == ["cancelled"]
    assert not is_running(pid_in(machine, "left"))
    assert is_running(pid_in(machine, "started"))


async def test_a_cancel_during_the_clean_up_cuts_nothing_short(machine, app):
    pipeline(machine, "true", f"touch begun; {until('go')}; {NOTES}")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    await app.runner.cancel(run, "a test")
    machine.touch("go")
    assert (await ended(app, run)).state == "completed"
    assert outcomes(machine) == ["completed", "last"]


async def test_a_clean_up_has_its_own_deadline_and_fails_a_pipeline_that_passed(machine, app):
    pipeline(machine, "true", HANGS, "retries = 1", "timeout = '0.3s'")
    failed = await finish(app, "line")
    assert failed.failure_reason.startswith("tidy-3 failed: passed its")
    assert (outcomes(machine), failed.attempt) == (["last"], 1)
    assert await pending_kinds(app) == ["failing"]


def test_a_failed_clean_up_is_told_beside_the_first_failure(machine):
    pipeline(machine, "echo no room; exit 3", "exit 4")
    machine.serve()
    assert machine.run("run", "line", "--wait").returncode == 3
    told = "line-1 failed at work-2: exit 3", "clean-up tidy-3 failed: exit 4", "no room"
    alert = machine.api.wait_message(*told)
    machine.drain()
    assert machine.api.messages == [alert]


async def test_a_clean_up_that_begins_to_fail_during_an_incident_rings_once(machine, app):
    pipeline(machine, "exit 3", "test ! -e broken")
    await finish(app, "line", origin="schedule")
    [first] = await alerts(app)
    assert "line-1 failed" in first
    machine.touch("broken")
    await finish(app, "line", origin="schedule")
    [second] = await alerts(app)
    assert "clean-up tidy-7 failed" in second
    await finish(app, "line", origin="schedule")
    assert await alerts(app) == []


async def test_a_mute_holds_back_a_clean_ups_failure_too(machine, app):
    pipeline(machine, "exit 3", "test ! -e broken")
    await finish(app, "line", origin="schedule")
    assert len(await alerts(app)) == 1
    async with app.store.write() as tx:
        await mutes.put(tx, ["line"], clock.now().at, 2**40)
    machine.touch("broken")
    await finish(app, "line", origin="schedule")
    assert await alerts(app) == []
    async with app.store.write() as tx:
        await mutes.put(tx, ["line"], now := clock.now().at, until=now)
    [held_back] = await alerts(app)
    assert "clean-up tidy-7 failed" in held_back


@pytest.mark.parametrize(
    ("earlier", "keys"),
    [((3,), ""), ((), "alert_after = 3"), ((0, 3, 0, 3, 0), "")],
    ids=["failing", "held back", "flapping"],
)
async def test_clean_ups_that_did_not_run_ring_whatever_was_told_before(
    machine, app, earlier, keys
):
    pipeline(machine, f"[ -e hangs ] || exit $(cat status); {HANGS}", keys=keys)
    for status in earlier:
        (machine.home / "status").write_text(str(status))
        await finish(app, "line", origin="schedule")
    await deliver(app)
    machine.touch("hangs")
    run = await start(app, "line", origin="schedule")
    wait_for((machine.home / "begun").exists)
    [(driver,)] = machine.rows("SELECT pid FROM runs WHERE number = ?", run.number)
    os.kill(driver, signal.SIGKILL)
    await ended(app, run)
    [alert] = await alerts(app)
    assert all(words in alert for words in (run.run_id, "clean-up", "did not run", "tidy", "last"))


async def test_no_digest_swallows_the_clean_ups_that_did_not_run(machine, app):
    pipeline(machine, HANGS)
    for number in range(4):
        machine.action(f"other{number}", "exit 1")
        await finish(app, f"other{number}")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    machine.pull_the_plug()
    machine.rows("UPDATE runs SET boot = 'earlier'")
    await ended(app, run)
    machine.serve()
    machine.api.wait_message("4 runs failed")
    machine.api.wait_message("line-5 failed", "clean-up did not run: tidy, last")


async def test_a_clean_up_that_fails_after_a_cancel_rings(machine, app):
    pipeline(machine, HANGS, "exit 4")
    run = await start(app, "line")
    wait_for((machine.home / "begun").exists)
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"
    assert await pending_kinds(app) == ["clean-up"]


async def test_it_is_not_resumed_past_a_step_that_its_clean_up_may_have_undone(machine, app):
    pipeline(machine, "false")
    failed = await finish(app, "line")
    with pytest.raises(Refusal, match="Run it from the start"):
        await resume(app, failed)


@pytest.mark.parametrize("lost", ["driver", "machine"])
def test_the_alert_offers_the_clean_ups_that_did_not_run(machine, lost):
    pipeline(machine, HANGS)
    driver = machine.json("run", "line")["pid"]
    wait_for((machine.home / "begun").exists)
    if lost == "driver":
        os.kill(driver, signal.SIGKILL)
    else:
        machine.pull_the_plug()
        machine.rows("UPDATE runs SET boot = 'earlier'")
    machine.serve()
    alert = machine.api.wait_message("line-1 failed", "clean-up did not run: tidy, last")
    assert not (machine.home / "outcomes").exists()
    machine.tap(alert, "tidy", "completed")
    assert outcomes(machine) == ["failed"]


async def test_a_clean_up_that_was_waiting_its_turn_rings_and_keeps_the_outcome(machine, app):
    machine.configure("[actions.line]\nsteps = ['work']\nalways = ['tidy']\nalert_after = 3")
    machine.action("work", "true")
    machine.action("tidy", NOTES, "lock = 'disk'")
    machine.action("holder", until("go"), "lock = 'disk'")
    await start(app, "holder")
    run = await start(app, "line", origin="schedule")
    wait_for(lambda: machine.rows("SELECT 1 FROM steps WHERE name = 'tidy' AND child"))
    [(driver,)] = machine.rows("SELECT pid FROM runs WHERE number = ?", run.number)
    os.kill(driver, signal.SIGKILL)
    await ended(app, run)
    assert await pending_kinds(app) == ["failing"]
    machine.serve()
    machine.tap(machine.api.wait_message("clean-up did not run: tidy"), "tidy", "waiting for")
    machine.touch("go")
    assert machine.ended("tidy-5")["state"] == "completed"
    assert outcomes(machine) == ["failed"]


@pytest.mark.parametrize(
    ("always", "error"),
    [("nothing", "is no action"), ("line", "is a loop"), ("asks", "remove its confirm")],
)
def test_a_clean_up_that_could_not_run_is_refused(machine, always, error):
    machine.configure(f"[actions.line]\nsteps = ['asks']\nalways = ['{always}']")
    machine.action("asks", "true", "confirm = true")
    with pytest.raises(SettingsError, match=f"actions.line.always: .*{error}"):
        loading.load(machine.file)


def test_a_clean_up_in_the_defaults_is_refused_since_none_would_run_it(machine):
    machine.configure("[defaults]\nalways = ['tidy']")
    with pytest.raises(SettingsError, match=r"defaults\.always.*set it for each"):
        loading.load(machine.file)


async def test_no_step_or_clean_up_starts_before_its_pipeline_knows_of_it(machine, app):
    pipeline(machine, "true")
    watch_steps(machine)
    assert (await finish(app, "line")).state == "completed"
    assert committed_with_a_step(machine) == ["work", "tidy", "last"]
