"""Keeps a machine busy while killing its processes, and remembers what it asked and whom it hit."""

import itertools
import random
import re
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from tests.crash import workloads
from tests.crash.workloads import CANCELLED, WORKLOADS, Workload
from tests.rig.bot_api import Drop, ErrorPage, Hang
from tests.rig.bot_api_rules import Refuse
from tests.rig.machine import wait_for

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
OPEN_AN_ENTRY = (
    "work start --cycle storm --role Cron --target nothing --session-ref nobody --checkpoint 8s"
    " --liveness-method none --recovery-plan none --id"
)
TIMEOUT = 120


@dataclass
class Ticket:
    workload: Workload | None
    """None for a chat command that asks only for an answer."""
    chat: int | None = None
    terminal_was_killed: bool = False


class Storm:
    def __init__(self, machine, seed):
        self.machine = machine
        self.tickets = {}
        self.entries = {}
        """A ticket for each ledger entry that was asked for, by its id. Each is left to stall."""
        self.kills = Counter()
        self.faults = 0
        self.runs_hit = set()
        """The numbers of the runs whose keepers were killed."""
        self.idle_keepers_hit = 0
        self.orphans = []
        self.errors = []
        self._api = machine.api
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._cancelled = set()
        self._terminals = []
        self._truth = machine.home / "truth"
        self._truth.touch()
        workloads.configure(machine, [ALERT_CHAT, CANCELLER, *ASKERS])
        self._bot = machine.serve(wait=False)

    def round(self):
        """Each part has dice of its own, so that a seed fixes its choices whatever the timing."""
        parts = [self._kill_bot, self._kill_keepers, self._chat, self._misbehave]
        parts += [self._kill_terminal, self._kill_terminal, self._use_terminal]
        with ThreadPoolExecutor(len(parts)) as pool:
            begun = [pool.submit(part, random.Random(self._random.random())) for part in parts]
        for part in begun:
            self.kills.update(part.result() or ())
        self._terminals = [terminal for terminal in self._terminals if terminal.poll() is None]

    def calm_down(self, timeout):
        """Let all that was begun come to its end. What does not is left for the tally to find."""
        rows = self.machine.rows
        self._api.wait_polling(TIMEOUT)

        def is_calm():
            self._cancel_the_unwanted()
            time.sleep(0.2)
            return not (
                self._api.unconfirmed
                or rows("SELECT 1 FROM runs WHERE completed_at IS NULL OR remains")
                or rows("SELECT 1 FROM work WHERE state = 'active'")
                or rows("SELECT 1 FROM outbox WHERE sent_revision < revision")
                or any(terminal.poll() is None for terminal in self._terminals)
            )

        with suppress(AssertionError):
            wait_for(is_calm, timeout)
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

    # The work

    def _chat(self, dice):
        self._cancel_the_unwanted()
        for _ in range(6):
            self._command(dice)
            time.sleep(dice.uniform(0, 0.4))

    def _command(self, dice):
        chat = dice.choice(ASKERS)
        workload = _pick(dice) if dice.random() < 0.85 else None
        ticket = self._issue(Ticket(workload, chat))
        words = ["/run", workload.name, *ticket] if workload else ["/status", f"probe-{ticket}"]
        self._api.say(" ".join(words), user=chat)

    def _cancel_the_unwanted(self):
        for ticket, [(run_id, *_), *_] in self.truth().items():
            if self.tickets[ticket].workload.verdict == CANCELLED and run_id not in self._cancelled:
                self._cancelled.add(run_id)
                self._api.say(f"/cancel {run_id}", user=CANCELLER)

    def _use_terminal(self, dice):
        self._open_terminal(dice, starts_a_run=dice.random() < 0.3)

    def _open_terminal(self, dice, starts_a_run):
        ticket, words = Ticket(_pick(dice)), dice.choice(LOOKING_VERBS)
        if starts_a_run:
            words = ["run", ticket.workload.name, *self._issue(ticket), "--wait"]
        elif dice.random() < 0.4:
            self.entries[entry := f"entry-{next(self._numbers)}"] = ticket
            words = [*OPEN_AN_ENTRY.split(), entry]
        with (self.machine.home / "terminal.log").open("a") as log:
            terminal = self.machine.spawn(*words, stdout=subprocess.DEVNULL, stderr=log)
        self._terminals.append(terminal)
        return terminal, ticket

    def _issue(self, ticket):
        number = f"{next(self._numbers):0{len(workloads.DIGITS)}}"
        self.tickets[number] = ticket
        return number

    # The harm

    def _kill_bot(self, dice):
        if dice.random() < 0.1:
            _once_in_the_store(self._bot)
            time.sleep(dice.uniform(0, 0.1))
        else:
            _until(lambda: not self._api.unconfirmed, 10)
            dice.choice([_any_time, self._a_command, self._an_exit, self._a_send])(dice)
        was_killed = self._kill(self._bot)
        if not was_killed:
            self.errors.append(f"the bot ended by itself, with status {self._bot.returncode}")
        self._bot = self.machine.serve(wait=False)
        return ["bot"] * was_killed

    def _kill_terminal(self, dice):
        terminal, ticket = self._open_terminal(dice, starts_a_run=dice.random() < 0.7)
        _once_in_the_store(terminal)
        time.sleep(dice.expovariate(1 / 0.04))
        ticket.terminal_was_killed = self._kill(terminal)
        return ["terminal command"] * ticket.terminal_was_killed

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
            _until(lambda: keeper.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE), 10)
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
        self.faults += 1
        if dice.random() < 0.1:
            self._api.go_down()
            time.sleep(dice.uniform(0, 0.5))
            self._api.come_up()
            return
        method = dice.choice(["sendMessage", "sendMessage", "editMessageText", "getUpdates"])
        self._api.fail(method, dice.choice(FAULTS), dice.randint(1, 2))
        seen = len(self._api.calls)
        _until(lambda: any(call.method == method for call in self._api.calls[seen:]), 2)
        time.sleep(dice.uniform(0, 0.3))
        self._api.fix()

    def _keepers(self):
        """Those with a run on this machine, and those that one of our processes has just begun."""
        found = {}
        launchers = {process.pid for process in (self._bot, *self._terminals)}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if "".join(process.cmdline()).endswith("keeper/start.py") and (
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
            _until(lambda: " exit " in truth.read(), 1)
        time.sleep(dice.uniform(0, 0.04))

    def _a_send(self, dice):
        self._command(dice)
        seen = len(self._api.messages)
        _until(lambda: len(self._api.messages) > seen, 2)
        time.sleep(dice.expovariate(1 / 0.003))


def _any_time(dice):
    time.sleep(dice.uniform(0, 1))


def _once_in_the_store(process):
    """Before its first database thread, a process is only importing, and a kill proves little."""
    with suppress(psutil.Error):
        seen = psutil.Process(process.pid)
        _until(lambda: process.poll() is not None or seen.num_threads() > 1, TIMEOUT)


def _until(condition, seconds):
    give_up = time.monotonic() + seconds
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.004)


def _pick(dice):
    return dice.choices(WORKLOADS, [workload.weight for workload in WORKLOADS])[0]


def _runs_held_by(keeper):
    paths = " ".join(file.path for file in keeper.open_files())
    return {int(number) for number in re.findall(r"/state/runs/(\d+)/", paths)}
