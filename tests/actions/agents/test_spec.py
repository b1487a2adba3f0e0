"""The frozen actions of the kinds that features bring."""

import pytest

from bot.settings import loading
from tests.actions.runs import test_spec
from tests.actions.runs.test_spec import stored

EVERY_KIND = """
    [openclaw]
    token = "made-up"
    [actions]
    job.command = ["true"]
    all.steps = ["job"]
    ask.relay = { to = "pm", message = "m" }
    loop = { cycle = "task", agent = "codex", cwd = "." }
"""


@pytest.fixture
def catalogue(machine):
    machine.configure(EVERY_KIND)
    return loading.load(machine.file).catalogue


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("ask", "action relay"),
        ("loop", "action prompts"),
        ("loop", "tiers routing roles"),
        ("loop", "tiers routing table"),
        ("loop", "tiers models"),
    ],
)
def test_a_key_of_another_release_is_ignored_at_any_depth(catalogue, name, place):
    test_spec.test_a_key_of_another_release_is_ignored_at_any_depth(catalogue, name, place)


@pytest.mark.parametrize("file", [test_spec.OF_AN_AGENT], ids=["5"])
def test_the_specs_of_the_first_release_are_read(file):
    test_spec.test_the_specs_of_the_first_release_are_read(file)


def test_a_spec_holds_only_the_data_of_its_own_kind(catalogue):
    frozen = stored(catalogue.launch("job"))
    assert {"tiers", "route", "steps"}.isdisjoint(frozen)
    assert {"agent", "relay", "cycle", "steps", "model"}.isdisjoint(frozen["action"])
