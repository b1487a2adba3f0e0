import asyncio
import json
import os
import shutil
from dataclasses import replace
from datetime import datetime

import pytest

from actions import overview
from actions.base import clock
from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.legacy.run_files import ImportSettings, export_runs, import_runs
from actions.runs import output, reconciler
from actions.runs.folder import RunFolder
from bot.settings import loading
from store import runs
from store.database import open_store
from tests.actions.legacy.samples import SAMPLES, contents, sample
from tests.rig.machine import is_running
from tests.rig.running import owed

TERMS = ImportSettings(transcript_limit=10_000, keep=36500 * DAY, share_output="tail")


async def check(store):
    return await reconciler.reconcile(store, await runs.still_open(store.read), mark_failed=True)


@pytest.fixture
def old(tmp_path):
    (folder := tmp_path / ".codex-runs").mkdir()
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def put(folder, name, **changes):
    file = folder / f"{name}.json"
    file.write_text(json.dumps(sample(name, **changes)))
    shutil.copy(SAMPLES / f"{name}.log", folder)
    return file


def results(outcomes):
    return {outcome.file: outcome.result for outcome in outcomes}


def stop_clock(monkeypatch, time, later=0):
    moment = replace(clock.now(), at=datetime.fromisoformat(time).timestamp() + later)
    monkeypatch.setattr(clock, "now", lambda: moment)


async def transcript_of(store, run_id):
    run = await runs.by_id(store.read, run_id)
    return RunFolder.of(store.folder, run.number).transcript.read_bytes()


async def alerts(store):
    return sum(notice.alert for notice in await owed(store))


async def test_import_keeps_ids_fields_and_logs_and_raises_no_alert(store):
    outcomes = await import_runs(store, SAMPLES, TERMS)
    assert [(each.result, each.note) for each in outcomes] == [("added", None)] * 7
    assert {each.run_id for each in outcomes if each.is_open} == {"abandoned", "never-started"}
    run = await runs.by_id(store.read, "too-slow")
    assert (run.state, run.exit_code, run.pid, run.role) == ("failed", -9, 6707, "Testing")
    assert (run.failure_reason, run.completed_at - run.started_at) == ("timeout after 1 seconds", 1)
    assert output.tail(RunFolder.of(store.folder, run.number))[-1].endswith("after 1 seconds")
    assert await alerts(store) == 0


async def test_import_then_export_gives_back_the_same_bytes(store, out):
    await import_runs(store, SAMPLES, TERMS)
    await export_runs(store, out)
    assert contents(out) == contents(SAMPLES)
    assert {each.result for each in await export_runs(store, out)} == {"unchanged"}


async def test_unknown_fields_and_odd_values_survive_the_round_trip(store, old, out):
    odd = {
        "notes": {"by": ["x", 1.5]},
        "command": "echo '; DROP TABLE runs; -- \udc80",
        "target_issue": 40,
        "pid": 4488.0,
        "started_at": "2026-12-25 10:59:14.25+01:00",
        "completed_at": None,
    }
    file = put(old, "audit-ok", **odd)
    await import_runs(store, file, TERMS)
    await export_runs(store, out)
    assert json.loads((out / file.name).read_text()) == sample("audit-ok", **odd)
    run = await runs.by_id(store.read, "audit-ok")
    assert (run.started_at - run.triggered_at, run.completed_at) == (0.25, run.heartbeat_at)
    assert results(await import_runs(store, file, TERMS)) == {file.name: "unchanged"}


async def test_imports_that_race_add_nothing_twice(store):
    async with open_store(store.folder) as other:
        first, second = await asyncio.gather(
            import_runs(store, SAMPLES, TERMS), import_runs(other, SAMPLES, TERMS)
        )
    assert sorted(each.result for each in first + second) == ["added"] * 7 + ["unchanged"] * 7
    assert len(os.listdir(store.folder / "runs")) == 7


async def test_a_record_saved_on_windows_is_the_same_record(store, old):
    text = (SAMPLES / "docs-pr.json").read_text().replace("\n", "\r\n")
    (old / "Copy of docs-pr.JSON").write_bytes(text.encode("utf-8-sig"))
    (old / "._docs-pr.json").write_bytes(b"\0\5\x16\7")
    assert results(await import_runs(store, old, TERMS)) == {"Copy of docs-pr.JSON": "added"}
    assert (await runs.by_id(store.read, "docs-pr")).imported == sample("docs-pr")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b'{"run_id": "torn", "sta', "torn or not JSON"),
        (b"", "torn or not JSON"),
        (b"[" * 100_000, "torn or not JSON"),
        (b"[]", "no run_id"),
        (b'{"run_id": "a", "run_id": "b"}', "'run_id' is given twice"),
        (b'{"run_id": "a"}', "state: it is missing"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
        ({"notes": "x" * 1_000_000}, "limit of 1 MB"),
        ({"notes": float("nan")}, "not JSON (Out of range float"),
        ({"version": 2}, "version: it should be 1"),
        ({"state": "paused"}, "state: it should be 'triggered'"),
        ({"run_id": "../up"}, "run_id: use up to 64"),
        ({"run_id": "41"}, "not digits alone"),
        ({"started_at": "2026-12-25T10:00:00"}, "started_at: write a time with its zone"),
        ({"deadline_at": "9999-12-31T23:59:59-10:00"}, "deadline_at: write a time"),
        ({"trigger_grace_seconds": "60"}, "trigger_grace_seconds: it should be a valid number"),
        ({"pid": 2**70}, "pid: it should be less than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_record_is_named_and_skipped_and_the_rest_come_in(store, old, content, named):
    if isinstance(content, dict):
        content = json.dumps(sample("docs-pr", **content)).encode()
    (old / "a-bad.json").write_bytes(content)
    put(old, "audit-ok")
    bad, good = await import_runs(store, old, TERMS)
    assert (bad.result, good.result) == ("skipped", "added")
    assert bad.note.startswith("a-bad.json")
    assert named in bad.note


@pytest.mark.parametrize("change", [{"triggered_at": "2026-12-26T00:00:00Z"}, {"command": "ls"}])
async def test_an_id_that_another_run_has_is_skipped(store, old, change):
    await import_runs(store, put(old, "audit-ok"), TERMS)
    [outcome] = await import_runs(store, put(old, "audit-ok", **change), TERMS)
    assert outcome.result == "skipped"
    assert "another run has the id audit-ok" in outcome.note
    assert (await runs.by_id(store.read, "audit-ok")).imported == sample("audit-ok")


@pytest.mark.parametrize("named", ["../private.log", "{outside}", "link.log", "a\0.log", None])
async def test_no_log_is_read_from_outside_the_folder(store, old, named):
    (outside := old.parent / "private.log").write_text("private")
    (old / "link.log").symlink_to(outside)
    put(old, "audit-ok", run_id="other", transcript=named and named.format(outside=outside))
    [outcome] = await import_runs(store, old, TERMS)
    assert "no log for it in that folder" in outcome.note
    assert await transcript_of(store, "other") == b""


async def test_a_record_given_a_new_id_still_finds_its_log(store, old):
    await import_runs(store, put(old, "audit-ok", run_id="audit-old"), TERMS)
    assert await transcript_of(store, "audit-old") == (SAMPLES / "audit-ok.log").read_bytes()


async def test_a_long_log_keeps_its_head_and_tail_and_export_spares_the_original(store, old):
    file = put(old, "audit-ok")
    file.with_suffix(".log").write_bytes(log := b"first" + b"." * 50_000 + b"last")
    [outcome] = await import_runs(store, file, TERMS)
    assert "over transcript_limit" in outcome.note
    kept = await transcript_of(store, "audit-ok")
    head, gap, tail = kept.split(b"\n")
    assert len(kept) <= TERMS.transcript_limit
    assert (head[:5], tail[-4:]) == (b"first", b"last")
    assert len(head) + int(gap.split()[1]) + len(tail) == len(log)
    await export_runs(store, old)
    assert file.with_suffix(".log").read_bytes() == log


async def test_a_record_older_than_keep_is_taken_in_and_said_to_be(store, monkeypatch):
    stop_clock(monkeypatch, sample("audit-ok")["completed_at"], later=DAY + 1)
    outcomes = await import_runs(store, SAMPLES, replace(TERMS, keep=DAY))
    assert [(each.run_id, each.result) for each in outcomes if each.is_expired] == [
        ("audit-ok", "added")
    ]


@pytest.mark.parametrize(
    ("name", "since", "allowed", "cause"),
    [
        ("abandoned", "heartbeat_at", 2 * 1 + 5, "stale heartbeat"),
        ("never-started", "triggered_at", 60, "never started"),
    ],
)
async def test_an_open_record_is_judged_by_its_times_and_its_pid_is_left_alone(
    store, old, out, monkeypatch, name, since, allowed, cause
):
    bystander = await asyncio.create_subprocess_exec("cat", stdin=-1, start_new_session=True)
    file = put(old, name, pid=bystander.pid)
    await import_runs(store, file, TERMS)
    await export_runs(store, out)
    stop_clock(monkeypatch, sample(name)[since], later=allowed)
    assert not any(each.newly_failed or each.suspicion for each in await check(store))
    stop_clock(monkeypatch, sample(name)[since], later=allowed + 1)
    [failed] = [each.run for each in await check(store) if each.newly_failed]
    await overview.stop_all_orphans(store)
    assert (failed.cause, await alerts(store), is_running(bystander.pid)) == (cause, 1, True)
    await bystander.communicate(b"")

    assert results(await import_runs(store, file, TERMS)) == {file.name: "unchanged"}
    assert results(await export_runs(store, out)) == {file.name: "updated"}
    written = json.loads((out / file.name).read_text())
    assert (written["state"], written["failure_reason"]) == ("failed", failed.failure_reason)
    [late] = await import_runs(store, put(old, name, state="completed"), TERMS)
    assert "says completed, but the run had ended here as failed" in late.note


async def test_a_second_import_brings_later_news_of_an_open_run(store, old):
    await import_runs(store, put(old, "abandoned"), TERMS)
    file = put(old, "abandoned", state="completed", exit_code=0)
    file.with_suffix(".log").write_text("done")
    before = contents(old)
    assert results(await export_runs(store, old)) == {file.name: "skipped"}
    assert contents(old) == before
    assert results(await import_runs(store, file, TERMS)) == {file.name: "updated"}
    run = await runs.by_id(store.read, "abandoned")
    assert (run.state, run.exit_code, run.imported["state"]) == ("completed", 0, "completed")
    assert await transcript_of(store, "abandoned") == b"done"


@pytest.mark.parametrize("files_written", [2, 3])
async def test_a_full_disk_half_way_leaves_nothing_torn_and_a_repeat_finishes(
    store, out, monkeypatch, files_written
):
    async def break_and_repeat(move):
        room = [None] * files_written

        def fsync(_):
            if not room:
                raise OSError("No space left on device")
            room.pop()

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            with pytest.raises(OSError, match="No space"):
                await move()
        assert not out.exists() or contents(out).items() < contents(SAMPLES).items()
        assert "skipped" not in results(await move()).values()

    await break_and_repeat(lambda: import_runs(store, SAMPLES, TERMS))
    assert len(os.listdir(store.folder / "runs")) == 7
    await break_and_repeat(lambda: export_runs(store, out))
    assert contents(out) == contents(SAMPLES)


async def test_export_leaves_alone_what_is_not_its_own(store, out):
    await import_runs(store, SAMPLES, TERMS)
    out.mkdir()
    (out / "audit-ok.json").write_text('{"name": "a package"}')
    (out / "docs-pr.log").write_text("my notes")
    (out / "too-slow.json").write_text(json.dumps(sample("too-slow", command="another run")))
    theirs = contents(out)
    skipped = [each.note for each in await export_runs(store, out) if each.result == "skipped"]
    assert sorted(note.split()[0] for note in skipped) == sorted(theirs)
    assert theirs.items() < contents(out).items()
    assert len(contents(out)) == len(theirs) + 2 * 4


async def test_a_run_of_our_own_is_exported_while_open_and_comes_back_cancelled(
    app, machine, out, tmp_path
):
    machine.action("backup", "exec sleep 600", 'role = "Cron"')
    app.adopt(loading.load(machine.file))
    run = (await app.runner.start(app.settings.catalogue.launch("backup"), Request("terminal"))).run
    await export_runs(app.store, out)
    assert json.loads((out / "backup-1.json").read_text())["state"] == "started"

    await app.runner.cancel(run, "a test")
    async with asyncio.timeout(30):
        while (await reconciler.reconcile_one(app.store, run, mark_failed=False)).run.is_open:
            await asyncio.sleep(0.02)
    assert results(await export_runs(app.store, out)) == {"backup-1.json": "updated"}
    written = json.loads((out / "backup-1.json").read_text())
    assert written.keys() == sample("audit-ok").keys()
    assert (written["state"], written["failure_reason"]) == ("failed", "cancelled in runvigil")
    assert (written["role"], written["transcript"]) == ("Cron", "out/backup-1.log")

    assert results(await import_runs(app.store, out, TERMS)) == {"backup-1.json": "unchanged"}
    async with open_store(tmp_path / "elsewhere") as elsewhere:
        await import_runs(elsewhere, out, TERMS)
        assert (await runs.by_id(elsewhere.read, "backup-1")).state == "cancelled"
        assert results(await export_runs(elsewhere, out)) == {"backup-1.json": "unchanged"}


async def test_a_wrong_path_is_refused(store, old):
    with pytest.raises(Refusal, match="No such folder or file"):
        await import_runs(store, old / "missing", TERMS)
    with pytest.raises(Refusal, match=r"No \.json record"):
        await import_runs(store, old, TERMS)
    with pytest.raises(Refusal, match="Not a folder"):
        await export_runs(store, put(old, "audit-ok"))
