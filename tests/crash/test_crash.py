from tests.crash.storm import TIMEOUT, Storm
from tests.crash.tally import Tally


def test_a_brief_storm_of_kills_loses_nothing_and_doubles_nothing(machine):
    storm = Storm(machine, seed=1)
    while storm.kills.total() < 15 or len(storm.kills) < 3:
        storm.round()
    storm.calm_down(TIMEOUT)
    tally = Tally(storm)
    assert {name: cases for name, cases in tally.faults().items() if cases} == {}
    assert {"completed", "failed"} <= {run.state for run in tally.runs}
