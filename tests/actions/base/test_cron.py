from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from actions.base.durations import DAY
from actions.catalogue.action import Action
from actions.jobs.timetable import Rule
from bot.settings.model import StatusPush

BERLIN = ZoneInfo("Europe/Berlin")
NIGHTS = ["2031-03-29T12:00Z", "2031-10-25T12:00Z"]


def times(cron, start="2031-01-01T00:00:01Z", zone=UTC):
    at = datetime.fromisoformat(start).timestamp()
    while True:
        yield (at := Rule(zone, cron).after(at))


@pytest.mark.parametrize(
    ("written", "plain"),
    {
        "@yearly": "0 0 1 1 *",
        "@annually": "0 0 1 1 *",
        "@monthly": "0 0 1 * *",
        "@weekly": "0 0 * * 0",
        "@daily": "0 0 * * *",
        " @Midnight ": "0 0 * * *",
        "@hourly": "0 * * * *",
        "0 4 * * sat-sun": "0 4 * * 6,7",
        "0 4 * * Mon-Sun": "0 4 * * *",
        "0 4 * * 5-0": "0 4 * * 5,6,7",
        "0 4 * * 7-1": "0 4 * * 0,1",
        "0 4 * * 7-0": "0 4 * * 0",
        "0 4 * * 0-7": "0 4 * * *",
        "0 4 * * sun-sun": "0 4 * * 0",
        "0 4 * * wed,fri-mon": "0 4 * * 0,1,3,5,6",
        "0 4 * * mon-sun/2": "0 4 * * 1,3,5,7",
        "0 22-2/2 * * *": "0 0,2,22 * * *",
        "0 4 30-2 nov-feb *": "0 4 1,2,30,31 1,2,11,12 *",
        "00\t004  * * 07": "0 4 * * 0",
        "0 0 4 * * sat-sun": "0 4 * * 6,7",
    }.items(),
)
def test_a_schedule_is_read_as_a_crontab_spells_it(written, plain):
    assert Action(schedule=written).schedule == StatusPush(cron=written).cron == written
    expected = CronSim(plain, datetime(2031, 1, 1, 0, 0, 1, tzinfo=UTC))
    assert list(islice(times(written), 20)) == [t.timestamp() for t in islice(expected, 20)]


@pytest.mark.parametrize(
    ("written", "said"),
    {
        5: "or a list such as",
        "@nightly": "the nicknames are @yearly",
        "0 2 * *": "wrong number of fields",
        "0 25-2 * * *": "bad hour",
        "0 2 * * sat-sun/0": "bad day-of-week",
        "0 2 * * sat-dec": "bad day-of-week",
        "60 0 2 * * *": "bad second",
    }.items(),
)
def test_what_is_no_schedule_is_refused_with_the_cause(written, said):
    with pytest.raises(ValidationError, match=said):
        Action(schedule=written)
    with pytest.raises(ValidationError, match=said):
        Action(schedule=["@reboot", written])


def test_a_list_cannot_be_empty_and_a_push_cannot_come_at_boot():
    with pytest.raises(ValidationError, match="or a list such as"):
        Action(schedule=[])
    with pytest.raises(ValidationError, match="only an action's schedule can be @reboot"):
        StatusPush(cron="@reboot")


@pytest.mark.parametrize(
    ("cron", "night", "expected"),
    [
        ("0 30 2 * * *", NIGHTS[0], ["30 03:00:00", "31 02:30:00"]),
        ("0 30 2 * * *", NIGHTS[1], ["26 02:30:00", "27 02:30:00"]),
        ("5,45 30 2 * * *", NIGHTS[0], ["30 03:00:05", "30 03:00:45", "31 02:30:05"]),
        ("5,45 30 2 * * *", NIGHTS[1], ["26 02:30:05", "26 02:30:45", "27 02:30:05"]),
    ],
)
def test_six_fields_come_once_on_the_short_night_and_on_the_long_one(cron, night, expected):
    found = islice(times(cron, night, BERLIN), len(expected))
    assert [f"{datetime.fromtimestamp(at, BERLIN):%d %T}" for at in found] == expected


@pytest.mark.parametrize("night", NIGHTS)
@pytest.mark.parametrize("cron", ["30 * * * *", "15 30 * * * *"])
def test_an_hourly_schedule_keeps_its_pace_through_those_nights(cron, night):
    first, *_, last = islice(times(cron, night, BERLIN), 25)
    assert last - first == DAY


TERMS = st.sampled_from(["*", "1", "7", "L", "5L", "1#2", "*/2", "6-0", "5-1/2", "sat-sun", "2/3"])


@given(
    st.lists(st.just("*") | TERMS | st.tuples(TERMS, TERMS).map(",".join), min_size=5, max_size=6)
)
def test_whatever_is_accepted_has_words_and_a_next_time(fields):
    with suppress(ValidationError):
        rule = Rule(BERLIN, Action(schedule=" ".join(fields)).schedule)
        assert rule.in_words
        assert 2e9 < rule.after(2e9) < float("inf")
