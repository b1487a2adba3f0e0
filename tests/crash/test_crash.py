import pytest

from tests.crash.reading import REPEAT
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
    return tally


def counts(tally):
    return {name for name, cases in tally.faults().items() if cases}


def plant_faults(tally, machine):
    """In what the storm has left, to show that no count is 0 for lack of input."""
    texts = tally.texts
    late = next(text for text in texts if "is late" in text.text)
    tally.texts = [text for text in texts if "❌" not in text.text]
    assert "untrue or missing alerts" in counts(tally)
    tally.texts = [*texts, *[late._replace(text=late.text.replace(f"\n{REPEAT}", ""))] * 2]
    assert counts(tally) == {"second rings"}
    tally.texts = texts
    machine.rows("UPDATE steps SET child = NULL")
    assert counts(tally) == {"steps not linked to their pipeline"}


def test_a_brief_storm_with_the_package_away_and_the_database_locked(machine):
    plant_faults(weather(machine, AWAY, LONG_LOCK), machine)


@pytest.mark.parametrize("case", ["blocks"])
@on_a_small_disk
def test_a_brief_storm_on_a_full_disk(machine, case):
    weather(machine, NO_BLOCKS)
