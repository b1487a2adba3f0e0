"""Holds each alert of a silence against the faults, and against what the hub has surely heard."""

from itertools import groupby

from tests.fleet_crash.storm import SILENT_AFTER
from tests.simulation.checks import ALL_CLEAR, Incident

HELLO = SILENT_AFTER / 6
REDIAL = 8
"""After its own fault, a machine may take this long to give up its old line and dial again."""
DELIVERY = 10
"""The hub may take this long, of the time in which it is up, to get an alert into the chat."""

_STEP = 0.1


def incidents(storm, host, claims, heard):
    """The silences that were told and that its faults have earned. Each lasts as its fault does.

    Whether a fault is long enough depends on the timing, so only the first cut must be told.
    `heard` has spans of time within each of which the hub has heard the machine.
    """
    found, incident = [], None
    for claim in (claim for claim in claims if claim.about == host.name):
        at, is_over = claim.text.at, claim.says == ALL_CLEAR
        is_new = not (incident or (is_over and found and claim.text.is_a_repeat))
        if is_new and _is_earned(storm, host, at, heard):
            found.append(incident := Incident({"silent"}, at, _away_until(storm, host, at)))
        if is_over:
            incident = None
        elif incident:
            incident.ended = max(incident.ended, at)
    return found


def untold(storm, claims):
    first = storm.blows[0]
    alerts = (c.text.at for c in claims if (c.about, c.says) == (first.host.name, "silent"))
    if not any(first.began < at <= first.ended for at in alerts):
        yield f"the silence of {first.host.name}"


def _outages(storm, host, before):
    return [b for b in storm.blows if b.host is host and b.fault.interrupts and b.began < before]


def _moments_up(storm, until):
    """Of the hub, in the last five minutes."""
    hubs = _outages(storm, storm.hub, until)
    moments = (until - n * _STEP for n in range(int(300 / _STEP)))
    return [at for at in moments if not any(b.began <= at <= b.ended for b in hubs)][::-1]


def _away_until(storm, host, told_at):
    """A fault that had begun before the alert was worded keeps the machine unheard to its end.

    That end is noted a moment after the line is back.
    """
    worded_at = _moments_up(storm, told_at)[-int(DELIVERY / _STEP)]
    return max([told_at, *(blow.ended - 1 for blow in _outages(storm, host, worded_at))])


def _is_earned(storm, host, told_at, heard):
    """It takes a fault of the machine itself, for that long of the time in which the hub is up."""
    own, up = _outages(storm, host, told_at), _moments_up(storm, told_at)

    def is_away(n):
        """It was last heard up to a hello before its fault."""
        first, last = (
            up[max(0, n - int(REDIAL / _STEP))],
            up[min(n + int(HELLO / _STEP), len(up) - 1)],
        )
        return any(blow.began <= last and first <= blow.ended for blow in own)

    needed = int((SILENT_AFTER - HELLO) / _STEP)
    for was_away, stretch in groupby(range(len(up)), is_away):
        for end in [*stretch][needed:] if was_away else ():
            is_recent = len(up) - end <= DELIVERY / _STEP
            if is_recent and not any(up[end - needed] < a and b < up[end] for a, b in heard):
                return True
    return False
