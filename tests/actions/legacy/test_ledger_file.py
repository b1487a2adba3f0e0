import json
from pathlib import Path

import pytest

from actions.base.durations import DAY
from actions.legacy.run_files import ImportSettings, export_runs, import_runs
from store import ledger

SAMPLE = Path(__file__).with_name("ledger.json")


async def take(app, path):
    return await import_runs(app.store, path, ImportSettings(1000, 90 * DAY, "none"))


def results(outcomes):
    return [outcome.result for outcome in outcomes]


def edited(tmp_path, edit):
    whole = json.loads(SAMPLE.read_text())
    edit(whole["sessions"])
    (file := tmp_path / "copy.json").write_text(json.dumps(whole))
    return file


async def test_a_ledger_comes_back_out_as_it_went_in_however_it_was_saved(app, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert results(await take(app, saved)) == ["added"] * 3
    assert results(await take(app, SAMPLE)) == ["unchanged"] * 3
    assert results(await export_runs(app.store, tmp_path / "out")) == ["added"] * 3
    assert json.loads((tmp_path / "out/ledger.json").read_text()) == json.loads(SAMPLE.read_text())
    assert results(await export_runs(app.store, tmp_path / "out")) == ["unchanged"] * 3


async def test_imported_work_is_judged_like_any_other(work, app):
    await take(app, SAMPLE)
    await work.start()
    await work.poll()
    [alert] = await work.told()
    assert "dev-open stalled" in alert


async def test_later_events_are_taken_in_and_never_overwritten(app, tmp_path):
    def finish(sessions):
        event = {"time": "2026-12-26T10:00:00Z", "kind": "complete", "note": "ok", "evidence": []}
        sessions[1] |= {"state": "completed", "events": [*sessions[1]["events"], event]}

    await take(app, SAMPLE)
    later = edited(tmp_path, finish).rename(tmp_path / "ledger.json")
    assert results(await export_runs(app.store, tmp_path)) == ["unchanged", "skipped", "unchanged"]
    assert results(await take(app, later)) == ["unchanged", "updated", "unchanged"]
    assert (await ledger.by_id(app.store.read, "dev-open")).state == "completed"
    assert len(await ledger.events(app.store.read, 2)) == 2


async def test_an_export_keeps_the_sessions_that_only_the_file_has(work, app, tmp_path):
    (file := tmp_path / "ledger.json").write_bytes(SAMPLE.read_bytes())
    await work.start()
    await export_runs(app.store, tmp_path)
    await work.update("a link")
    assert results(await export_runs(app.store, tmp_path)) == ["updated"]
    ids = [session["id"] for session in json.loads(file.read_text())["sessions"]]
    assert ids == ["pm-done", "dev-open", "test-next", "job"]
    assert results(await take(app, file)) == ["added", "added", "added", "unchanged"]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"role": "Boss"}, "role"),
        ({"checkpoint_at": "soon"}, "checkpoint_at"),
        ({"id": "job"}, "job"),
    ],
)
async def test_a_bad_session_is_named_and_spoils_no_other(work, app, tmp_path, wrong, named):
    await work.start()
    outcomes = await take(app, edited(tmp_path, lambda sessions: sessions[0].update(wrong)))
    assert results(outcomes) == ["skipped", "added", "added"]
    assert named in outcomes[0].note


async def test_a_torn_or_huge_ledger_is_skipped_and_never_written_over(work, app, tmp_path):
    (file := tmp_path / "ledger.json").write_bytes(torn := SAMPLE.read_bytes()[:900])
    assert "torn" in (await take(app, file))[0].note
    await work.start()
    assert results(await export_runs(app.store, tmp_path)) == ["skipped"]
    assert file.read_bytes() == torn
    with file.open("ab") as growing:
        growing.truncate(50_000_001)
    assert "50 MB" in (await take(app, file))[0].note
