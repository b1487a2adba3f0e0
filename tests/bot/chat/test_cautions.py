"""A success with a caution, in every view of a real service."""

import pytest

from bot.commands.results import RunResult
from bot.settings import loading
from tests.bot.chat.cast import labels
from tests.rig.bot_api import OPERATOR
from tests.rig.cautions import CHEAT, QUOTE, amend, end


async def test_it_recovers_its_job_and_is_green_nowhere(machine, app, serve_here):
    machine.action("job", "true")
    serve_here()
    await end(app.store, "job", state="failed")
    machine.api.wait_message("job-1 failed")
    await end(app.store, "job", CHEAT)
    machine.api.wait_message("⚠️ job-2 recovered after 1 failure", "(tests-changed)")
    assert not machine.api.wait_message("⚠️ job-2 completed (tests-changed)").silent
    for command in ("/status job", "/jobs", "/history job"):
        machine.ask(command, "⚠️ job passed", "(tests-changed)")
    machine.ask("/log job", "⚠️ job-2 completed (tests-changed)")
    assert machine.api.matching("🟥🟨 ← latest")
    assert not machine.api.matching("✅")
    for verb in (["status", "job"], ["jobs"], ["history", "job"]):
        assert "✅" not in (text := machine.run(*verb).stdout)
        assert "tests-changed" in text
    machine.ask("/status", "Nothing is wrong", "latest: ⚠️ job-2 completed (tests-changed)")
    await end(app.store, "job")
    machine.ask("/jobs", "✅ job passed")


async def test_its_all_clear_joins_no_green_digest(machine, app, serve_here):
    jobs = [f"job{n}" for n in range(12)]
    for job in jobs:
        machine.action(job, "true")
        await end(app.store, job, state="failed")
    service = machine.serve()
    machine.api.wait_message("12 runs failed")
    machine.drain()
    service.kill()
    service.wait()
    for job in jobs:
        await end(app.store, job, *[CHEAT] * (job == "job7"))
    serve_here()
    assert "job7" not in machine.api.wait_message("✅ 11 jobs had trouble, and recovered").text
    machine.api.wait_message("⚠️ job7-20 recovered")


async def test_it_rings_where_it_was_asked_for_however_short_it_was(machine, app, serve_here):
    machine.action("job", "true")
    serve_here()
    await end(app.store, "job", CHEAT, chat=OPERATOR, origin="chat")
    machine.drain()
    [result] = machine.api.matching("⚠️ job-1 completed")
    assert not result.silent


async def test_a_later_failure_does_not_hide_it(machine, app, serve_here):
    machine.action("job", "true")
    await end(app.store, "job", CHEAT)
    await end(app.store, "job", state="failed")
    serve_here()
    machine.api.wait_message("⚠️ job-1 completed (tests-changed)", "job failing since")


@pytest.mark.parametrize(("sharing", "is_shared"), [("tail", True), ("none", False)])
async def test_a_hub_gets_the_quote_only_while_it_is_shared(machine, app, sharing, is_shared):
    machine.action("job", "true", f"share_output = '{sharing}'")
    app.adopt(loading.load(machine.file))
    result = RunResult(await end(app.store, "job", CHEAT, share_output="tail"), "ended")
    bare = f"{CHEAT.text} (test_app.py)"
    own = await result.record(app, shared=False)
    assert own["cautions"] == [{"kind": "tests-changed", "text": f"{bare}: {QUOTE}"}]
    assert (own["state"], result.status()) == ("completed", 0)
    theirs = await result.record(app, shared=True)
    assert theirs["cautions"] == (
        own["cautions"] if is_shared else [{"kind": CHEAT.kind, "text": bare}]
    )
    assert (QUOTE in await result.text(app, shared=True)) == is_shared


def test_an_offer_asks_first_where_there_is_no_branch_too(machine, serve_here):
    machine.action("job", "true", "offer = ['deploy']")
    machine.action("deploy", "true")
    assert machine.json("run", "job", "--wait")["cautions"] == []
    amend(machine, "job-1", cautions=[CHEAT])
    serve_here()
    question = machine.tap(machine.ask("/status 1", "job-1"), "deploy", "Run deploy after job-1?")
    assert (labels(question), machine.run_ids()) == (["Yes, run it", "No"], ["job-1"])
    machine.tap(question, "Yes", "deploy-2 completed")


def test_a_skipped_clean_up_is_neither_asked_about_nor_barred(machine, serve_here):
    machine.configure("[actions.job]\nsteps = ['work']\nalways = ['tidy']\noffer = ['deploy']")
    for name in ("work", "tidy", "deploy"):
        machine.action(name, "true")
    machine.run("run", "job", "--wait")
    machine.rows("UPDATE steps SET child = NULL WHERE is_a_clean_up")
    amend(machine, "job-1", cautions=[CHEAT], is_cleared=False)
    serve_here()
    result = machine.ask("/status 1", "its clean-up did not run", "Nothing is offered")
    assert "deploy" not in labels(result)
    machine.tap(result, "tidy", "tidy-4 completed")
