"""The measurements. Each is given the installed contenders, and yields lines of the table."""

import os
import random
import re
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from statistics import median

import psutil

from bot.chat.polling import LONG_POLL
from bot.delivery.pacing import PRIVATE_GAP
from tests.bench.many_jobs import JOBS, ManyJobs
from tests.bench.ours import PROOFS, Runvigil
from tests.bench.peers import Bare, Pueue, TaskSpooler
from tests.bench.scraped import Scraped
from tests.bench.table import Line, is_within, ms, p90, ratio, spread, spreads
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import RUNVIGIL, is_running, wait_for

US = Runvigil.name
REST = 0.12
"""Between samples, so that what one leaves to be done does not fall on the next."""
CALM = 2.0
"""For a daemon to finish starting, or to notice what has happened."""
CROWD = 200
MB = 1_000_000


def start(kinds):
    with running(kinds) as field:
        took = in_turns(60, {each.name: each.time_to_start for each in field})
    measure = "Command → the worker's first instruction"
    yield Line(measure, spreads(took), "no slower than supervisor", is_within(took, "supervisor"))
    yield Line("The same", {}, "aim: no slower than pueue", is_within(took, "pueue"))


def proof(kinds):
    """One script is started with no proof, and with each of those that need no pydantic."""

    def start_and_size(action):
        """The size is that of the keeper and of whatever stands between it and the worker."""
        done, asked_at = ours.count("completed"), time.monotonic()
        ours.start(action)
        worker = int(ours.jobs.hear())
        took = time.monotonic() - asked_at
        time.sleep(REST)
        above = takewhile(lambda one: one.pid != ours.daemon.pid, psutil.Process(worker).parents())
        size = sum(map(pss, above))
        ours.jobs.open_the_gate()
        wait_for(lambda: ours.count("completed") > done)
        return took, size

    actions = {None: "saves"} | {name: f"saves-{name}" for name in PROOFS}
    with running([Runvigil]) as [ours]:
        samples = in_turns(30, {name: partial(start_and_size, a) for name, a in actions.items()})
    plain_took, plain_sizes = zip(*samples.pop(None), strict=True)
    for name, each in samples.items():
        took, sizes = zip(*each, strict=True)
        times, added = ratio(took, plain_took), median(sizes) - median(plain_sizes)
        cells = {US: f"{times:.2f}×: {spread(took)}"}
        yield Line(f"A start with `proof.{name}`, against one without", cells, "5×", times <= 5)
        cells = {US: f"{added:.1f} MB"}
        yield Line("Memory that this proof adds while the worker runs", cells, "8 MB", added <= 8)


def turn(kinds):
    """From releasing a worker to the first instruction of the next. Peers run one at a time."""

    def time_to_hand_over(contender):
        time.sleep(random.uniform(0, 0.3))  # Out of step with a daemon that looks on a timer.
        opened_at = time.monotonic()
        contender.jobs.open_the_gate()
        took = contender.jobs.heard_at() - opened_at
        contender.line_up(1)
        return took

    for waiting in (1, 1000):
        # task-spooler keeps a process and a connection for each, and takes fewer than 1,000.
        peers = (Pueue, TaskSpooler) if waiting == 1 else (Pueue,)
        with (
            running([Runvigil], chats=200) as [ours],
            running([kind for kind in kinds if kind in peers]) as others,
        ):
            trials = {"plain": ours.time_to_start}
            for each in (ours, *others):
                each.line_up(1 + waiting)
                each.jobs.hear()
                trials[each.name] = partial(time_to_hand_over, each)
            took = in_turns(20, trials)
        times = ratio(took[US], took.pop("plain"))
        cells = spreads(took) | {US: f"{times:.2f}×: {spread(took[US])}"}
        measure = f"A lock's holder exits → the next one starts, with {waiting:,} waiting"
        yield Line(measure, cells, "3× a plain start", times <= 3)


def alert(kinds):
    """From releasing a worker that exits 3 to `sendMessage`, or to a peer's hook."""
    with running(kinds) as field:
        trials = {each.name: partial(time_to_alert, each) for each in field}
        took = in_turns(12, trials, rest=max(REST, PRIVATE_GAP / len(field)))
    is_met = is_within(took, "pueue", 0.1)
    yield Line("Worker's exit → alert", spreads(took), "a tenth of pueue's", is_met)


def deadline(kinds):
    """From the recorded deadline to the worker's TERM trap."""

    def lateness():
        ours.start("overruns")
        ours.jobs.hear()
        termed_at = time.time()
        [[due_at]] = ours.machine.rows("SELECT deadline_at FROM runs ORDER BY number DESC LIMIT 1")
        return termed_at - due_at

    with running([Runvigil]) as [ours]:
        late = in_turns(12, {US: lateness})
    yield Line("Deadline → TERM", spreads(late), "under 20 ms", p90(late[US]) < 0.02)


def history(kinds):
    """A long history against a short one.

    One real record is copied over 30 days, a tenth of the copies as failures, without run folders.
    pueue's state file is filled likewise.
    """

    def against_a_short_one(trial, rounds, short, long):
        took = in_turns(rounds, {each: partial(trial, each) for each in (short, long)})
        times = ratio(took[long], took[short])
        return times, f"{times:.2f}×: {spread(took[long])}"

    trials = {
        "`/status`": (lambda ours: ours.time_to_answer("/status"), 20),
        "`runvigil check`": (lambda ours: time_to_run(ours, RUNVIGIL, "check"), 7),
        "A start": (lambda each: each.time_to_start(), 20),
    }
    with Runvigil.running(history=100) as short, Runvigil.running(history=100_000) as long:
        time.sleep(CALM)
        for name, trial in trials.items():
            times, cell = against_a_short_one(*trial, short, long)
            measure = f"{name} with 100,000 finished runs, against 100"
            yield Line(measure, {US: cell}, "1.2×", times <= 1.2)
    if Pueue in kinds:
        with Pueue.running(history=100) as short, Pueue.running(history=10_000) as long:
            _, cell = against_a_short_one(Pueue.time_to_start, 10, short, long)
        yield Line("A start with 10,000 finished jobs, against 100", {Pueue.name: cell})


def jobs(kinds):
    runs = int(os.environ.get("RUNS") or 1_000_000)
    with ManyJobs.running(history=1000) as short, ManyJobs.running(history=runs) as long:
        time.sleep(CALM)
        for command in ("/status", "/jobs", "/history job7"):
            took = in_turns(
                20, {each: partial(each.time_to_answer, command) for each in (short, long)}
            )
            times = ratio(took[long], took[short])
            measure = f"`{command.split()[0]}` with {JOBS} jobs and {runs:,} runs, against 1,000"
            yield Line(measure, {US: f"{times:.2f}×: {spread(took[long])}"}, "1.5×", times <= 1.5)


def scrape(kinds):
    """`GET /metrics`, then `alert` beside a client that scrapes as soon as it is answered."""

    def alert_while_scraped():
        with long.scraped_without_pause():
            return time_to_alert(long)

    runs = int(os.environ.get("RUNS") or 1_000_000)
    with Scraped.running(history=1000) as short, Scraped.running(history=runs) as long:
        time.sleep(CALM)
        took = in_turns(20, {each: each.time_to_scrape for each in (short, long)})
        trials = {"alone": partial(time_to_alert, long), "scraped": alert_while_scraped}
        alerts = in_turns(12, trials, rest=PRIVATE_GAP)
    times = ratio(took[long], took[short])
    measure = f"A scrape with {JOBS} jobs and {runs:,} runs, against 1,000"
    yield Line(measure, {US: f"{times:.2f}×: {spread(took[long])}"}, "1.5×", times <= 1.5)
    cell = f"{spread(alerts['scraped'])}, against {spread(alerts['alone'])}"
    yield Line("Worker's exit → alert, while it is scraped without pause", {US: cell})


def status(kinds):
    with running(kind for kind in kinds if kind.status_command) as field:
        for each in field:
            each.time_to_start()
        ours = field[0]
        imports = sys.executable, "-c", f"import {', '.join(_dependencies_of_status(ours))}"
        trials = {"imports": partial(time_to_run, ours, *imports)}
        trials |= {each.name: partial(time_to_run, each, *each.status_command) for each in field}
        took = in_turns(30, trials, rest=0)
    times = ratio(took[US], took["imports"])
    yield Line("Status as a process", spreads(took))
    cell = f"{times:.2f}× of {spread(took['imports'])}"
    yield Line(
        "`runvigil status`, against importing its libraries", {US: cell}, "1.3×", times <= 1.3
    )


def _dependencies_of_status(ours):
    """Only those that it does load: Telegram's library would flatter the ratio."""
    log = ours.call(sys.executable, "-X", "importtime", *ours.status_command).stderr
    loaded = set(re.findall(r"\| +([a-z]\w*)$", log, re.MULTILINE))
    packages = Path(sys.modules["psutil"].__file__).parents[1]
    return sorted(loaded & {path.stem for path in packages.iterdir()} - {"bot", "actions", "store"})


def output(kinds):
    """`head -c` from /dev/zero, timed by the job."""

    def time_to_flood(contender):
        contender.time_to_start("floods")
        began_at = time.monotonic()
        took = contender.jobs.heard_at() - began_at
        contender.discard_output()
        return took

    with running(kinds) as field:
        took = in_turns(5, {each.name: partial(time_to_flood, each) for each in field})
    times = {name: ratio(each, took[Bare.name]) for name, each in took.items()}
    cells = {name: f"{times[name]:.2f}×: {spread(each)}" for name, each in took.items()}
    yield Line("500 MB of output, against a redirect", cells, "1.3×", times[US] <= 1.3)


def memory(kinds):
    """The highest PSS of the service over real runs that are asked for in chat.

    Growth compares the medians of tenths of the runs. pueue's is read once, with as many records in
    its state file.
    """
    runs, batch = int(os.environ.get("RUNS") or 10_000), 50
    sizes = []
    with running([Runvigil], chats=300) as [ours]:
        for done in range(batch, runs + 1, batch):
            for _ in range(batch):
                ours.start("nothing")
            wait_for(lambda done=done: ours.count("completed") == done)
            ours.machine.drain()
            ours.api.messages.clear()
            sizes.append(pss(ours.daemon))
    cells = {US: f"{max(sizes):.1f} MB"}
    if Pueue in kinds:
        with Pueue.running(history=runs) as pueue:
            pueue.time_to_start()
            time.sleep(CALM)
            cells[Pueue.name] = f"{pss(pueue.daemon):.1f} MB"
    yield Line(f"Daemon's memory over {runs:,} runs", cells, "60 MB", max(sizes) <= 60)
    tenth = max(1, len(sizes) // 10)
    first, fifth, last = (median(sizes[n * len(sizes) // 10 :][:tenth]) for n in (0, 4, 9))
    cells = {US: f"{fifth - first:+.1f} MB"}
    yield Line("The service's growth, from the first tenth of its runs to the fifth", cells)
    cells = {US: f"{last - fifth:+.1f} MB"}
    yield Line("From the fifth to the last", cells, "flat: under 0.5 MB", last - fifth < 0.5)


def idle(kinds):
    """The window is one long poll, so that it holds all that the service does now and then."""
    window = LONG_POLL
    with running(kind for kind in kinds if kind is not Bare) as field:
        before = [cpu_time(each.daemon) for each in field]
        time.sleep(window)
        used = {e.name: [cpu_time(e.daemon) - b] for e, b in zip(field, before, strict=True)}
        sizes = {each.name: f"{pss(each.daemon):.1f} MB" for each in field}
    cells = {name: f"{ms(seconds * 20 / window)} ms" for name, [seconds] in used.items()}
    yield Line("Idle: CPU in 20 s", cells, "no more than pueue", is_within(used, "pueue"))
    yield Line("Idle: daemon's memory", sizes)


def crowd(kinds):
    with running([Runvigil], chats=300) as [ours]:
        started = 0
        for size in (1, 10, CROWD):
            for _ in range(size - started):
                ours.start("sleeps")
            wait_for(lambda size=size: ours.count("started") == size, timeout=120)
            started, each = size, median(map(pss, ours.machine.keepers()))
            target = ("5 MB", each <= 5) if size == CROWD else ()
            yield Line(f"A keeper's memory, with {size} running", {US: f"{each:.1f} MB"}, *target)
        ours.machine.drain()
        # Longer than a heartbeat, so that every run's is taken in meanwhile.
        took = in_turns(40, {US: partial(ours.time_to_answer, "/status")}, rest=0.27)
        alerts = len(ours.api.matching(chat=OPERATOR)) + CROWD - ours.count("started")
    yield Line(f"{CROWD} runs at once: `/status`", spreads(took), "100 ms", p90(took[US]) <= 0.1)
    yield Line(f"{CROWD} runs at once: false alerts", {US: str(alerts)}, "none", not alerts)


def faults(kinds):
    """The job exits while the daemon is dead, and the grandchild is orphaned before the cancel.

    Each first shows that the easy case works, so that a "no" is not the benchmark's fault.
    """

    def knows_the_result(contender):
        contender.time_to_start("fails")
        contender.jobs.open_the_gate()
        contender.alerted_at()
        assert contender.last_exit_code() == 3, contender.name
        contender.time_to_start("fails")
        time.sleep(REST)
        contender.crash()
        contender.jobs.open_the_gate()
        contender.boot()
        time.sleep(REST)
        return contender.last_exit_code() == 3

    def stops_the_grandchild(contender):
        contender.start("strays")
        worker, grandchild = map(int, contender.jobs.hear().split())
        time.sleep(REST)
        contender.stop()
        wait_for(lambda: not is_running(worker))
        time.sleep(CALM / 2)
        return not is_running(grandchild)

    for measure, trial in {
        "Exit status known after `kill -9` of the daemon": knows_the_result,
        "A cancel stops a `setsid` grandchild": stops_the_grandchild,
    }.items():
        with running(kind for kind in kinds if kind is not Bare) as field:
            cells = {each.name: "yes" if trial(each) else "no" for each in field}
        yield Line(measure, cells, "yes", cells[US] == "yes")


_IN_ORDER = (
    start,
    proof,
    turn,
    alert,
    deadline,
    history,
    jobs,
    scrape,
    status,
    output,
    memory,
    idle,
    crowd,
    faults,
)
ROWS = {row.__name__: row for row in _IN_ORDER}


@contextmanager
def running(kinds, **options):
    with ExitStack() as stack:
        field = [stack.enter_context(kind.running(**options)) for kind in kinds]
        time.sleep(CALM)
        yield field


def in_turns(rounds, trials, rest=REST):
    """Each trial's samples. A first round warms up and is not counted."""
    samples = {name: [] for name in trials}
    for _ in range(1 + rounds):
        for name, trial in trials.items():
            samples[name].append(trial())
            time.sleep(rest)
    return {name: each[1:] for name, each in samples.items()}


def time_to_alert(contender):
    contender.time_to_start("fails")
    time.sleep(random.uniform(0.1, 0.4))  # Out of step with a daemon that looks on a timer.
    opened_at = time.monotonic()
    contender.jobs.open_the_gate()
    return contender.alerted_at() - opened_at


def time_to_run(contender, *command):
    began_at = time.monotonic()
    done = contender.call(*command)
    assert done.returncode in (0, 3), done.stderr  # supervisorctl: 3 if a program is not running.
    return time.monotonic() - began_at


def pss(process):
    return process.memory_full_info().pss / MB


def cpu_time(process):
    """From the scheduler, which counts nanoseconds where psutil counts hundredths of a second."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
