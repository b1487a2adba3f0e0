"""What any release has stored must open, whole, in this one. The folders are never edited."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.answers import answers

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/answers.json"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request, machine):
    shutil.copytree(request.param / "state", machine.state)
    machine.configure((request.param / "actions.toml").read_text(), top="keep = '36000d'")
    return request.param


def narrowed(found, expected):
    """A later release may add fields."""
    if isinstance(expected, dict):
        return {key: narrowed(found[key], inner) for key, inner in expected.items()}
    if isinstance(expected, list):
        return [narrowed(*pair) for pair in zip(found, expected, strict=True)]
    return found


def test_there_is_a_release_to_open():
    assert RELEASES


def test_every_record_entry_and_transcript_is_found(machine, release):
    expected = json.loads((release / "answers.json").read_text())
    assert narrowed(answers(machine), expected) == expected


def test_its_waiting_alert_is_sent_its_schedule_is_paused_and_its_pipeline_resumes(
    machine, release
):
    machine.api.flood_control = False
    machine.api.next_update_id += 100  # The folder remembers the first ones as handled.
    machine.serve()
    machine.api.wait_message("untold failed: exit 3")
    record = machine.ask("/status release-2", "publish-4 failed", "paused: backup")
    machine.touch("fixed")
    machine.tap(record, "Resume", "completed", "backup-3", "snapshot 7")
    assert not machine.api.matching("self-test")
