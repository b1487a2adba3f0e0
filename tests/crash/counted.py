"""What the chat tells by a number alone: missed times, and the failures of a flapping job."""

import re
from collections import Counter
from itertools import accumulate, groupby, islice

from tests.crash.workloads import SCHEDULED

FLAPPING, STEADY = f"{SCHEDULED.name} is flapping", "is steady again"


def times_told(notices, heard):
    """A message gives the number of one notice, or the sum of digested ones that are in a row.

    Each notice is its number, and whether it had a message of its own.
    """
    alone = Counter(times for times, is_alone in notices if is_alone)
    told, unclaimed = sum((alone & heard).elements()), heard - alone
    for is_alone, in_a_row in groupby(notices, lambda notice: notice[1]):
        digested = [] if is_alone else [times for times, _ in in_a_row]
        while digested:
            sums = enumerate(accumulate(digested), 1)
            taken, times = max(((n, sum_) for n, sum_ in sums if unclaimed[sum_]), default=(1, 0))
            unclaimed -= Counter([times])
            told, digested = told + times, digested[taken:]
    return told


def counted_while_flapping(ends, chat):
    """Its all-clear counts the failures before its run. Until then, its alert counts the last."""
    ids = [run_id for run_id, _ in ends]
    about = [text for text in chat if STEADY in text or FLAPPING in text]
    for text in about:
        if steady := re.search(rf"(\S+) {STEADY}.* after (\d+) failure", text):
            before, count = ids.index(steady[1]), steady[2]
        elif text is about[-1] and (flaps := re.search(r"(\d+) failures? since", text)):
            before, count = None, flaps[1]
        else:
            continue
        failed = [run_id for run_id, kind in ends[:before] if kind == "failed"]
        yield from islice(reversed(failed), int(count))
