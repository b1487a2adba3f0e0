"""Holds each alert of a silence against the faults, and against what the hub has surely heard."""

import re
from itertools import groupby

from tests.crash.tally import REPEAT
from tests.fleet_crash.storm import ALERT_CHAT, MACHINES, SILENT_AFTER

HELLO = SILENT_AFTER / 6
REDIAL = 8
"""After its own fault, a machine may take this long to give up its old line and dial again."""
DELIVERY = 10
"""The hub may take this long, of the time in which it is up, to get an alert into the chat."""

_STEP = 0.1


def told(storm, name):
    """The alerts and the all-clears that name a machine, each with whether it is an alert."""
    for message in storm.api.matching(chat=ALERT_CHAT):
        for said in re.split("\n(?=[📡✅❌])", message.versions[0]):
            state = re.match(r"[📡✅] (?:\w+ is|(\d) machines are) (silent|back)", said)
            # In a digest, only its first line is left, and that may name nobody.
            if state and (name in said or (state[1] and not any(n in said for n in MACHINES))):
                yield message, state[2] == "silent"


def false_ones(storm, heard):
    """`heard` has, for each host, spans of time within each of which the hub has heard it."""
    for host in storm.hosts:
        news = [*told(storm, host.name)]
        for message, is_an_alert in news:
            is_new = is_an_alert and REPEAT not in message.text and message.at > storm.began
            if is_new and not _is_earned(storm, host, message.at, heard[host]):
                yield f"{host.name} at {message.at:.1f}: {message.text!r}"
        if news and news[-1][1]:
            yield f"{host.name} is back, and the chat still has it as silent"


def untold(storm):
    first = storm.blows[0]
    alerts = (message for message, is_an_alert in told(storm, first.host.name) if is_an_alert)
    if not any(first.began < message.at <= first.ended for message in alerts):
        yield f"the silence of {first.host.name}"


def _is_earned(storm, host, told_at, heard):
    """It takes a fault of the machine itself, for that long of the time in which the hub is up."""
    outages = [b for b in storm.blows if b.fault.interrupts and b.began < told_at]
    hubs, own = ([b for b in outages if b.host is whose] for whose in (storm.hub, host))
    moments = (told_at - n * _STEP for n in range(int(300 / _STEP)))
    up = [at for at in moments if not any(b.began <= at <= b.ended for b in hubs)][::-1]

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
