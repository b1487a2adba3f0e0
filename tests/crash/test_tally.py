from collections import Counter

import pytest

from tests.crash.tally import times_told

DIGESTED = [2, 2, 3, 7, 1, 2]


@pytest.mark.parametrize(
    ("alone", "digested", "heard", "told"),
    [
        ([2], DIGESTED, [2, 17], 19),
        ([2], DIGESTED, [2, 2, 17, 17], 19),
        ([], DIGESTED, [7, 10], 17),
        ([2], DIGESTED, [2], 2),
        ([2], DIGESTED, [2, 16], 2),
        ([2], DIGESTED, [2, 18], 2),
        ([2, 2], [], [2], 2),
        ([2, 3], [], [5], 0),
    ],
)
def test_missed_times_count_as_told_only_by_their_exact_number(alone, digested, heard, told):
    assert times_told(alone, digested, Counter(heard)) == told
