import json
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal

from actions.base.durations import DAY, MINUTE
from actions.base.local_zone import local_zone
from actions.jobs.timetable import Rule
from tests.rig.machine import wait_for

AS_IN_BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
JULY = datetime.fromisoformat("2031-07-01T12:00Z")
AT_NOON_UTC = {
    "UTC0": "12:00",
    "CST-8": "20:00",
    "<+0545>-5:45": "17:45",
    AS_IN_BERLIN: "14:00",
    ":Asia/Tokyo": "21:00",
    '"Europe/Berlin"': "12:00",
    "": "12:00",
    "nonsense": "12:00",
    "nonsense123": "12:00",
    "Europe": "12:00",
    "../x": "12:00",
    "/dev/null": "12:00",
    "\udcff": "12:00",
}


@pytest.fixture
def zone_for(monkeypatch):
    def zone_for(tz):
        patch.setenv("TZ", tz)
        time.tzset()
        return local_zone()

    with monkeypatch.context() as patch:
        patch.setattr(tzlocal, "get_localzone", tzlocal.reload_localzone)
        yield zone_for
    time.tzset()
    tzlocal.reload_localzone()


@pytest.mark.parametrize(("tz", "shown"), AT_NOON_UTC.items(), ids=map(ascii, AT_NOON_UTC))
def test_any_tz_gives_the_machines_time(zone_for, tz, shown):
    local = JULY.astimezone(zone_for(tz))
    assert (f"{local:%H:%M}", local.timestamp()) == (shown, JULY.timestamp())


@pytest.mark.parametrize(
    ("tz", "stored"),
    {
        "Europe/Berlin": "0 2 * * * in Europe/Berlin",
        ":UTC": "0 2 * * * in UTC",
        AS_IN_BERLIN: f"0 2 * * * in TZ='{AS_IN_BERLIN}'",
    }.items(),
)
def test_the_stored_rule_depends_on_nothing_but_the_setting(zone_for, tz, stored):
    assert str(Rule(zone_for(tz), "0 2 * * *")) == stored


@pytest.mark.parametrize("day", ["2031-03-29T12:00Z", "2031-10-25T12:00Z"])
@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *", "*/20 * * * *"])
def test_a_posix_rule_changes_the_clocks_as_the_named_zone_does(zone_for, cron, day):
    ruled, named = Rule(zone_for(AS_IN_BERLIN), cron), Rule(ZoneInfo("Europe/Berlin"), cron)
    start = int(datetime.fromisoformat(day).timestamp())
    for now in range(start, start + DAY, 10 * MINUTE):
        assert ruled.after(now) == named.after(now)


@pytest.mark.parametrize("tz", ["CST-8", '"Europe/Berlin"', ":/etc/localtime"])
def test_the_verbs_and_the_service_work_in_it(machine, tz):
    machine.env["TZ"] = tz
    machine.action("job", "true", "schedule = '30 2 * * *'")
    done = machine.run("run", "job", "--wait")
    assert (done.returncode, "Warning" in done.stderr) == (0, False)
    machine.serve()
    machine.ask("/status", "02:30")
    [(mark,)] = wait_for(lambda: machine.rows("SELECT value FROM marks WHERE kind = 'next'"))
    _, due = json.loads(mark)
    clock = f"import time; print(time.strftime('%H:%M', time.localtime({due})))"
    assert machine.run("exec", "--", "python", "-c", clock).stdout == "02:30\n"
