"""`skip_exit_codes`: a command that had nothing to do has neither failed nor passed."""

import pytest

from bot.settings import loading
from bot.settings.loading import SettingsError
from store import jobs, steps
from tests.rig.machine import wait_for
from tests.rig.running import finish, pending_kinds, resume

SKIPS = "skip_exit_codes = [75]"
RETRIES = "retries = 2\nretry_delay = 0.01"
FAILS_THEN_SKIPS = "[ -e tried ] && exit 75; touch tried; exit 3"


def outcome(run):
    return run.state, run.failure_reason


def ends(machine):
    return machine.rows("SELECT action, state FROM runs ORDER BY number")


def pipeline(machine, work, clean_up="echo $RUNVIGIL_OUTCOME > outcome", keys="", work_keys=""):
    line = f"[actions.line]\nsteps = ['work', 'later']\nalways = ['tidy']\n{keys}"
    machine.configure(f"[defaults]\n{SKIPS}\n{line}")
    machine.action("work", work, work_keys)
    machine.action("later", "true")
    machine.action("tidy", clean_up)


@pytest.mark.parametrize("proof", ["", "proof.command = ['touch', 'proved']"])
async def test_a_skip_is_not_retried_proved_or_told(machine, app, proof):
    machine.action("job", "exit 75", f"{SKIPS}\n{RETRIES}\ntell_success = true\n{proof}")
    run = await finish(app, "job", origin="schedule")
    assert (*outcome(run), run.exit_code) == ("cancelled", "skipped", 75)
    assert (machine.run_ids(), await pending_kinds(app)) == (["job-1"], [])
    assert not (machine.home / "proved").exists()


@pytest.mark.parametrize(
    ("script", "keys"),
    [
        ("exit 74", ""),
        ("true", "proof.command = ['sh', '-c', 'exit 75']"),
        ("trap 'exit 75' TERM; while :; do sleep 0.02; done", "timeout = 1"),
    ],
    ids=["another code", "the proof's code", "at its deadline"],
)
async def test_only_the_commands_own_exit_with_a_listed_code_skips(machine, app, script, keys):
    machine.action("job", script, f"{SKIPS}\n{keys}")
    assert (await finish(app, "job")).state == "failed"


async def test_a_skip_neither_clears_a_failing_job_nor_counts_against_it(machine, app):
    machine.action("job", FAILS_THEN_SKIPS, SKIPS)
    for _ in range(3):
        await finish(app, "job", origin="schedule")
    job = await jobs.get(app.store.read, "job")
    assert (job.results, job.failures, job.cancelled) == ("F", 1, 2)
    assert machine.problems() == [("failing", "job")]
    assert await pending_kinds(app) == ["failing"]
    assert 'runvigil_runs_total{name="job",state="cancelled"} 2.0' in machine.run("metrics").stdout
    assert "0% passed: 0 of 1 · 2 cancelled" in machine.run("history", "job").stdout


def test_a_retry_that_skips_leaves_the_failure_before_it_counted_and_told(machine, api):
    machine.action("job", FAILS_THEN_SKIPS, f"{SKIPS}\n{RETRIES}")
    machine.serve()
    assert machine.run("run", "job", "--wait").returncode == 75
    alert = api.wait_message("job-1 failed", "exit 3")
    machine.drain()
    assert (api.messages, ends(machine)) == ([alert], [("job", "failed"), ("job", "cancelled")])
    assert machine.json("history", "job")["failed"] == 1


def test_exec_skips_in_silence_passes_the_code_on_and_is_no_longer_late(machine, api):
    def comes(times):
        line = "--name", "sync", "--expect", times, "--grace", "0.5"
        return machine.run("exec", *line, "sh", "-c", "exit 75")

    machine.configure(f"[defaults]\n{SKIPS}")
    skipped = comes("* * * * * *")
    assert (skipped.returncode, skipped.stdout, skipped.stderr) == (75, "", "")
    machine.serve()
    api.wait_message("sync is late")
    comes("@yearly")
    api.wait_message("✅ sync: exec-2 has come again, and had nothing to do")
    assert [job["health"] for job in machine.json("jobs")["jobs"]] == ["new"]


async def test_skip_codes_in_the_defaults_spare_the_self_test_and_a_driver(machine, app):
    machine.configure("[defaults]\nok_exit_codes = [2]\nskip_exit_codes = [0, 1]")
    machine.action("job", "exit 2", "proof.output = 'never printed'")
    assert (await finish(app, "self-test")).state == "completed"
    assert (await finish(app, "job")).cause == "no proof"


def test_a_step_that_skips_skips_its_pipeline_which_still_cleans_up(machine, api):
    pipeline(machine, "exit 75", keys=RETRIES)
    machine.serve()
    api.say("/run line")
    wait_for(lambda: api.matching("line-1 cancelled: skipped", "work-2 skipped", "later not start"))
    machine.drain()
    assert ends(machine) == [("line", "cancelled"), ("work", "cancelled"), ("tidy", "completed")]
    assert (machine.home / "outcome").read_text() == "cancelled\n"
    assert api.matching("❌") == []


async def test_a_step_whose_retry_skips_fails_its_pipeline(machine, app):
    pipeline(machine, FAILS_THEN_SKIPS, work_keys=RETRIES)
    run = await finish(app, "line")
    assert outcome(run) == ("failed", "work-2 failed: exit 3")
    assert await pending_kinds(app) == ["failing"]
    (_, work), *_ = await steps.with_children(app.store.read, run.number)
    assert (work.run_id, work.state) == ("work-2", "failed")


async def test_a_clean_up_that_skips_fails_nothing_and_stops_no_retry(machine, app):
    pipeline(machine, "[ -e tried ] || { touch tried; exit 1; }", "exit 75", RETRIES)
    run = await finish(app, "line")
    assert (run.state, run.attempt, run.report.clean_up_failures) == ("completed", 2, None)


async def test_a_clean_up_that_fails_after_each_skip_is_one_incident(machine, app):
    pipeline(machine, "exit 75", "exit 4")
    first, _ = [await finish(app, "line", origin="schedule") for _ in range(2)]
    assert outcome(first) == ("failed", "tidy-3 failed: exit 4")
    assert await pending_kinds(app) == ["failing"]


async def test_a_skipped_pipeline_leaves_no_worktree_or_branch_behind(machine, app, site):
    pipeline(machine, "exit 75", "true", "cwd = 'site'\nworktree = true")
    run = await finish(app, "line")
    assert (*outcome(run), run.can_be_resumed) == ("cancelled", "skipped", False)
    assert len(site.git("worktree", "list").splitlines()) == 1
    assert site.git("branch", "--list", "runvigil/*") == ""
    assert await pending_kinds(app) == []


async def test_a_resume_that_skips_leaves_the_earlier_run_its_branch(machine, app, site):
    work = f"cd {machine.home}; {FAILS_THEN_SKIPS}"
    pipeline(machine, work, "true", "cwd = 'site'\nworktree = true")
    failed = await finish(app, "line")
    assert outcome(await resume(app, failed)) == ("cancelled", "skipped")
    assert failed.branch in site.git("branch", "--list", "runvigil/*")


@pytest.mark.parametrize("has_failed", [False, True])
async def test_a_skip_after_a_commit_tells_of_the_branch(machine, app, api, site, has_failed):
    keys = "steps = ['work', 'later']\ncwd = 'site'\nworktree = true"
    machine.configure(f"[defaults]\n{SKIPS}\n[actions.line]\n{keys}")
    machine.action("work", f"[ ! -e {machine.home}/broken ] && echo new > new.txt")
    machine.action("later", "exit 75")
    if has_failed:
        (machine.home / "broken").touch()
        await finish(app, "line", origin="schedule")
        (machine.home / "broken").unlink()
    run = await finish(app, "line", origin="schedule")
    machine.serve()
    branch = f"branch runvigil/{run.run_id}"
    api.wait_message(f"{run.run_id} cancelled: skipped", branch, "1 file changed")
    assert branch in machine.run("status", run.run_id).stdout


@pytest.mark.parametrize(
    ("defaults", "keys", "error"),
    [
        ("", "skip_exit_codes = [0]", "actions.job.skip_exit_codes: 0 is in ok_exit_codes"),
        (SKIPS, "ok_exit_codes = [0, 75]", "actions.job.skip_exit_codes: 75 is in ok_exit_codes"),
        ("skip_exit_codes = [0]", "skip_exit_codes = []", "defaults.skip_exit_codes: 0 is in"),
        ("", "skip_exit_codes = 75", r"as in \[75\]"),
        ("", "skip_exit_codes = [256]", "from 0 to 255"),
    ],
)
def test_a_code_that_cannot_mean_a_skip_is_refused(machine, defaults, keys, error):
    machine.configure(f"[defaults]\n{defaults}")
    machine.action("job", "true", keys)
    with pytest.raises(SettingsError, match=error):
        loading.load(machine.file)
