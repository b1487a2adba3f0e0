from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from actions.agents.agent import errors
from actions.agents.agent.resets import Tries, stated_in
from actions.base.durations import DAY, HOUR, MINUTE
from store.cause import Cause

NOW = datetime(2026, 12, 30, 22, 10, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("words", "utc"),
    [
        ("or try again at 11:22 PM.", "2026-12-30 22:22"),
        ("or try again at 11:10 PM.", "2026-12-30 22:10"),
        ("or try again at 12:05\u202fAM.", "2026-12-30 23:05"),
        ("try again at 12:00 PM.", "2026-12-31 11:00"),
        ("try again at Jan 2nd, 2027 10:24 PM.", "2027-01-02 21:24"),
        ("You've hit your limit · resets 3am (Asia/Kolkata)", "2026-12-31 21:30"),
        ("resets Jan 3, 10:24pm (UTC)", "2027-01-03 22:24"),
        ("resets Dec 31 at 9am", "2026-12-31 08:00"),
        ("Your limit will reset at 04:30", "2026-12-31 03:30"),
        ("try again in 2 days 3 hours 5 minutes.", "2027-01-02 01:15:30"),
        ("Try again in 1h30m", "2026-12-30 23:40:30"),
        ("Please try again in 20s.", "2026-12-30 22:10:50"),
        ("Claude AI usage limit reached|1798700400", "2026-12-31 07:00"),
        ("Limit reached · resets Jan 4 at 5am (UTC)", "2027-01-04 05:00"),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01 00:00"),
        ("You will regain access on 2027-01-01.", "2026-12-31 23:00"),
        ("regain access on January 4, 2027", "2027-01-03 23:00"),
        ("regain access on Monday, 4 January 2027 at 9:30 am GMT", "2027-01-04 09:30"),
        ("regain access in 3 hours", "2026-12-31 01:10:30"),
        ("resets Jan 4 (UTC)", "2027-01-04 00:00"),
        ("resets Mon 12:00am", "2027-01-03 23:00"),
        ("resets Wednesday at 9am", "2027-01-06 08:00"),
        ("resets tomorrow at 11:30pm", "2026-12-31 22:30"),
        ("resets 5am UTC", "2026-12-31 05:00"),
        ("resets 5am (UTC-8)", "2026-12-31 13:00"),
        ("resets 5am (Etc/GMT+8)", "2026-12-31 13:00"),
        ("resets 5am PST", "2026-12-31 13:00"),
        ("resets 5am (pdt)", "2026-12-31 12:00"),
        ("resets Jan 4 at 5:30 pm ET.", "2027-01-04 22:30"),
        ("resets 5am Pacific Time", "2026-12-31 13:00"),
        ("resets 5am Asia/Tokyo.", "2026-12-31 20:00"),
        ("resets 5am CET", "2026-12-31 04:00"),
        ("resets 5am, or upgrade", "2026-12-31 04:00"),
        ("resets 5am at the latest", "2026-12-31 04:00"),
        ("resets 5am IST", None),
        ("resets 5am (Zulu)", "2026-12-31 05:00"),
        ("Your limit will reset at 2026-12-31 18:00:05", "2026-12-31 17:00:05"),
        ("try again after 2026-12-31T18:00:00.000Z", "2026-12-31 18:00"),
        ("resets at 2026-12-31T18:00:00+05:30", "2026-12-31 12:30"),
        ("It resets monthly. Try again at 11:22 PM.", "2026-12-30 22:22"),
        ("regain access on 2027-13-01", None),
        ("regain access on 0001-01-01 at 00:00 +05:00", None),
        ("try again later.", None),
        ("resets 5 times a day", None),
        ("try again at 77:99", None),
        ("resets 3pm (Nowhere/Land)", None),
        ("try again at Feb 30th, 2027 1:00 AM", None),
        ("try again at Jan 2nd, 2020 10:24 PM.", None),
        ("try again in 99999999999999999999 days", None),
    ],
)
def test_a_reset_is_read_in_the_agents_zone(words, utc):
    wanted = utc and datetime.fromisoformat(f"{utc}Z").timestamp()
    assert stated_in(words, NOW, ZoneInfo("Europe/Berlin")) == wanted


@pytest.mark.parametrize(
    "words",
    [
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "You hit your spend cap set by the owner of your workspace.",
        "Your API project has reached its spend limit.",
        "You've reached your workspace credit limit",
        "Your workspace is out of credits. Add credits to continue.",
        "You're out of usage credits",
        "You’re out of usage credits. Run /usage-credits to keep using it",
        "Your org is out of usage · contact your admin",
        "Your organization's usage credit cap is reached for this period.",
        "You've hit your org's monthly spend limit",
        "You've hit your team's shared budget. /model to switch models.",
        "Limit reached · resets Jan 4 at 5am (UTC)",
        "Opus limit reached ∙ resets 5am",
        "API Error: 400 You will regain access on 2027-01-01 at 00:00 UTC.",
    ],
)
def test_a_usage_limit_is_known_from_any_agent(words):
    assert errors.kind_of(words) == Cause.USAGE_LIMIT
    assert errors.is_plainly_a_limit(words)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Rate limit reached · resets in 20s", Cause.RATE_LIMIT),
        ("You've hit your rate limit", Cause.RATE_LIMIT),
        ("Context limit reached · /compact or /clear to continue", None),
        ("You have reached your context window limit", None),
        ("RecursionError: depth limit reached", None),
        ("Disk quota exceeded (os error 122)", None),
        ("Quota exceeded (os error 122)", None),
        ("EDQUOT: unknown error, write: quota exceeded", None),
        ("write /home/a: disc quota exceeded", None),
        ("No closing quotation", None),
        ("cannot read src/billing.py or quota.toml", None),
    ],
)
def test_another_limit_is_no_usage_limit(words, kind):
    assert errors.kind_of(words) == kind
    assert kind or not errors.is_plainly_a_limit(words)


@pytest.mark.parametrize(
    "words",
    ["Quota exceeded. Check your plan and billing details.", "insufficient_quota", "billing_error"],
)
def test_a_providers_quota_is_a_usage_limit(words):
    assert errors.kind_of(words) == Cause.USAGE_LIMIT


def test_an_ambiguous_zone_is_known_where_it_is_the_agents_own():
    wanted = datetime(2026, 12, 30, 23, 30, tzinfo=UTC).timestamp()
    assert stated_in("resets 5am IST", NOW, ZoneInfo("Asia/Kolkata")) == wanted


def test_an_alert_keeps_the_day_on_which_access_returns():
    error = f"You have reached your API usage limits. {'Read on. ' * 20}Regain access on 2027-01-01"
    assert errors.gist(error).endswith("… Regain access on 2027-01-01")


def tries(reset_at):
    retries, now, made = Tries(since=0), 0, []
    while (now := retries.next_at(reset_at(now), now)) is not None:
        made.append(now)
    return made


def test_with_no_reset_it_tries_every_half_hour_for_twelve_hours():
    assert tries(lambda _: None) == [30 * MINUTE * n for n in range(1, 25)]


def test_a_known_reset_is_waited_for_however_far_and_then_tried_ever_less_often():
    made = tries(lambda _: 3 * DAY)
    assert [at - 3 * DAY for at in made[:4]] == [1, 11, 31, 71]
    assert 0 <= made[-1] - 3 * DAY - 12 * HOUR < 30 * MINUTE


def test_a_reset_that_keeps_moving_is_not_chased_for_ever():
    assert len(tries(lambda now: now + 2)) < 40


def test_a_zone_that_is_a_deep_path_states_no_time():
    assert stated_in(f"resets 3pm ({'a/' * 1000}a)", 0, UTC) is None
