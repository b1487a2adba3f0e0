from collections import Counter

import pytest

from tests.simulation import events
from tests.simulation.planted import CAUGHT_BY, planted
from tests.simulation.playing import kind_of, play, shrunk
from tests.simulation.scenarios import draw
from tests.simulation.stage import staged

SEEDS = range(1, 201)
ONCE_FAILED = 1238, 3090, 41145, 42911
KINDS = "failing", "flapping", "clean-up", "late", "stuck", "shrunk", "stalled", "silent", "fault"
WORDS = "all-clear", "set aside", "edit", "repeat"
ENDS = "passed", "failed", "skipped", "cancelled", "lost"
OTHERS = "retry", "cron line", "digest", "killed in a send", "killed after a commit"


def test_all_checks_hold_and_every_kind_of_event_and_problem_is_reached():
    reached = Counter()
    with staged() as stage:
        for seed in (*SEEDS, *ONCE_FAILED):
            breach, counts = play(stage, draw(seed))
            assert breach is None, f"To replay it: python -m tests.simulation --seed {seed}"
            reached += counts
    wanted = [*events.HANDLERS, *OTHERS, *(f"run {end}" for end in ENDS)]
    wanted += [*(f"wrong: {kind}" for kind in KINDS), *(f"told: {word}" for word in WORDS)]
    assert [what for what in wanted if not reached[what]] == []


@pytest.mark.parametrize("fault", CAUGHT_BY)
def test_a_planted_fault_is_caught(fault):
    seed, breach = CAUGHT_BY[fault]
    with staged() as stage:
        assert play(stage, draw(seed))[0] is None
        with planted(fault):
            assert kind_of(play(stage, draw(seed))[0]) == breach


def test_a_seed_replays_exactly_whatever_was_played_before():
    logs = {seed: ([], []) for seed in SEEDS[:8]}
    with staged() as stage:
        for seed, (first, _) in logs.items():
            play(stage, draw(seed), first.append)
        for seed, (_, second) in reversed(logs.items()):
            play(stage, draw(seed), second.append)
    assert all(first and first == second for first, second in logs.values())


def test_a_scenario_that_fails_is_shrunk_to_what_matters():
    seed, breach = CAUGHT_BY["alert_after_is_ignored"]
    with staged() as stage, planted("alert_after_is_ignored"):
        short = shrunk(stage, draw(seed))
        assert kind_of(play(stage, short)[0]) == breach
    assert len(short.jobs) == 1
    assert len(short.events) <= 2 < len(draw(seed).events)
