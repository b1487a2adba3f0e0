"""A driver must run the very action that was frozen."""

import json
import os
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from pydantic import ValidationError

from actions.catalogue.action import Action, Proof
from actions.keeper import files
from actions.kinds.loading import thaw
from bot.settings import loading
from store import codec
from tests.rig.installation import CHECKOUT
from tests.rig.running import finish

ECHO = "command = ['echo', '{t}']\nchoices = { t = ['~/x'] }\n"


RELEASED = CHECKOUT / "tests/released/0.1.0/state/runs"
OF_AN_AGENT = RELEASED / "5/spec.json"


@pytest.fixture
def catalogue(machine):
    machine.configure("[actions]\njob.command = ['true']\nall.steps = ['job']")
    return loading.load(machine.file).catalogue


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


def stored(launch):
    return codec.dump(launch.frozen())


@pytest.mark.parametrize(
    "keys",
    [
        {"command": [" ", "~", os.fsdecode(b"\xff")]},
        {"cwd": Path("/link/../x"), "env_file": Path("$x")},
        {"schedule": "@of-a-later-release", "confirm": True},
        {"heartbeat": 600.0, "timeout": 1e10, "stop_grace": 0.001},
        {"proof": Proof().model_copy(update={"command": ["~/x"], "output": "("})},
    ],
)
def test_what_the_settings_would_change_or_refuse_is_read_back_as_it_was(catalogue, keys):
    pipeline = catalogue.launch("all")
    step = replace(pipeline.steps[0], action=pipeline.steps[0].action.model_copy(update=keys))
    frozen = stored(replace(pipeline, steps=[step]))
    assert stored(thaw(frozen)) == frozen


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("job", "action"),
        ("job", "action proof"),
        ("all", "steps 0 action proof"),
    ],
)
def test_a_key_of_another_release_is_ignored_at_any_depth(catalogue, name, place):
    frozen, newer = stored(catalogue.launch(name)), stored(catalogue.launch(name))
    path = [int(key) if key.isdigit() else key for key in place.split()]
    reduce(getitem, path, newer)["novel"] = {"a": 1}
    assert {**stored(thaw(newer)), "secrets": []} == {**frozen, "secrets": []}
    with pytest.raises(ValidationError, match="novel"):
        Action(novel=1)


@pytest.mark.parametrize("action", [5, [], {"command": 5}, {"cwd": None, "novel": 1}])
def test_a_spec_with_a_wrong_type_is_still_torn(catalogue, action):
    with pytest.raises(ValueError, match=r"no kind|validation error"):
        thaw(stored(catalogue.launch("job")) | {"action": action})


@pytest.mark.parametrize(
    "file", sorted({*RELEASED.glob("*/spec.json")} - {OF_AN_AGENT}), ids=lambda f: f.parent.name
)
def test_the_specs_of_the_first_release_are_read(file):
    frozen = json.loads(file.read_text())["job"]
    launch = thaw(frozen)
    assert getattr(launch.action, launch.action.kind) == frozen["action"][launch.action.kind]
