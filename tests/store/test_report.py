"""A report keeps what a kind has put in it, though the core does not know those keys."""

import pytest

from actions.keeper.files import PROGRESS
from actions.runs.folder import Progress, RunFolder
from store import codec
from store.report import Report


def test_a_kinds_keys_are_stored_beside_the_others_and_come_back_untouched():
    question = {"kind": "gap", "options": ["stop"], "gaps": [{"part": 1}], "loop": 2}
    report = codec.load(Report, {"phase": "working", "model": "small", "question": question})
    assert report.extra == {"model": "small"}
    stored = codec.dump(report, defaults=False)
    assert stored.pop("question").items() >= question.items()
    assert stored == {"phase": "working", "model": "small"}


def test_an_update_keeps_what_it_does_not_state():
    before = Report(pid=7, phase="planning", extra={"model": "small", "session_id": "s"})
    after = before.updated(Report(phase="working", extra={"model": "big"}))
    assert after == Report(pid=7, phase="working", extra={"model": "big", "session_id": "s"})


@pytest.mark.parametrize(("value", "is_read"), [("1.5", True), ("NaN", False), ("1e999", False)])
def test_a_number_that_the_store_could_not_query_makes_a_progress_file_torn(
    tmp_path, value, is_read
):
    (tmp_path / PROGRESS).write_text(f'{{"own": {value}}}')
    assert bool(RunFolder(tmp_path).read(PROGRESS, Progress)) == is_read


@pytest.mark.parametrize(
    ("written", "is_a_batch"),
    [
        ('{"resumable": true, "phase": "task 1 of 2, a", "tasks_done_before": 0}', True),
        ('{"resumable": true, "phase": "task 1 of 2, a", "tasks_done_before": 3}', True),
        ('{"resumable": true, "phase": "build, step 1 of 2"}', False),
    ],
)
def test_a_folder_of_0_2_0_tells_a_backlog_from_a_pipeline(tmp_path, written, is_a_batch):
    (tmp_path / PROGRESS).write_text(written)
    assert RunFolder(tmp_path).read(PROGRESS, Progress).report.is_a_batch is is_a_batch
