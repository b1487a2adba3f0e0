from collections import Counter

import pytest

from tests.crash.counted import failures_counted, times_told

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
    notices = [*((times, True) for times in alone), *((times, False) for times in digested)]
    assert times_told(notices, Counter(heard)) == told


def test_a_digest_does_not_reach_past_a_notice_that_went_alone():
    notices = [(5, False), (1, True), (3, False), (11, False), (1, True), (8, False)]
    assert times_told(notices, Counter([5, 1, 14, 1, 8])) == 29


ALERT = "❌ tick-2 failed: exit 3"
FLAPS = "🔀 tick is flapping: 3 of its last 10 runs failed\n2 failures since 08:07"
REASON = "\nThe last failure: exit 3"


def steady(after):
    return f"✅ tick-5 is steady again: 5 passes in a row, after {after} since 08:07"


def recovered(after):
    return f"✅ tick-5 recovered after {after} since 08:07"


@pytest.mark.parametrize(
    ("chat", "counted"),
    [
        ([], set()),
        ([FLAPS], {4, 6}),
        ([FLAPS, steady("2 failures")], {2, 4}),
        ([FLAPS, steady("1 failure")], {4}),
        ([ALERT], set()),
        ([ALERT, recovered("2 failures")], {2, 4}),
        ([ALERT, recovered("1 failure")], set()),
        ([recovered("2 failures")], set()),
        ([recovered("1 failure") + REASON], {4}),
        (["❌ tick-6 failed: exit 3\n1 failure in a row"], {6}),
    ],
)
def test_a_schedule_has_told_only_the_failures_that_it_counts_and_that_rang(chat, counted):
    ends = [(f"tick-{n}", "completed" if n in (3, 5) else "failed") for n in range(1, 7)]
    assert set(failures_counted(ends, chat)) == {f"tick-{n}" for n in counted}
