from dataclasses import replace

import pytest

from tests.simulation.checks import ALL_CLEAR, Channel, Incident, Truth, View, Word, breaches

ALERT = Word("backup", "failing", 1.5, failures=1, can_be_edited=True)
RECOVERED = Word("backup", ALL_CLEAR, 31, failures=20)


def twenty_failures(**how):
    incident = Incident({"failing"}, 1, 30, failures=list(range(1, 21)), **how)
    return Truth([incident], causes=[1])


def still_failing():
    return Truth([Incident({"failing"}, 1, failures=[1, 2])], {"failing"}, causes=[1])


def found(truth, *words, views=(), history=None, starts=None, **channel):
    history = {"backup": truth.failures if history is None else history}
    channels = [Channel("Telegram", list(words), **channel)]
    said = breaches({"backup": truth}, channels, views, history, starts or {})
    return [breach.partition(":")[0] for breach in said]


def test_an_alert_and_its_all_clear_with_the_right_count_pass():
    assert found(twenty_failures(), ALERT, RECOVERED) == []


def test_what_came_and_went_in_an_outage_may_be_one_all_clear():
    assert found(twenty_failures(), RECOVERED) == []


@pytest.mark.parametrize("count", [0, 19, 21, 999])
def test_any_other_count_excuses_no_failure(count):
    assert found(twenty_failures(), replace(RECOVERED, failures=count)) == ["miscount"]


def test_failures_that_nothing_told_are_uncounted():
    assert found(twenty_failures()) == ["miscount"]


def test_what_came_and_went_under_a_mute_must_be_in_the_history():
    assert found(twenty_failures(is_owed=False)) == []
    assert found(twenty_failures(is_owed=False), history=19) == ["miscount"]


def test_an_alert_that_is_set_aside_has_counted_what_it_named_and_no_more():
    earlier, dismissed = Incident({"failing"}, 1, 2, [1]), Incident({"failing"}, 3, 9, [3])
    dismissed.is_set_aside = True
    truth, alert = Truth([earlier, dismissed], causes=[1]), Word("backup", "failing", 4)
    assert found(truth, replace(alert, failures=2)) == []
    assert found(truth, replace(alert, failures=1)) == ["miscount"]


def test_an_alert_that_can_be_edited_keeps_up_with_the_count():
    assert found(still_failing(), ALERT) == ["miscount"]
    assert found(still_failing(), ALERT, replace(ALERT, at=3, failures=2, rang=False)) == []
    assert found(still_failing(), replace(ALERT, can_be_edited=False)) == []


def test_a_word_may_be_as_old_as_the_lag_of_its_channel():
    late = replace(ALERT, at=5)
    assert found(twenty_failures(), late, RECOVERED) == ["miscount"]
    assert found(twenty_failures(), late, RECOVERED, lag=4) == []


def test_a_view_is_neither_greener_nor_redder_than_the_truth():
    told = replace(ALERT, can_be_edited=False)
    assert found(still_failing(), told, views=[View("status", {})]) == ["false green"]
    late = View("status", {"backup": {"late"}})
    assert found(twenty_failures(), RECOVERED, views=[late]) == ["false red"]


def test_the_last_word_is_true_unless_the_channel_is_out_of_reach():
    assert found(still_failing()) == ["silence"]
    assert found(still_failing(), is_reachable=False) == []
    assert "stale word" in found(twenty_failures(), ALERT)


def test_an_all_clear_before_the_end_is_untrue_even_if_the_end_has_come_since():
    assert "untrue word" in found(twenty_failures(), replace(RECOVERED, at=25))


def test_only_a_marked_repeat_after_a_send_in_doubt_may_ring_again():
    again = replace(ALERT, at=1.7)
    marked = replace(again, is_a_repeat=True)
    assert found(twenty_failures(), ALERT, again, RECOVERED, doubts=1) == ["rang twice"]
    assert found(twenty_failures(), ALERT, marked, RECOVERED) == ["rang twice"]
    assert found(twenty_failures(), ALERT, marked, RECOVERED, doubts=1) == []


def test_a_due_time_runs_once():
    assert found(Truth(), starts={"backup at 03:00": 2}) == ["ran twice"]
