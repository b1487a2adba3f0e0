"""What the chat tells by a number alone: missed times, and a schedule's repeated failures."""

import re
from collections import Counter
from itertools import accumulate, groupby

from tests.crash.workloads import SCHEDULED

RUN_ID = rf"\b{SCHEDULED.name}-\d+"
FLAPPING, STEADY, REASON = f"{SCHEDULED.name} is flapping", "is steady again", "The last failure:"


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


def failures_counted(ends, chat):
    """An all-clear counts the failures before its run. Until it comes, the alert counts the last.

    A recovery counts only what has rung: by an alert, or by the reason that it gives instead.
    """
    ids = [run_id for run_id, _ in ends]
    named = {*re.findall(RUN_ID, "\n".join(chat))}

    def last_failures(count, before=None):
        failed = [run_id for run_id, kind in ends[:before] if kind == "failed"]
        return failed[::-1][: int(count)]

    about = [text for text in chat if FLAPPING in text or re.search(RUN_ID, text)]
    for text in about:
        if over := re.search(rf"({RUN_ID}) (?:recovered|{STEADY}.*) after (\d+) failure", text):
            failed = last_failures(over[2], ids.index(over[1]))
            if STEADY in text or REASON in text or named.intersection(failed):
                yield from failed
        elif text is about[-1] and (so_far := re.search(r"(\d+) failures? (in a row|since)", text)):
            yield from last_failures(so_far[1])
