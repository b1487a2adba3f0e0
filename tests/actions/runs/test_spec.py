"""A driver must run the very action that was frozen."""

import json
import os
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from pydantic import ValidationError

from actions.catalogue.action import Action, Proof, Relay
from actions.keeper import files
from actions.runs.folder import Spec
from tests.rig.running import finish

ECHO = "command = ['echo', '{t}']\nchoices = { t = ['~/x'] }\n"


@pytest.fixture
async def folder(machine, app):
    machine.action("job", "true")
    return app.folder(await finish(app, "job"))


async def test_a_choice_is_the_same_alone_with_a_proof_and_in_a_step(machine, app):
    machine.configure(
        f"[actions.plain]\n{ECHO}[actions.proved]\n{ECHO}proof.output = 'x'\n"
        "[actions.all]\nsteps = ['plain', 'proved']\nchoices = { t = ['~/x'] }"
    )
    for name in ("plain", "proved", "all"):
        assert (await finish(app, name, "~/x")).state == "completed"
    first_lines = [
        (machine.state / f"runs/{n}" / files.TRANSCRIPT).read_text() for n in (1, 2, 4, 5)
    ]
    assert [text.splitlines()[0] for text in first_lines] == ["~/x"] * 4


async def test_a_chosen_path_of_a_proof_still_starts_at_home(machine, app):
    machine.action("job", "date > x", "choices.t = ['~/x']\nproof.files = ['{t}']")
    assert (await finish(app, "job", "~/x")).state == "completed"


@pytest.mark.parametrize(
    "keys",
    [
        {"command": [" ", "~", os.fsdecode(b"\xff")], "extra_args": ["~/x"]},
        {"cwd": Path("/link/../x"), "prompt": Path("task.md"), "env_file": Path("$x")},
        {"schedule": "@of-a-later-release", "confirm": True},
        {"heartbeat": 600.0, "timeout": 1e10, "stop_grace": 0.001},
        {"proof": Proof().model_copy(update={"command": ["~/x"], "output": "("})},
    ],
)
def test_what_the_settings_would_change_or_refuse_is_read_back_as_it_was(folder, keys):
    spec = folder.read(files.SPEC, Spec)
    step = replace(spec.job, action=spec.job.action.model_copy(update=keys))
    spec = spec.model_copy(update={"job": replace(step, steps=[step])})
    folder.write(files.SPEC, spec)
    assert folder.read(files.SPEC, Spec).model_dump() == spec.model_dump()


@pytest.mark.parametrize(
    "place",
    [
        "action",
        "action proof",
        "action relay",
        "action prompts",
        "steps 0 action proof",
        "casting routing roles",
        "casting routing table",
        "casting models",
    ],
)
def test_a_key_of_another_release_is_ignored_at_any_depth(folder, place):
    spec = folder.read(files.SPEC, Spec)
    step = replace(spec.job, action=spec.job.action.model_copy(update={"relay": Relay(to="pm")}))
    folder.write(files.SPEC, spec := spec.model_copy(update={"job": replace(step, steps=[step])}))
    stored = json.loads((folder.path / files.SPEC).read_text())
    path = [int(key) if key.isdigit() else key for key in place.split()]
    reduce(getitem, path, stored["job"])["novel"] = {"a": 1}
    (folder.path / files.SPEC).write_text(json.dumps(stored))

    assert folder.read(files.SPEC, Spec).model_dump() == spec.model_dump()
    with pytest.raises(ValidationError, match="novel"):
        Action(novel=1)


@pytest.mark.parametrize("action", [5, [], {"command": 5}, {"cwd": None, "novel": 1}])
def test_a_spec_with_a_wrong_type_is_still_torn(folder, action):
    stored = json.loads((folder.path / files.SPEC).read_text())
    stored["job"]["action"] = action
    (folder.path / files.SPEC).write_text(json.dumps(stored))
    assert folder.read(files.SPEC, Spec) is None
