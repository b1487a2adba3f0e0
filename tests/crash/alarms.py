"""The tally of runvigil's own alarms, and of the due runs that they count as not run."""

import re
from collections import Counter
from itertools import accumulate, pairwise
from math import inf

from tests.crash.reading import ALARM, ALARM_IS_OVER


def by_incident(incidents, claims):
    """Each incident with what was said from its start to the next one's. The first is None."""
    starts = [-inf, *(incident.began for incident in incidents), inf]
    for incident, (first, last) in zip([None, *incidents], pairwise(starts), strict=True):
        yield (
            incident,
            without_repeats([claim for claim in claims if first <= claim.text.at < last]),
        )


def without_repeats(claims):
    """A repeat is marked, and follows the same claim that arrived unacknowledged."""
    kept, in_doubt = [], set()
    for claim in claims:
        what = claim.says, claim.not_run
        if not (claim.text.is_a_repeat and what in in_doubt):
            kept.append(claim)
        in_doubt = in_doubt - {what} if claim.text.is_acknowledged else in_doubt | {what}
    return kept


def wrong_alarms(incident, claims):
    """An incident has one alert and then one all-clear. One that is soon over may have none."""
    trouble = incident and incident.trouble
    name, cause = (trouble.name, trouble.stops_writes) if trouble else ("no trouble", None)
    alarms = [claim for claim in claims if claim.says in (ALARM, ALARM_IS_OVER)]
    for claim in alarms:
        if not (cause and re.search(cause, claim.text.text)):
            yield f"a cause that {name} is not: {claim.text.text!r}"
    told = [claim.says for claim in alarms]
    if told != [ALARM, ALARM_IS_OVER] and (told or (trouble and trouble.until_the_alarm)):
        yield f"{name}: {[claim.text for claim in alarms]}"


def told_as_not_run(claims):
    told = Counter()
    for claim in claims:
        told.update(dict(claim.not_run))
    return told


def miscounted_times(incident, claims, gaps, name):
    """An all-clear counts whole gaps in a row, and among them any in which its alert came.

    Each of `gaps` is when the runs before and after it were triggered, and its number of times.
    Outside an alarm, times that the next run makes up for within `grace` are no news.
    """
    told = told_as_not_run(claims)[name]
    alerted_at = next((claim.text.at for claim in claims if claim.says == ALARM), None)
    if alerted_at is None:
        own, needed = [], []
    else:
        own = [gap for gap in gaps if incident.began <= gap[1] and gap[0] <= claims[-1].text.at]
        needed = [n for n, gap in enumerate(own) if gap[0] <= alerted_at <= gap[1]]
        needed = needed if alerted_at < incident.ended else []
    sums = [0, *accumulate(times for *_, times in own)]
    true = {
        sums[last] - sums[first]
        for first in range(len(sums))
        for last in range(first, len(sums))
        if all(first <= n < last for n in needed)
    }
    if told not in true:
        yield f"{name}: {told} told, with gaps of {[gap[2] for gap in own]} in {incident}"
