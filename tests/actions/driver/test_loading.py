"""What a driver loads: little for a command, and all of it before the worker starts."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from actions.runs.folder import DriverVerdict, RunFolder
from tests.rig.installation import PACKAGES
from tests.rig.running import finish

SAVE = """echo 'the worker' >&2; date | tee -a a.tar; echo '{"summary": "", "findings": []}' >r"""
LIGHT = "files = ['*.tar'], output = '[0-9]+', command = ['true']"
HEAVY_STANDARD = {"asyncio", "dataclasses", "hashlib", "pathlib", "sqlite3", "subprocess", "typing"}
RELEASED_SPEC = Path(__file__).parents[2] / "released/0.1.0/state/runs/3/spec.json"


def drive(folder):
    """Return what the driver imports before its worker speaks, and after."""
    command = [sys.executable, "-X", "importtime", "-P", "-E", "-m", "actions.driver", folder]
    said = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    start, _, end = said.stdout.rpartition("| site\n")[2].partition("the worker")
    return [set(re.findall(r"\| +([\w.]+)$", part, re.MULTILINE)) for part in (start, end)]


def verdict(folder):
    return RunFolder(folder).read("verdict.json", DriverVerdict)


async def imports_for(machine, app, proof):
    (machine.home / "site").mkdir()
    machine.action("job", SAVE, f"cwd = 'site'\nproof = {{ {proof} }}")
    folder = app.folder(await finish(app, "job")).path
    (folder / "verdict.json").unlink()
    imports = drive(folder)
    assert verdict(folder).passed
    return imports


async def test_a_command_with_a_proof_loads_its_own_kind_and_little_of_the_standard_library(
    machine, app
):
    early, late = await imports_for(machine, app, LIGHT)
    assert "actions.driver.proof" in early
    assert {name.partition(".")[0] for name in early} - sys.stdlib_module_names <= set(PACKAGES)
    assert early.isdisjoint(HEAVY_STANDARD)
    assert not [name for name in early if re.match(r"actions\.(runs|kinds\.(?!command))", name)]
    assert {name.partition(".")[0] for name in late} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("proof", "needed", "needless"),
    [
        ("findings = 'r'", "pydantic", "wcmatch"),
        ("only_paths = ['*']", "wcmatch", "actions.driver.answers"),
    ],
)
async def test_a_proof_that_needs_a_library_loads_it_before_the_worker_starts(
    machine, app, proof, needed, needless
):
    early, late = await imports_for(machine, app, proof)
    assert needed in early
    assert needless not in early
    assert {name.partition(".")[0] for name in late} <= sys.stdlib_module_names


@pytest.fixture
def released(tmp_path):
    folder = tmp_path / "runs/3"
    folder.mkdir(parents=True)
    (folder / "spec.json").write_text(RELEASED_SPEC.read_text().replace("/home/owner", "/"))
    return folder


def test_a_spec_of_the_first_release_is_driven(released):
    drive(released)
    assert (verdict(released).passed, verdict(released).artifact) == (True, "snapshot 7")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda spec: "{",
        lambda spec: "[]",
        lambda spec: json.dumps(spec | {"secrets": None}),
        lambda spec: json.dumps(spec | {"job": {"action": {}}}),
        lambda spec: json.dumps(spec | {"job": {"action": {"command": ["true"]}}}),
        lambda spec: json.dumps(spec | {"job": {"action": {"agent": "codex"}}}),
    ],
)
def test_a_misshapen_spec_fails_the_run_with_that_reason(released, spoil):
    file = released / "spec.json"
    file.write_text(spoil(json.loads(file.read_text())))
    drive(released)
    assert verdict(released).reason == "its spec file cannot be read"
