import json
from dataclasses import replace
from datetime import datetime

import pytest

from actions.base import clock
from actions.base.durations import MINUTE
from actions.runs import launcher
from actions.runs.judge import judge
from tests.bot.chat.cast import labels
from tests.rig.machine import until, wait_for
from tests.rig.running import finish, pending_kinds, start


def deadline(machine):
    return datetime.fromisoformat(machine.record("job-1")["deadline_at"]).timestamp()


def test_a_silent_worker_gets_one_warning_that_can_extend_it_and_one_all_clear(machine):
    script = "mkfifo gate; read word < gate; while :; do echo $word; sleep 0.05; done"
    machine.action("job", script, "quiet_after = 2\ntimeout = '5m'")
    machine.serve()
    machine.run("run", "job")
    warning = machine.api.wait_message("job-1 is quiet", "use no CPU")
    assert labels(warning) == ["Log", "Stop", "Extend 15 min", "Mute 1 h"]

    before = deadline(machine)
    machine.tap(warning, "Extend", "job-1 started", "of 20 min")
    machine.tap(warning, "Extend", "has been used")
    assert deadline(machine) - before == pytest.approx(15 * MINUTE, abs=0.01)

    (machine.home / "gate").write_text("back\n")
    machine.api.wait_message("all clear", "job-1")
    machine.drain()
    assert len(machine.api.matching("is quiet")) == len(machine.api.matching("all clear")) == 1


async def test_the_warning_says_when_the_tree_still_uses_cpu(machine, app):
    machine.action("job", "sh -c 'while :; do :; done' & wait", "quiet_after = 1")
    folder = app.folder(await start(app, "job"))
    assert wait_for(lambda: launcher.observe(folder).heartbeat.worker.quiet) == "busy"


async def test_a_worker_that_keeps_talking_is_never_called_quiet(machine, app):
    machine.action("job", "for n in $(seq 30); do echo $n; sleep 0.1; done", "quiet_after = 2")
    assert (await finish(app, "job")).state == "completed"
    assert await pending_kinds(app) == []


async def test_an_extension_moves_the_deadline_that_the_keeper_enforces(machine, app):
    machine.action("job", until("go"), "timeout = 2\nheartbeat = 0.1")
    run = await start(app, "job")
    await app.runner.extend(run, "a test", "once")
    await app.runner.extend(run, "a test", "once")
    heartbeat = app.folder(run).path / "pulse.json"
    wait_for(lambda: launcher.observe(app.folder(run)).heartbeat.tick > run.triggered_tick + 3)
    assert json.loads(heartbeat.read_text())["worker"]["allowed"] == 2 + 15 * MINUTE
    assert launcher.observe(app.folder(run)).result is None


@pytest.mark.parametrize(
    ("minutes", "after", "warnings"), [(10, 7.9, []), (10, 8.1, ["deadline:600"]), (9, 8.9, [])]
)
async def test_a_long_deadline_is_announced_at_80_percent(machine, app, minutes, after, warnings):
    machine.action("job", "sleep 600", f"timeout = '{minutes}m'\nstale_after = '1h'")
    run = await start(app, "job")
    evidence = launcher.observe(app.folder(run))
    then = replace(clock.now(), tick=evidence.heartbeat.worker.started_tick + after * MINUTE)
    assert [*map(str, judge(run, evidence, then).warnings)] == warnings


def test_the_deadline_warning_comes_once_with_its_buttons(machine):
    machine.action("job", "sleep 600", "timeout = '10m'\nheartbeat = '1h'\nstale_after = '2h'")
    machine.run("run", "job")
    heartbeat = machine.state / "runs/1/pulse.json"
    aged = json.loads(heartbeat.read_text())
    aged["worker"]["started_tick"] -= 8 * MINUTE
    heartbeat.write_text(json.dumps(aged))
    machine.serve()
    warning = machine.api.wait_message("job-1 will be stopped at its deadline")
    assert labels(warning) == ["Log", "Stop", "Extend 15 min", "Mute 1 h"]
    machine.ask("/check", "1 record checked")
    machine.drain()
    assert len(machine.api.matching("will be stopped")) == 1
