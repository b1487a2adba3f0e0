import pytest

from tests.crash.storm import TIMEOUT, Storm
from tests.crash.tally import Tally
from tests.crash.troubles import AWAY, LONG_LOCK, NO_BLOCKS
from tests.rig.small_disk import on_a_small_disk


def weather(machine, *troubles):
    storm = Storm(machine, seed=1)
    for trouble in troubles:
        storm.suffer(trouble)
    while len(storm.kills) < 3:
        storm.round()
    storm.calm_down(TIMEOUT)
    tally = Tally(storm)
    faults = {name: cases for name, cases in tally.faults().items() if cases}
    assert not faults, faults
    assert {"completed", "failed"} <= {run.state for run in tally.runs}


def test_a_brief_storm_with_the_package_away_and_the_database_locked(machine):
    weather(machine, AWAY, LONG_LOCK)


@pytest.mark.parametrize("case", ["blocks"])
@on_a_small_disk
def test_a_brief_storm_on_a_full_disk(machine, case):
    weather(machine, NO_BLOCKS)
