from collections import Counter

import pytest

from tests.simulation import events
from tests.simulation.runs import play
from tests.simulation.scenarios import draw
from tests.simulation.stage import staged

SEEDS = range(1, 201)
KINDS = "failing", "flapping", "clean-up", "late", "stuck", "shrunk", "stalled", "silent", "fault"


@pytest.fixture
def stage():
    with staged() as stage:
        yield stage


def test_all_checks_hold_and_every_kind_of_event_and_problem_is_reached(stage):
    reached = Counter()
    for seed in SEEDS:
        breach, counts = play(stage, draw(seed))
        assert breach is None, f"To replay it: python -m tests.simulation --seed {seed}"
        reached += counts
    wanted = [*events.HANDLERS, *(f"wrong: {kind}" for kind in KINDS)]
    assert [what for what in wanted if not reached[what]] == []


def test_a_seed_replays_exactly(stage):
    first, second = [], []
    for seed in SEEDS[:5]:
        play(stage, draw(seed), first.append)
    for seed in SEEDS[:5]:
        play(stage, draw(seed), second.append)
    assert first == second
