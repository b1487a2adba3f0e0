import asyncio
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.base.refusal import Refusal
from actions.ledger import changes, operations, polling, requests, states
from actions.ledger.requests import Update
from actions.runs import retention
from bot.settings import loading
from store import ledger, outbox, runs
from tests.rig.repository import write
from tests.rig.running import deliver, ended, finish


async def test_past_its_checkpoint_an_entry_stalls_once_and_says_what_is_missing(work, repository):
    await work.start(repository.watch)
    work.wait(590)
    assert (await work.poll()).state == "active"
    work.wait(20)
    await asyncio.gather(work.poll(), work.poll(), polling.stall_the_overdue(work.app.store))
    assert (await work.poll()).state == "stalled"
    [alert] = await work.told()
    assert "job stalled: no commit or diff by its checkpoint" in alert
    assert "advice: Take it over" in alert


async def test_of_two_judges_with_one_reading_the_second_writes_nothing(work):
    entry = await work.start()
    work.wait(601)
    async with work.app.store.write() as tx:
        racers = [await changes.begin(tx, entry), await changes.begin(tx, entry)]
        for racer in racers:
            states.stall_if_due(racer)
        assert [await changes.commit(tx, racer) for racer in racers] == [True, False]


async def test_only_checked_evidence_that_is_new_moves_the_checkpoint(work, machine):
    first = (await work.start()).checkpoint_at
    work.wait(100)
    said = await work.update("almost done", "https://example.invalid/pr/1", "blocker:no access")
    assert said.checkpoint_at == first
    write(machine.home / "report.md", "Findings, v1.0")
    moved = (await work.update("file:report.md")).checkpoint_at
    assert moved == pytest.approx(clock.now().at + 600, abs=30)
    assert moved >= first + 100
    work.wait(100)
    assert (await work.update("file:./report.md")).checkpoint_at == moved
    write(machine.home / "report.md", "Findings,   v1.1\n")
    assert (await work.update("file:report.md")).checkpoint_at == moved
    standings = [piece.standing for piece in await ledger.evidence(work.app.store.read, 1)]
    assert standings == ["unverified", "unverified", "blocker", "checked", "checked"]


async def test_checked_evidence_revives_and_a_second_stall_has_its_own_alert(
    work, repository, machine, app
):
    machine.action("build", "true")
    run = await finish(app, "build")  # Before the clock moves, or its heartbeat would be stale.
    await work.start()
    work.wait(601)
    await work.poll()
    told = await deliver(app)
    for asked in ({"state": "active"}, {"checkpoint": work.due_in(600)}):
        with pytest.raises(Refusal, match="words do not revive it"):
            await work.update("on it", **asked)
    async with app.store.write() as tx:  # Its keeper does not share the test's clock.
        await tx.change("UPDATE runs SET completed_at = ?", clock.now().at)
    assert (await work.update(f"run:{run.run_id}", checkpoint=work.due_in(600))).state == "active"
    told += await deliver(app)
    work.wait(601)
    assert (await work.poll()).state == "stalled"
    told += await deliver(app)
    commit = repository.commit_file("a.py", "a = 1")
    assert (await work.update(f"commit:{commit[:8]}", watches=[repository.watch])).state == "active"
    told += await deliver(app)
    assert [text.split()[:2] for text in told] == [["⚠️", "job"], ["✅", "job"]] * 2


async def test_a_new_checkpoint_cannot_hide_a_stall_that_no_service_saw(work):
    await work.start()
    work.wait(601)
    with pytest.raises(Refusal, match="is stalled"):
        await work.update(checkpoint=work.due_in(600))
    assert (await work.poll()).state == "stalled"


async def test_planned_work_starts_with_evidence_or_stalls_without(work, machine):
    await work.start("file:out/*", state="planned")
    await work.start(id="other", state="planned")
    (machine.home / "out").mkdir()
    work.wait(300)
    write(machine.home / "out/a", "a")
    work.wait(301)
    assert (await work.poll()).state == "active"
    assert [text.split()[1] for text in await work.told()] == ["other"]


async def test_a_sleeping_machine_stalls_nothing(work):
    await work.supervised()
    await operations.update(work.context, "job", Update("sooner", checkpoint=work.due_in(900)))
    work.sleep(8 * HOUR)
    entry = await work.poll()
    assert (entry.state, entry.supervision.code) == ("active", None)
    assert entry.checkpoint_at > clock.now().at
    work.wait(901)
    assert (await work.poll()).state == "stalled"


@pytest.mark.parametrize(
    ("evidence", "asked", "cause"),
    [
        ([], {"state": "completed"}, "Completed needs evidence"),
        (["blocker:no access"], {"state": "completed"}, "Completed needs evidence"),
        ([], {"state": "planned"}, "cannot be planned"),
        ([], {"state": "done"}, "Unknown state"),
        ([], {"event": "two words"}, "Not a usable event"),
        (["fine", "file:missing.md"], {}, "No such file"),
        (["file:empty"], {}, "That file is empty"),
        (["commit:--help"], {}, "Not a commit's hash"),
        (["commit:abcdef12"], {}, "No such commit"),
        (["run:build-9"], {}, "No such run"),
        (["x" * 4001], {}, "over 4000 characters"),
        ([" "], {}, "is empty"),
        ([], {"watches": ["http://example.invalid"]}, "Not a watch"),
        ([], {"watches": ["pid:0"]}, "Not a watch"),
        ([], {"watches": ["git:."]}, "cannot be watched"),
        ([], {"watches": ["action:deploy"]}, "not a probe"),
        ([], {"watches": ["openclaw:agent:a:main"]}, "OpenClaw is not set up"),
    ],
)
async def test_a_refused_update_changes_nothing(work, machine, evidence, asked, cause):
    machine.action("deploy", "true")
    machine.touch("empty")
    before = await work.start()
    with pytest.raises(Refusal, match=cause):
        await work.update(*evidence, **asked)
    assert (await work.entry(), len(await work.notes())) == (before, 1)
    assert await ledger.evidence(work.app.store.read, 1) == machine.run_ids() == []


async def test_a_refused_start_leaves_no_entry_and_a_final_state_stays(work):
    await work.start()
    for asked, cause in [
        ({"id": "JOB"}, "id is taken"),
        ({"id": "../x"}, "Not a usable id"),
        ({"id": "b", "role": "Boss"}, "Unknown role"),
        ({"id": "b", "due": -1}, "Active needs a checkpoint"),
        ({"id": "b", "state": "completed"}, "Completed needs evidence"),
    ]:
        with pytest.raises(Refusal, match=cause):
            await work.start(**asked)
    assert len(await ledger.everything(work.app.store.read)) == 1
    await work.update(state="cancelled")
    with pytest.raises(Refusal, match="cancelled, which is final"):
        await work.update(state="active")
    assert await work.told() == []


async def test_failed_work_raises_one_alert(work):
    await work.start()
    await work.update("blocker:the API is gone", state="failed")
    [alert] = await work.told()
    assert "result: failure" in alert
    assert "the API is gone" in alert


def test_a_checkpoint_is_a_duration_or_a_time_that_is_local_without_a_zone():
    def at(text):
        return requests.checkpoint(text, ZoneInfo("Asia/Seoul"), 1000).due(1000)

    noon = datetime(2030, 1, 31, 12, tzinfo=UTC).timestamp()
    assert at("2030-01-31 21:00") == at("2030-01-31t12:00z") == at("2030-01-31T13:00+01:00") == noon
    assert at("1h30m") == at("5400") == 6400
    for unreadable in ("", "soon", "14:30", "14:30:00", "-5m", "0", "2030-13-01", "0001-01-01"):
        with pytest.raises(Refusal, match="Unreadable checkpoint"):
            at(unreadable)


async def test_a_duration_counts_from_the_commit_however_long_that_waited(work):
    soon = requests.checkpoint("8s", UTC, clock.now().at)
    work.wait(13)
    started = await work.start(checkpoint=soon)
    assert (started.state, started.checkpoint_at) == ("active", started.started_at + 8)

    for verb in (operations.update, operations.restart, operations.take_over):
        work.wait(5)
        entry = await verb(work.context, "job", Update("later", checkpoint=soon))
        assert (entry.state, entry.checkpoint_at) == ("active", entry.updated_at + 8)


async def test_a_restart_waits_for_a_clean_worktree_and_a_take_over_does_not(work, repository):
    await work.supervised(repository.watch, "pid:999999999")
    assert (await work.poll()).state == "stalled"
    repository.write("draft.py", " ")
    with pytest.raises(Refusal, match=r"dirty.*draft\.py"):
        await operations.restart(work.context, "job", Update("again"))
    repository.git("clean", "-fq")
    await operations.restart(work.context, "job", Update("again"))
    assert (await work.poll()).state == "active"

    repository.write("draft.py", " ")
    taken = await operations.take_over(work.context, "job", Update("mine"))
    assert (taken.session_ref, taken.state, taken.supervision) == ("main-session", "active", None)
    assert {"restart: again", "take-over: mine"} <= set(await work.notes())


async def test_each_public_stall_is_reported_once_and_in_our_own_words(work, machine, app):
    machine.configure('[work]\non_stall = "comment"')
    machine.action("comment", "cat >> comments; echo ${RUNVIGIL_WORK_ISSUE-none} >> issues")
    await work.start(public=True, recovery_plan="private plan", target="@everyone")
    await work.start(id="second", public=True)
    await work.start(id="quiet")
    work.wait(601)
    await polling.stall_the_overdue(app.store)
    work.wait(-601)
    for number in (1, 2):  # The action does not overlap, so the second may have to wait its turn.
        await work.run_dispatches()
        await ended(app, await runs.by_number(app.store.read, number))
    await work.run_dispatches()
    comments = (machine.home / "comments").read_text()
    assert [line.split()[1] for line in comments.splitlines()[::3]] == ["`job`", "`second`"]
    assert "private" not in comments
    assert "@" not in comments
    assert (machine.home / "issues").read_text().split() == ["none", "41"]
    assert len(machine.run_ids()) == 2


async def test_pruning_spares_open_work_and_an_undelivered_alert(work, app):
    async def ids_after_pruning():
        await retention.prune(app.store, DAY, clock.now().at + 2 * DAY)
        return [entry.id for entry in await ledger.everything(app.store.read)]

    for name, state in (("open", "active"), ("over", "cancelled"), ("untold", "failed")):
        await work.start(id=name, state=state)
    assert await ids_after_pruning() == ["open", "untold"]
    async with app.store.write() as tx:
        await outbox.mark_sent(tx, (await outbox.pending(tx))[0], 1, 1)
    assert await ids_after_pruning() == ["open"]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ('[work]\non_stall = "nope"', "work.on_stall"),
        (
            '[work]\non_nudge = "a"\n[actions.a]\ncommand = ["true"]\nconfirm = true',
            "work.on_nudge",
        ),
        ('[work]\ndefault_eta = "1h"', "max_eta"),
        ('[work]\ntag = "a|b"', "work.tag"),
        ('[openclaw]\nurl = "gateway"', "openclaw.url"),
    ],
)
def test_settings_that_cannot_work_are_refused(machine, table, named):
    machine.configure(table)
    with pytest.raises(loading.SettingsError, match=named):
        loading.load(machine.file)
