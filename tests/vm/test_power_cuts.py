"""Power cuts under load. Workers say what they really did on a serial line, past the disks."""

import os
import random
import re
import time
from collections import Counter, namedtuple
from itertools import count

from tests.crash.workloads import CHOICES, COMPLETED, EXITED, Workload
from tests.vm.guest import TIMEOUT, action, wait_for

CUTS = int(os.environ.get("CUTS", 10))
SEED = int(os.environ.get("SEED", 1))

ASKED = [
    Workload("instant", "end 0", COMPLETED),
    Workload("failing", "end 3", EXITED),
    Workload("steady", "for n in 1 2 3 4 5 6; do echo $n; sleep 2; done; end 0", COMPLETED),
    Workload("doomed", "sleep 5; end 3", EXITED),
]
SCHEDULED = Workload("tick", "sleep 2; end 0", COMPLETED, 'schedule = "*/10 * * * * *"')

Deed = namedtuple("Deed", "ticket run_id what")
Record = namedtuple("Record", "run_id action state cause exit_code streak_key")


def test_after_power_cuts_the_store_is_whole_no_run_started_twice_and_every_failure_is_told(guest):
    tables = [action(w.name, w.script(), f"{CHOICES}\noverlap = true") for w in ASKED]
    tables.append(action(SCHEDULED.name, SCHEDULED.script("$RUNVIGIL_RUN_ID"), SCHEDULED.keys))
    guest.sh("ln -s /dev/ttyS2 truth")
    guest.configure("".join(tables))

    chance, tickets = random.Random(SEED), count()
    for _ in range(CUTS):
        load_until_a_random_moment(guest, chance, tickets)
        guest.cut_power()
        guest.boot()
        guest.api.wait_polling(TIMEOUT)
    guest.api.wait_confirmed(TIMEOUT)
    guest.configure("".join(tables[:-1]))
    guest.drain()

    names = [workload.name for workload in (*ASKED, SCHEDULED)]
    everything = guest.rows(f"SELECT {', '.join(Record._fields)} FROM runs")
    records = [record for row in everything if (record := Record(*row)).action in names]
    deeds = deeds_of(guest)
    print(f"{CUTS} cuts, seed {SEED}:", dict(Counter(f"{r.state}, {r.cause}" for r in records)))
    assert guest.rows("PRAGMA integrity_check") == [["ok"]]
    assert guest.rows("PRAGMA foreign_key_check") == []
    assert {deed.run_id for deed in deeds} <= {record.run_id for record in records}
    assert started_twice(deeds) == []
    assert wrong_verdicts(records, deeds) == []
    assert untold(guest, records) == []
    assert any(record.cause == "restarted" for record in records), "no cut met a run"
    assert "Traceback" not in guest.sh("journalctl --user --unit runvigil --no-pager")


def load_until_a_random_moment(guest, chance, tickets):
    """Counted in work, since the guest's speed varies. With none, it falls in the recovery."""
    for _ in range(chance.randrange(5)):
        seen = len(deeds_of(guest))
        for workload in chance.choices(ASKED, k=2):
            guest.api.say(f"/run {workload.name} {' '.join(f'{next(tickets):05}')}")
        guest.api.wait_confirmed(TIMEOUT)
        wait_for(lambda seen=seen: len(deeds_of(guest)) > seen)
    guest.api.say(f"/run {chance.choice(ASKED).name} {' '.join(f'{next(tickets):05}')}")
    time.sleep(chance.uniform(0, 3))


def deeds_of(guest):
    lines = re.findall(r"(?m)^(\S+) (\S+) (start|exit \d+)$", guest.witness.read_text())
    return [Deed(*line) for line in lines]


def started_twice(deeds):
    starts = [deed for deed in deeds if deed.what == "start"]
    counts = Counter(name for deed in starts for name in {deed.ticket, deed.run_id})
    return [name for name, times in counts.items() if times > 1]


def wrong_verdicts(records, deeds):
    """A run that a cut took may have ended unseen. Any other has the end that its worker wrote."""
    done = {(deed.run_id, deed.what) for deed in deeds}

    def is_earned(record):
        if record.cause == "exit":
            is_a_success = record.exit_code == 0
            did_exit = (record.run_id, f"exit {record.exit_code}") in done
            return did_exit and is_a_success == (record.state == "completed")
        return (record.state, record.cause) == ("failed", "restarted")

    return [record for record in records if not is_earned(record)]


def untold(guest, records):
    """A command's ticket makes it a job with its own alert. A schedule's failures share one."""
    rang = "\n".join(sent.versions[0] for sent in guest.api.messages if "❌" in sent.versions[0])
    failed = [record for record in records if record.state == "failed"]
    missing = [
        record.run_id
        for record in failed
        if record.action != SCHEDULED.name and not re.search(rf"\b{record.run_id}\b", rang)
    ]
    counted = dict(guest.rows("SELECT key, failed FROM jobs"))
    for job, failures in Counter(record.streak_key for record in failed).items():
        if counted.get(job) != failures:
            missing.append(f"{job} has counted {counted.get(job)} of {failures}")
    if counted.get(SCHEDULED.name) and not re.search(rf"\b{SCHEDULED.name}\b", rang):
        missing.append(SCHEDULED.name)
    return missing
