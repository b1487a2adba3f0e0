"""Keeps a machine busy while killing its processes, and remembers what it asked and whom it hit."""

import itertools
import json
import os
import random
import re
import subprocess
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from actions.runs import alarms
from tests.crash import workloads
from tests.crash.troubles import ALERTS, AWAY, Incident
from tests.crash.workloads import CANCELLED, CRON_LINES, LATE_LINE, SCHEDULED, WORKLOADS, Workload
from tests.rig.bot_api import Drop, ErrorPage, Hang
from tests.rig.bot_api_rules import Refuse
from tests.rig.installation import CHECKOUT, Installation
from tests.rig.machine import looks_like_a_keeper, wait_for

ALERT_CHAT, CANCELLER, *ASKERS = range(101, 121)
"""The first only hears alerts. The askers are many, since a chat takes one message a second."""

FAULTS = [
    Drop(arrives=True),
    Drop(arrives=False),
    Hang(arrives=True),
    Hang(arrives=False),
    ErrorPage(502),
    Refuse(500, "Internal Server Error"),
    Refuse(429, "Too Many Requests: retry after 1", retry_after=1),
]
LOOKING_VERBS = [("check", "--mark-failed"), ("check",), ("status",)]
CHECKPOINT = 8
OPEN_AN_ENTRY = (
    "work start --cycle storm --role Cron --target nothing --session-ref nobody"
    f" --checkpoint {CHECKPOINT}s --liveness-method none --recovery-plan none --id"
)
TIMEOUT = 120


@dataclass
class Terminal:
    process: subprocess.Popen
    stderr: Path
    began: float
    was_killed: bool = False


@dataclass
class Ticket:
    workload: Workload | None
    """None for a command that asks for no run."""
    chat: int | None = None
    terminal: Terminal | None = None
    is_a_cron_line: bool = False


class Storm:
    def __init__(self, machine, seed, source=CHECKOUT):
        self.machine = machine
        self.installation = Installation(machine, source)
        self.incidents = []
        self.terminals = []
        self.bot_exits = []
        """When each bot that ended unasked was begun and was found gone, and its status."""
        self.tickets = {}
        self.entries = {}
        """A ticket for each ledger entry that was asked for, by its id. Each is left to stall."""
        self.kills = Counter()
        self.faults = []
        """When each fault of the Bot API began and ended, on its monotonic clock."""
        self.bot_ends = []
        """When each bot was found gone, on that clock."""
        self.runs_hit = set()
        """The numbers of the runs whose keepers were killed."""
        self.idle_keepers_hit = 0
        self.orphans = []
        self.errors = []
        self._api = machine.api
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._cancelled = set()
        self._open = []
        self._truth = machine.home / "truth"
        self._truth.touch()
        workloads.configure(machine, [ALERT_CHAT, CANCELLER, *ASKERS])
        (machine.home / "stderr").mkdir()
        self._serve()
        self._wait_for_a_scheduled_run()
        self.began = time.time()
        assert machine.run(*workloads.COMES_ONCE).returncode == 0

    def round(self, *, spare_the_bot=False):
        """Each part has dice of its own, so that a seed fixes its choices whatever the timing."""
        parts = [self._kill_keepers, self._chat, self._misbehave, self._cron]
        parts += [self._kill_terminal, self._kill_terminal, self._use_terminal]
        parts += [] if spare_the_bot else [self._kill_bot]
        with ThreadPoolExecutor(len(parts)) as pool:
            begun = [pool.submit(part, random.Random(self._random.random())) for part in parts]
        for part in begun:
            self.kills.update(part.result() or ())
        self._open = [process for process in self._open if process.poll() is None]

    def suffer(self, trouble):
        """Go on through one incident. It catches a pipeline in its first step."""
        self._api.wait_polling(TIMEOUT)
        self._begin_a_pipeline()
        seen = len(self._api.messages)
        self.incidents.append(incident := Incident(trouble, time.time(), len(self.machine.log)))
        has_begun, may_end = threading.Event(), threading.Event()

        def last():
            with trouble.cause(self):
                has_begun.set()
                may_end.wait(trouble.seconds or None)
            incident.ended = time.time()

        with ThreadPoolExecutor(1) as pool:
            lasting = pool.submit(last)
            try:
                wait_for(lambda: has_begun.is_set() or lasting.done(), TIMEOUT)
                self._cron(self._random)
                self.round(spare_the_bot=trouble is AWAY)  # No bot can start then.
                while trouble.seconds and not lasting.done():
                    self.round(spare_the_bot=trouble is AWAY)
                if trouble.until_the_alarm:
                    self._serve_until(lambda: self._has_an_alert(seen))
            finally:
                may_end.set()
        lasting.result()

    def recover(self):
        """Let an incident be told to its end, so that it is not taken for a part of the next."""
        unsent = (
            "SELECT 1 FROM outbox WHERE subject = 'alarm' AND sent_revision < revision"
            " UNION SELECT 1 FROM problems WHERE subject LIKE '!runvigil runvigil %'"
        )
        state = self.machine.state
        self._wait_for_a_scheduled_run()
        self._serve_until(
            lambda: (
                not (alarms.raised(state) or alarms.unrecorded(state) or self.machine.rows(unsent))
            )
        )

    def calm_down(self, timeout):
        """Let all that was begun come to its end. What does not is left for the tally to find."""
        rows = self.machine.rows
        self.calmed_at = time.time()
        self.recover()
        # The run that `recover` saw may have been triggered earlier, by a bot that was then killed.
        since = "SELECT 1 FROM runs WHERE action = ? AND triggered_at >= ?"
        self._serve_until(lambda: rows(since, SCHEDULED.name, self.calmed_at))
        self._api.say(f"/pause {SCHEDULED.name}", user=CANCELLER)

        def is_calm():
            self._cancel_the_unwanted()
            time.sleep(0.2)
            return not (
                self._api.unconfirmed
                or rows("SELECT 1 FROM runs WHERE completed_at IS NULL OR remains")
                or rows("SELECT 1 FROM work WHERE state = 'active'")
                or rows("SELECT 1 FROM outbox WHERE sent_revision < revision")
                or rows("SELECT 1 FROM problems WHERE kind = 'fault'")
                or not rows("SELECT 1 FROM problems WHERE name = ? AND NOT is_quiet", LATE_LINE)
                or self.machine.untold()
                or any(process.poll() is None for process in self._open)
                or alarms.unrecorded(self.machine.state)
            )

        with suppress(AssertionError):
            wait_for(lambda: is_calm() and is_calm(), timeout)
        self.problems = self.machine.json("status")["problems"]
        self._bot.terminate()
        if self._bot.wait(TIMEOUT):
            self.errors.append(f"the bot met SIGTERM with status {self._bot.returncode}")

    def truth(self):
        """For each ticket, what its workers wrote: a run id and `start`, or `exit` and a status."""
        deeds = defaultdict(list)
        for line in self._truth.read_text().split("\n")[:-1]:
            ticket, *deed = line.split()
            deeds[ticket].append(deed)
        return deeds

    # The service

    def _serve(self):
        self._bot, self._bot_began = self.machine.serve(wait=False), time.time()

    def _serve_again(self):
        self.bot_ends.append(time.monotonic())
        self.bot_exits.append((self._bot_began, time.time(), self._bot.returncode))
        self._serve()

    def _serve_until(self, condition):
        """As its unit would. If the condition never holds, the tally finds what is missing."""

        def holds():
            if self._bot.poll() is not None:
                self._serve_again()
            time.sleep(0.1)
            return condition()

        until(holds, 2 * TIMEOUT)

    def _has_an_alert(self, after):
        told = (message for message in self._api.messages[after:] if message.chat == ALERT_CHAT)
        return any(words in message.text for message in told for words in ALERTS)

    def _wait_for_a_scheduled_run(self):
        def count():
            return self._truth.read_text().count(f"\n{SCHEDULED.name}-")

        before = count()
        self._serve_until(lambda: count() > before + 1)

    # The work

    def _chat(self, dice):
        self._cancel_the_unwanted()
        for _ in range(6):
            self._command(dice)
            time.sleep(dice.uniform(0, 0.4))

    def _command(self, dice, workload=None):
        chat = dice.choice(ASKERS)
        workload = workload or (_pick(dice) if dice.random() < 0.85 else None)
        ticket = self._issue(Ticket(workload, chat))
        words = ["/run", workload.name, *ticket] if workload else ["/status", f"probe-{ticket}"]
        self._api.say(" ".join(words), user=chat)
        return ticket

    def _begin_a_pipeline(self):
        pipeline = self._random.choice([each for each in WORKLOADS if each.is_a_pipeline])
        choices = json.dumps([*self._command(self._random, pipeline)])
        step = "SELECT 1 FROM runs WHERE parent AND choices = ?"
        until(lambda: self.machine.rows(step, choices), 10)

    def _cancel_the_unwanted(self):
        for number, [(run_id, *_), *_] in self.truth().items():
            is_unwanted = number.isdigit() and self.tickets[number].workload.verdict == CANCELLED
            if is_unwanted and run_id not in self._cancelled:
                self._cancelled.add(run_id)
                self._api.say(f"/cancel {run_id}", user=CANCELLER)

    def _cron(self, dice):
        ticket = Ticket(dice.choice(CRON_LINES), is_a_cron_line=True)
        number = self._issue(ticket)
        script = ticket.workload.script(number)
        ticket.terminal = self._type("exec", "--issue", number, "--", "sh", "-c", script)

    def _use_terminal(self, dice):
        self._open_terminal(dice, starts_a_run=dice.random() < 0.3)

    def _open_terminal(self, dice, starts_a_run):
        ticket, words = Ticket(_pick(dice)), dice.choice(LOOKING_VERBS)
        if starts_a_run:
            words = ["run", ticket.workload.name, *self._issue(ticket), "--wait"]
        elif dice.random() < 0.4:
            self.entries[entry := f"entry-{next(self._numbers)}"] = ticket
            words = [*OPEN_AN_ENTRY.split(), entry]
        ticket.terminal = self._type(*words)
        return ticket.terminal

    def _type(self, *words):
        file, began = self.machine.home / f"stderr/{next(self._numbers)}-{words[0]}", time.time()
        with file.open("w") as stderr:
            process = self.machine.spawn(*words, stdout=subprocess.DEVNULL, stderr=stderr)
        self._open.append(process)
        self.terminals.append(terminal := Terminal(process, file, began))
        return terminal

    def _issue(self, ticket):
        number = f"{next(self._numbers):0{len(workloads.DIGITS)}}"
        self.tickets[number] = ticket
        return number

    # The harm

    def _kill_bot(self, dice):
        if dice.random() < 0.1:
            once_in_the_store(self._bot)
            time.sleep(dice.uniform(0, 0.1))
        else:
            until(lambda: not self._api.unconfirmed or self._bot.poll() is not None, 5)
            dice.choice([_any_time, self._a_command, self._an_exit, self._a_send])(dice)
        was_killed = self._kill(self._bot)
        self.bot_ends += [time.monotonic()] * was_killed
        self._serve() if was_killed else self._serve_again()
        return ["bot"] * was_killed

    def _kill_terminal(self, dice):
        terminal = self._open_terminal(dice, starts_a_run=dice.random() < 0.7)
        once_in_the_store(terminal.process)
        time.sleep(dice.expovariate(1 / 0.04))
        terminal.was_killed = self._kill(terminal.process)
        return ["terminal command"] * terminal.was_killed

    def _kill_keepers(self, dice):
        hits = 0
        for _ in range(3):
            dice.choice([_any_time, self._a_command, self._an_exit])(dice)
            keepers = self._keepers()
            # The newest is the one that is starting; the one whose worker wrote last is ending.
            keeper = dice.choice([max, self._last_to_write, lambda pids: dice.choice([*pids])])
            if keepers:
                with suppress(psutil.Error):
                    hits += self._kill_keeper(keepers[keeper(keepers)])
        return ["keeper"] * hits

    def _kill_keeper(self, keeper):
        """It is frozen first, so that which run it has is known for the very moment of death."""
        keeper.suspend()
        try:
            until(lambda: keeper.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE), 10)
            if keeper.status() == psutil.STATUS_ZOMBIE:
                return False
            numbers = _runs_held_by(keeper)
            self.runs_hit |= numbers
            self.idle_keepers_hit += not numbers
        finally:
            keeper.kill()
        return True

    def _kill(self, process):
        if process.poll() is None:
            self.orphans += psutil.Process(process.pid).children()
            process.kill()
        return process.wait() == -9

    def _misbehave(self, dice):
        time.sleep(dice.uniform(0, 1))
        began = time.monotonic()
        self._spoil_the_api(dice)
        self.faults.append((began, time.monotonic()))

    def _spoil_the_api(self, dice):
        if dice.random() < 0.1:
            self._api.go_down()
            time.sleep(dice.uniform(0, 0.5))
            self._api.come_up()
            return
        method = dice.choice(["sendMessage", "sendMessage", "editMessageText", "getUpdates"])
        self._api.fail(method, dice.choice(FAULTS), dice.randint(1, 2))
        seen = len(self._api.calls)
        until(lambda: any(call.method == method for call in self._api.calls[seen:]), 2)
        time.sleep(dice.uniform(0, 0.3))
        self._api.fix()

    def _keepers(self):
        """Those with a run on this machine, and those that one of our processes has just begun."""
        found = {}
        launchers = {process.pid for process in (self._bot, *self._open)}
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if _is_a_keeper(process) and (
                    process.ppid() in launchers
                    or any(f.path.startswith(f"{self.machine.home}/") for f in process.open_files())
                ):
                    found[process.pid] = process
        return found

    def _last_to_write(self, keepers):
        numbers = re.findall(r"-(\d+) ", self._truth.read_text()[-100:])
        ending = set(map(int, numbers[-1:]))
        return next((pid for pid in keepers if _runs_held_by(keepers[pid]) == ending), min(keepers))

    # The moments

    def _a_command(self, dice):
        self._command(dice)
        time.sleep(dice.expovariate(1 / 0.02))

    def _an_exit(self, dice):
        with self._truth.open() as truth:
            truth.seek(0, 2)
            until(lambda: " exit " in truth.read(), 1)
        time.sleep(dice.uniform(0, 0.04))

    def _a_send(self, dice):
        self._command(dice)
        seen = len(self._api.messages)
        until(lambda: len(self._api.messages) > seen, 2)
        time.sleep(dice.expovariate(1 / 0.003))


def _any_time(dice):
    time.sleep(dice.uniform(0, 1))


def once_in_the_store(process):
    """Before its first database thread, a process is only importing, and a kill proves little."""
    with suppress(psutil.Error):
        seen = psutil.Process(process.pid)
        until(lambda: process.poll() is not None or seen.num_threads() > 1, TIMEOUT)


def until(condition, seconds):
    give_up = time.monotonic() + seconds
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.004)


def _pick(dice):
    return dice.choices(WORKLOADS, [workload.weight for workload in WORKLOADS])[0]


def _is_a_keeper(process):
    """Until its exec, a worker has its keeper's command line. But it leads no session."""
    return looks_like_a_keeper(process) and os.getsid(process.pid) == process.pid


def _runs_held_by(keeper):
    paths = " ".join(file.path for file in keeper.open_files())
    return {int(number) for number in re.findall(r"/state/runs/(\d+)/", paths)}
