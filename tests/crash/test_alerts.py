"""Planted faults in an alert chat, each of which the crash tests must find."""

from types import SimpleNamespace

import pytest

from tests.crash import alarms
from tests.crash.alerts import Alerts, Result
from tests.crash.reading import REPEAT, Text, read_all
from tests.crash.troubles import NO_BLOCKS, Incident
from tests.fleet_crash import silences
from tests.fleet_crash.faults import LINK_CUT
from tests.fleet_crash.storm import Blow

UNTRUE, MISCOUNTED, RANG = "untrue or missing alerts", "failures miscounted", "second rings"
TWENTY_FAILURES = "FPFP" + "FP" * 18 + "PPPP"
"""The fifth pass in a row is tick-44."""


def alert(number, more=""):
    return f"❌ tick-{number} failed: exit 3\n{more}heartbeat 08:07:02 · no output"


def edit(text):
    return Text(text, 0, is_an_edit=True)


def recovered(number, failures):
    return f"✅ tick-{number} recovered after {failures} since 08:07\nThe last failure: exit 3"


def steady(failures):
    return f"✅ tick-44 is steady again: 5 passes in a row, after {failures} failures since 08:07"


def found(outcomes, *chat, shown=None, doubts=0, **more):
    """The counts that are not 0. tick-1 has the first of the outcomes."""
    alerts = Alerts(
        [Result("tick", f"tick-{n}", each == "F", **more) for n, each in enumerate(outcomes, 1)]
    )
    claims, unreadable = read_all(Text(t, 0) if isinstance(t, str) else t for t in chat)
    for claim in claims:
        alerts.hear(claim)
    shown = ["failing"] * outcomes.endswith("F") if shown is None else shown
    problems = [{"subject": "tick", "kind": kind} for kind in shown]
    faults = alerts.faults(problems, {"tick": outcomes.count("F")}, doubts)
    return {name for name, cases in (faults | {"unreadable": unreadable}).items() if cases}


def test_an_all_clear_with_the_true_count_tells_twenty_failures():
    assert found(TWENTY_FAILURES, steady(20)) == set()


@pytest.mark.parametrize("count", [999, 21, 19])
def test_any_other_count_tells_none_of_them(count):
    assert found(TWENTY_FAILURES, steady(count)) == {MISCOUNTED}


def test_an_alert_counts_the_failures_up_to_its_latest_run():
    def counting(count):
        return edit(alert(1, f"{count} failures in a row since 08:07 · latest tick-3\n"))

    assert found("FFF", alert(1), counting(3)) == set()
    assert found("FFF", alert(1), counting(2)) == {MISCOUNTED}
    assert found("FFF", alert(1)) == {MISCOUNTED}
    assert found("FFFF", alert(1), counting(3)) == {MISCOUNTED}


def test_a_lost_alert_is_found():
    assert found("PF", alert(2)) == set()
    assert found("PF") == {UNTRUE}
    assert found("FP") == {MISCOUNTED}
    assert found("FPF", alert(1), recovered(2, "1 failure")) == {UNTRUE}


def test_a_lost_all_clear_is_found():
    assert UNTRUE in found("FP", alert(1))


def test_a_second_ring_is_found_unless_it_is_a_marked_repeat_with_a_cause():
    again = f"{alert(1)}\n{REPEAT}"
    assert found("F", alert(1), alert(1), doubts=1) == {RANG}
    assert found("F", alert(1), again) == {RANG}
    assert found("F", alert(1), again, doubts=1) == set()
    second = alert(1, "2 failures in a row since 08:07 · latest tick-2\n")
    assert found("FF", alert(1), second) == {RANG}
    assert RANG in found("FP", alert(1), *[recovered(2, "1 failure")] * 2)


def test_a_false_all_clear_as_the_last_word_is_found():
    assert UNTRUE in found("F", alert(1), recovered(1, "1 failure"))
    assert UNTRUE in found("F", alert(1), recovered(7, "1 failure"))
    overtaken = edit(alert(3, "2 failures since 08:07, with passes between\n"))
    assert found("FPF", alert(1), overtaken) == set()
    assert UNTRUE in found("FPF", alert(1), overtaken, recovered(2, "1 failure"))


def test_an_alert_for_a_run_that_passed_is_found():
    assert UNTRUE in found("P", alert(1))


def test_a_status_that_is_greener_or_redder_than_the_truth_is_found():
    assert found("F", alert(1), shown=[]) == {"wrong problems in status"}
    assert found("P", shown=["failing"]) == {"wrong problems in status"}


def test_a_digest_counts_for_each_of_its_jobs():
    assert found("FF", "❌ 2 runs failed\nkilled: by a signal: tick-2 ×2") == set()
    assert found("FF", "❌ 1 runs failed\nexit 3: tick-2") == {MISCOUNTED}


@pytest.mark.parametrize(
    "text",
    [
        "Something has happened to tick-1",
        "❌ 2 runs failed\nexit 3: tick-1",
        "❌ 1 runs failed\nexit 3: tick-1 and 1 more",
        alert(1, "many failures since 08:07\n"),
        alert(1, "1 failure since 08:07\n2 failures since 08:07\n"),
    ],
)
def test_a_text_that_cannot_be_read_is_an_error_and_tells_nothing(text):
    assert found("F", text) == {"unreadable", UNTRUE}


def test_only_a_digest_cannot_tell_of_a_lapse():
    digest, wrong = "❌ 1 runs failed\nexit 3: tick-1", "wrong problems in status"
    assert found("F", digest, shown=[], may_lapse=True) == set()
    assert wrong in found("F", digest, shown=[])
    assert wrong in found("F", alert(1), shown=[], may_lapse=True)


def test_a_failure_lapses_only_where_a_clock_was_set_a_day_ahead():
    lapsed = edit(alert(1, "It no longer counts, after a day.\n"))
    assert found("F", alert(1), lapsed, shown=[], may_lapse=True) == set()
    assert UNTRUE in found("F", alert(1), lapsed)
    assert RANG in found("F", alert(1), lapsed, alert(1), may_lapse=True)


def test_a_transcript_is_lost_only_on_a_full_disk():
    lost = "⚠️ tick-1 could not write its transcript: No space left"
    over = "✅ tick-1 has completed\nIt was broken from 08:07: could not write its transcript: No"
    assert found("P", lost, over, may_lose_output=True) == set()
    assert UNTRUE in found("P", lost, may_lose_output=True)
    assert UNTRUE in found("P", lost, over)


@pytest.mark.parametrize(
    ("told", "is_true"), [(8, True), (9, True), (11, True), (0, False), (1, False), (12, False)]
)
def test_an_alarms_all_clear_counts_the_times_that_its_trouble_has_cost(told, is_true):
    over = "✅ all clear: runvigil works again, after 9 s"
    over += f"\nDue meanwhile, and not run:\ntick: {told} times, from 08:07" * bool(told)
    alarm = "🚨 runvigil cannot do its job: the disk is full"
    claims, _ = read_all([Text(alarm, 110), Text(over, 130)])
    gaps = [(80, 90, 4), (98, 102, 1), (102, 120, 8), (122, 128, 2), (140, 144, 1)]
    incident = Incident(NO_BLOCKS, 100, 0, 119)
    assert (not [*alarms.miscounted_times(incident, claims, gaps, "tick")]) == is_true


SILENT, BACK = "📡 web1 is silent: last seen 08:07", "✅ web1 is back"


@pytest.mark.parametrize(
    ("chat", "counts"),
    [
        ({115: SILENT, 142: BACK}, set()),
        ({104: SILENT, 142: BACK}, {UNTRUE, RANG}),
        ({115: SILENT, 120: BACK}, {UNTRUE, RANG}),
        ({115: SILENT}, {UNTRUE}),
        ({115: SILENT, 120: SILENT, 142: BACK}, {RANG}),
    ],
)
def test_a_silence_is_told_once_and_for_as_long_as_its_machine_is_cut_off(chat, counts):
    host, alerts = SimpleNamespace(name="web1"), Alerts([])
    storm = SimpleNamespace(hub=object(), blows=[Blow(LINK_CUT, host, 100, 140)])
    claims, _ = read_all(Text(text, at) for at, text in chat.items())
    for incident in silences.incidents(storm, host, claims, heard=[]):
        alerts.add("web1", incident)
    for claim in claims:
        alerts.hear(claim)
    assert {name for name, cases in alerts.faults([], {}, 0).items() if cases} == counts
