"""What any release has stored must open, whole, in this one. The folders are never edited."""

import json
import re
import ssl
from pathlib import Path

import pytest

from actions.fleet import membership
from bot.fleet import certificate
from store import fleet
from store.database import open_store
from tests.released.answers import answers, take_in
from tests.released.scrubbing import THROWAWAY

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/answers.json"))
FOLDERS = sorted(file.parent for file in Path(__file__).parent.rglob("answers.json"))
each_folder = pytest.mark.parametrize(
    "folder", FOLDERS, ids=lambda folder: str(folder.relative_to(Path(__file__).parent))
)


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request, machine):
    take_in(machine, request.param)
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


@each_folder
def test_every_record_entry_and_transcript_is_found(machine, folder):
    take_in(machine, folder)
    expected = json.loads((folder / "answers.json").read_text())
    assert narrowed(answers(machine, expected.keys() - {"log"}), expected) == expected


@each_folder
def test_it_holds_no_path_of_the_machine_that_wrote_it(folder):
    real = re.compile(rb"/(tmp|root|var|Users|home/(?!owner\b))\b|site-packages")
    files = (file for file in folder.rglob("*") if file.is_file())
    assert [file for file in files if real.search(file.read_bytes())] == []


@pytest.mark.parametrize(
    "hub", [each for each in FOLDERS if each.name == "hub"], ids=lambda hub: hub.parent.name
)
async def test_a_hub_and_its_machine_still_know_each_other(machine, hub):
    take_in(machine, hub)
    async with open_store(machine.state) as store:
        shown, key = await certificate.of_the_hub(store)
        [known] = await fleet.machines(store.read)
    own = membership.read(hub.with_name("machine") / "state")
    assert (own.name, own.password) == (known.name, known.password) == ("web1", THROWAWAY)
    assert certificate.fingerprint(own.certificate) == certificate.fingerprint(shown)
    assert key.startswith(THROWAWAY)
    (pair := machine.home / "hub.pem").write_text(shown + key)
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(pair)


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
