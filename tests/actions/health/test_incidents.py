"""What rings, through real runs and the real service. The simulation goes deeper."""

import re

import pytest

from bot.views import jobs_of
from tests.rig.machine import until, wait_for
from tests.rig.running import deliver, ended, finish, kind_of, owed, start

BY_ITS_FILE = "echo from $RUNVIGIL_RUN_ID; exit $(cat status)"


async def alerts(app):
    """Of each that waits to ring, the run that heads it and how many failures it counts."""
    news = [each.news for each in await owed(app.store) if kind_of(each) == "failing"]
    return [(each.lead.raised_by, each.failures) for each in news]


def health(machine):
    return {job["name"]: job["health"] for job in machine.json("jobs")["jobs"]}


@pytest.fixture
def exits(machine, app):
    machine.api.flood_control = False

    async def exits(*statuses, origin="schedule"):
        for status in statuses:
            (machine.home / "status").write_text(str(status))
            await finish(app, "job", origin=origin)

    return exits


async def test_an_incident_is_one_edited_alert_whatever_its_reasons_and_one_recovery(
    machine, exits
):
    machine.action("job", BY_ITS_FILE, "share_output = 'tail'")
    machine.serve()
    await exits(3)
    first = machine.api.wait_message("job-1 failed: exit 3")
    await exits(3, 3)
    assert machine.api.wait_message("3 failures in a row", "latest job-3", "from job-3") is first
    await exits(4)
    assert machine.api.wait_message("job-4 failed: exit 4", "4 failures in a row") is first
    await exits(0, 0)
    machine.api.wait_message("job-5 recovered after 4 failures")
    machine.drain()
    assert len(machine.api.messages) == 2


async def test_a_failure_that_someone_asked_for_always_has_its_own_alert(machine, app):
    machine.action("job", "exit 3")
    rung = []
    for origin in ("schedule", "chat", "terminal", "schedule"):
        await finish(app, "job", origin=origin)
        rung += await alerts(app)
        await deliver(app)
    assert rung == [(1, 1), (2, 2), (3, 3)]


async def test_runs_that_hang_side_by_side_ring_once(machine, app):
    machine.action("job", f"{until('go')}; exit 3", "overlap = true")
    both = [await start(app, "job", origin="schedule") for _ in range(2)]
    machine.touch("go")
    for run in both:
        await ended(app, run)
    assert await alerts(app) == [(1, 2)]


async def test_results_that_nobody_has_read_count_in_the_order_of_their_ends(machine, app):
    script = f"mkdir first || exit 0; {until('go')}; exit 3"
    machine.action("job", script, "overlap = true")
    await start(app, "job", origin="schedule")
    wait_for((machine.home / "first").exists)
    await start(app, "job", origin="schedule")
    wait_for(lambda: len(machine.keepers()) == 1)
    machine.touch("go")
    wait_for(lambda: not machine.keepers())
    assert [status.health for status in await jobs_of(app)] == ["failing"]


async def test_a_failing_pipeline_rings_once_and_its_steps_count_under_it(machine, app):
    machine.configure("[actions.nightly]\nsteps = ['prune']\nschedule = '0 2 1 1 *'")
    machine.action("prune", "exit 1")
    for _ in range(2):
        await finish(app, "nightly", origin="schedule")
    assert await alerts(app) == [(1, 2)]
    assert health(machine) == {"nightly": "failing"}
    shown = machine.run("status", "nightly").stdout
    assert shown.startswith("❌ nightly-3 failed at prune-4: exit 1 · took")


async def test_alert_after_holds_the_alert_and_the_chat_that_asks_is_still_answered(machine, exits):
    machine.action("job", BY_ITS_FILE, "alert_after = 3")
    machine.serve()
    await exits(3, 0, 3)
    machine.ask("/run job", "job-4 failed: exit 3")
    machine.drain()
    assert [machine.api.matching(each) for each in ("job-1", "job-3", "in a row")] == [[]] * 3
    assert health(machine) == {"job": "failing"}
    await exits(3)
    machine.api.wait_message("job-5 failed", "3 failures in a row")


async def test_a_flapping_job_gets_one_edited_message_and_one_when_it_is_steady(machine, exits):
    machine.action("job", BY_ITS_FILE)
    await exits(1, 0, 1, 0, 1)
    machine.serve()
    flapping = machine.api.wait_message("job is flapping: 3 of its last 5 runs failed")
    await exits(0, 1, 0, 0, 0, 0)
    assert machine.api.wait_message("4 failures since", "of its last 10") is flapping
    assert health(machine) == {"job": "flapping"}
    await exits(0)
    machine.api.wait_message("job-12 is steady again")
    machine.drain()
    assert len(machine.api.messages) == 2


@pytest.mark.parametrize(
    ("statuses", "last_word"),
    [
        ((3, 0, 4), ("job-3 failed: exit 4", "2 failures since", "with passes between")),
        ((3, 3, 0), ("job-3 recovered after 2 failures", "The last failure: exit 3")),
    ],
)
async def test_news_that_an_outage_overtook_is_one_true_message(
    machine, exits, statuses, last_word
):
    machine.action("job", BY_ITS_FILE)
    await exits(*statuses)
    machine.serve()
    machine.api.wait_message(*last_word)
    machine.drain()
    assert len(machine.api.messages) == 1


async def test_incidents_that_began_in_a_digest_do_not_ring_again_and_end_in_one(machine, app):
    names = [f"job{n}" for n in range(4)]

    async def all_run():
        for name in names:
            await finish(app, name, origin="schedule")

    for name in names:
        machine.action(name, "test -e fixed")
    await all_run()
    service = machine.serve()
    machine.api.wait_message("4 runs failed")
    machine.drain()  # A failure that comes during the send follows it, as a silent message.
    await all_run()
    machine.drain()
    service.kill()
    machine.touch("fixed")
    await all_run()
    machine.serve()
    machine.api.wait_message("4 jobs had trouble, and recovered", *(f"{name} ×2" for name in names))
    assert len(machine.api.messages) == 2


def test_a_cron_line_is_known_by_its_command_and_named_by_its_program(machine):
    line = ("exec", "--", "sh", "-c", "TOKEN=s3cret /usr/bin/test -e fixed")
    assert [machine.run(*line).returncode for _ in range(2)] == [1, 1]
    machine.run("exec", "--", "test", "-e", "other")
    assert health(machine) == {"test": "failing", "test#2": "failing"}
    assert re.search(r"test#2: exec-3 failed .* · exit 1", machine.run("status").stdout)
    machine.api.flood_control = False
    machine.serve()
    machine.api.wait_message("❌ test: exec-1 failed: exit 1", "2 failures in a row")
    machine.touch("fixed")
    done = machine.run(*line)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    machine.api.wait_message("test: exec-4 recovered after 2 failures")
    machine.ask("/status test#2", "exec-3 failed", "test#2 failing since")


def test_a_named_line_keeps_its_name_and_takes_none_of_an_action(machine):
    machine.action("false", "true")
    machine.run("exec", "true")
    machine.run("exec", "false")
    machine.run("exec", "--name", "true", "false")
    assert machine.json("exec", "--name", "true", "--", "sh", "-c", "exit 0")["job"] == "true"
    assert health(machine) == {"false": "new", "false#2": "failing", "true": "ok", "true#2": "ok"}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--name", "Backup"], "Choose another"),
        (["--name", "two words"], "letters, digits"),
        (["--expect", "daily"], "0 2 * * *"),
        (["--expect", "@daily", "--grace", "soon"], "15m"),
        (["--grace", "5m"], "--expect"),
    ],
)
def test_a_line_that_cannot_be_understood_is_refused(machine, options, remedy):
    machine.action("backup", "true")
    refused = machine.run("exec", *options, "true")
    assert (refused.returncode, remedy in refused.stderr) == (2, True)
    assert machine.json("status")["records"] == []


def test_a_line_that_does_not_come_is_late_once_until_it_comes_or_is_forgotten(machine, api):
    def comes(name, times):
        machine.run("exec", "--name", name, "--expect", times, "--grace", "0.5", "true")

    comes("sync", "* * * * * *")
    wait_for(lambda: health(machine) == {"sync": "late"})
    machine.serve()
    api.wait_message("sync is late: it was due at")
    comes("gone", "* * * * * *")
    api.wait_message("gone is late")
    comes("sync", "@yearly")
    api.wait_message("sync: exec-3 has come again")
    assert machine.run("forget", "gone").returncode == 0
    assert health(machine) == {"sync": "ok"}
    machine.drain()
    assert len(api.messages) == 3


def test_a_failure_by_hand_can_be_dismissed_and_a_recurring_one_cannot(machine, api):
    machine.action("deploy", "exit 1")
    machine.action("backup", "exit 1", "schedule = '0 2 1 1 *'")
    machine.serve()
    for name in ("deploy", "backup"):
        machine.run("run", name, "--wait")
    machine.run("exec", "--id", "once", "false")
    assert "Dismiss" not in api.wait_message("backup-2 failed").buttons
    for failed in ("deploy-1 failed", "once failed"):
        machine.tap(api.wait_message(failed), "Dismiss", "no longer counts")
    assert health(machine) == {"backup": "failing", "deploy": "new"}
    machine.ask(
        "/status",
        "❌ 1 failing",
        "backup failing since",
        "1 job set aside",
        "3 runs failed in 24 h",
    )
