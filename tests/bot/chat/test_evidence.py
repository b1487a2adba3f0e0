"""A status and a run's messages show their evidence: a run's id, its state and its heartbeat."""

import re

import pytest

from actions.runs.reconciler import Finding
from bot.texts import runs as texts
from tests.bot.chat.cast import a_run, fail_jobs, job_names
from tests.bot.texts.test_limit import NOW, VIEW
from tests.rig.machine import wait_for

HEARTBEAT = r"heartbeat [^·\n]*\d\d:\d\d:\d\d"
RARELY = "schedule = '0 0 29 2 *'"


def test_a_calm_status_and_push_show_the_latest_result(machine, api, serve_here):
    machine.configure("[status_push]\nevery = 2\n[actions.both]\nsteps = ['job']")
    machine.action("job", "true")
    machine.run("run", "job", "--wait")
    serve_here()
    push = api.wait_message("Nothing is wrong")
    assert (push.silent, bool(re.search(f"latest: job-1 completed · {HEARTBEAT}", push.text))) == (
        True,
        True,
    )
    machine.configure("[actions.both]\nsteps = ['job']\n[actions.job]\ncommand = ['true']")
    api.wait_message("no longer scheduled")
    machine.drain()
    machine.run("run", "both", "--wait")
    reply = machine.ask("/status", "Nothing is wrong")
    assert re.search(f"latest: both-2 completed · {HEARTBEAT}", reply.text)


def test_a_problems_line_gives_its_reason_and_then_its_run_in_every_view(machine, serve_here):
    machine.action("backup", "exit 3")
    for _ in range(2):
        machine.run("run", "backup", "--wait")
    [problem] = machine.json("status")["problems"]
    said = problem["text"]
    assert re.fullmatch(r"❌ backup failing since .*: exit 3 · 2 runs · backup-2", said)
    serve_here()
    machine.drain()
    for command in ("status", "jobs", "check"):
        assert said in machine.run(command).stdout.splitlines(), command
        assert "✅" not in machine.ask(f"/{command}", said).text


def test_the_line_of_a_stuck_job_and_of_a_late_one_names_the_run_that_hangs(machine, serve_here):
    machine.action("hangs", "sleep 600", "schedule = '* * * * * *'\ngrace = 1\nquiet_after = 1")
    serve_here()
    wait_for(lambda: len(machine.problems()) == 2)
    machine.ask("/status", "hangs stuck: hangs-1 is quiet", "hangs late: hangs-1 is still running")


@pytest.mark.parametrize(("failing", "has_room"), [(1, True), (6, False)])
async def test_problems_outrank_the_next_runs(machine, store, serve_here, failing, has_room):
    names = job_names(failing, "backup-db")
    for name in job_names(6, "backup-db"):
        machine.action(name, "true", RARELY)
    failed = await fail_jobs(store, names)
    serve_here()
    said = machine.ask("/status", f"{failing} failing").text
    assert all(run_id in said for run_id in failed)
    assert ("next run: " in said) == has_room


def test_a_finished_run_has_its_heartbeat_on_its_last_line(machine, serve_here):
    machine.action("job", "echo done > a", "share_output = 'tail'\nproof.files = ['a']")
    machine.action("talk", "echo hello", "share_output = 'tail'")
    serve_here()
    for action, shown in [("job", "artifact"), ("talk", "hello")]:
        said = machine.ask(f"/run {action}", f"✅ {action}-", "completed", shown).text
        assert re.match(HEARTBEAT, said.splitlines()[-1])


def test_only_a_run_that_has_ended_without_one_says_no_heartbeat():
    starting = a_run(1, triggered_at=NOW)
    failed = a_run(1, state="failed", cause="launch", failure_reason="no such file")
    finding = Finding(starting)
    said = [texts.card(starting, VIEW), texts.record(finding, VIEW), texts.entry(finding, VIEW)]
    assert [each.text for each in said if "no heartbeat" in each.text] == []
    assert "no heartbeat" in texts.alert(failed, VIEW).text
