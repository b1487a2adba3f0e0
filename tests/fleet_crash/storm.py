"""Keeps a fleet busy while faults strike it, and remembers what it asked and when each struck."""

import itertools
import json
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from tests.bot.fleet.rig import SERVER
from tests.crash.storm import until
from tests.crash.workloads import CHOICES, COMPLETED, DIGITS, EXITED, Workload
from tests.fleet_crash.faults import FAULTS, LINK_CUT, SERVER_KILLED, Fault
from tests.fleet_crash.hosts import HUBS_ADDRESS, Host, RemoteHost
from tests.rig.installation import Installation
from tests.rig.machine import wait_for

ALERT_CHAT, *ASKERS = range(101, 141)
MACHINES = ("web1", "web2", "web3")
SILENT_AFTER = 12
BETWEEN_FAULTS = 0.8
BETWEEN_REQUESTS = 2.0
MOST_UNREAD = 10
"""With more commands than this waiting, faults pause, or a slow hub would find all too old."""
TIMEOUT = 120

_WHEN = "read up _ < /proc/uptime; note at $up"
"""No clock that the storm sets moves this one."""
WORKLOADS = [
    Workload("instant", f"{_WHEN}; end 0", COMPLETED, weight=3),
    Workload("steady", f"{_WHEN}; sleep 3; end 0", COMPLETED, weight=3),
    Workload("failing", f"{_WHEN}; sleep 1; end 3", EXITED, weight=3),
    Workload("overdue", f"{_WHEN}; sleep 600", ("failed", "deadline"), "timeout = 3"),
]


@dataclass
class Request:
    host: RemoteHost
    workload: Workload
    chat: int
    sent_at: float
    age: int
    """How far back its message was dated."""


@dataclass
class Blow:
    fault: Fault
    host: Host
    began: float
    ended: float = float("inf")


class Storm:
    def __init__(self, fleet, seed, source):
        self.api, self.requests, self.blows = fleet.api, {}, []
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        Installation(fleet.hub, source)
        command = fleet.hub.command
        fleet.hub.configure(
            f'[fleet]\nlisten = "{HUBS_ADDRESS}:4650"\nserver = {json.dumps(SERVER)}\n'
            f"silent_after = {SILENT_AFTER}",
            operators=[ALERT_CHAT, *ASKERS],
        )
        self.api.flood_control = True
        self.hub = Host("hub", fleet.hub, command)
        self.hosts = [
            RemoteHost(name, fleet.member(name), command, number)
            for number, name in enumerate(MACHINES, 1)
        ]
        self.hub.serve()
        self.api.wait_polling(TIMEOUT)
        for host in self.hosts:
            self._join(host, fleet.invite(host.name))

    def rage(self, count, on_fault):
        """The first fault is alone, and lasts until its silence has been told."""
        self._silence_one()
        deck = [fault for fault in FAULTS for _ in range(fault.share)]
        deck = [deck[n * len(deck) // (count - 1)] for n in range(count - 1)]
        self._random.shuffle(deck)
        striking, struck, over = {}, Counter(), threading.Event()
        with ThreadPoolExecutor(20) as pool:
            begun = [pool.submit(self._keep_asking, self._dice(), over)]
            try:
                while deck:
                    time.sleep(self._random.uniform(0.5, 1.5) * BETWEEN_FAULTS)
                    until(lambda: len(self.api.unconfirmed) <= MOST_UNREAD, TIMEOUT)
                    if free := self._first_with_a_victim(deck, striking):
                        fault, host = free
                        deck.remove(fault)
                        struck[fault] += 1
                        begun.append(
                            pool.submit(self._strike, fault, host, struck[fault], self._dice())
                        )
                        striking[host, fault.part] = begun[-1]
                        on_fault(count - len(deck))
            finally:
                over.set()
        for each in begun:
            each.result()

    def calm_down(self, timeout):
        """Let all that was begun come to its end. What does not is left for the tally to find."""
        unsent = "SELECT 1 FROM outbox WHERE sent_revision < revision"
        on_a_machine = unsent, "SELECT 1 FROM runs WHERE completed_at IS NULL"
        at_the_hub = (
            unsent,
            "SELECT 1 FROM forwarded WHERE state IN ('waiting', 'in doubt')",
            "SELECT 1 FROM machines WHERE is_missed",
            "SELECT 1 FROM problems WHERE kind = 'fault'",
        )

        def is_calm():
            time.sleep(0.5)
            return not (
                self.api.unconfirmed
                or any(host.machine.rows(sql) for host in self.hosts for sql in on_a_machine)
                or any(map(self.hub.machine.rows, at_the_hub))
                or any(host.machine.untold() for host in (*self.hosts, self.hub))
                or self._has_a_report_to_come()
            )

        with suppress(AssertionError):
            wait_for(lambda: is_calm() and is_calm(), timeout)
        self.problems = self.hub.machine.json("status")["problems"]
        for host in (self.hub, *self.hosts):
            host.kill()

    def _has_a_report_to_come(self):
        """What the hub lists is as old as each machine's last hello."""
        theirs = "SELECT 1 FROM problems WHERE ended_at IS NULL"
        reported = self.hub.machine.rows("SELECT 1 FROM machine_reports WHERE part = 'problem'")
        return len(reported) != sum(len(host.machine.rows(theirs)) for host in self.hosts)

    def truth(self):
        """For each ticket, what its workers wrote: the run as the chat names it, and a deed."""
        deeds = defaultdict(list)
        for host in self.hosts:
            for line in (host.machine.home / "truth").read_text().splitlines():
                ticket, run_id, *deed = line.split()
                deeds[ticket].append([f"{host.name}:{run_id}", *deed])
        return deeds

    def _dice(self):
        """Each part has its own, so that its choices do not depend on the others' timing."""
        return random.Random(self._random.random())

    # The work

    def _join(self, host, invitation):
        machine = host.machine
        machine.touch("truth")
        machine.configure("[defaults]\nremote = true\noverlap = true\nstop_grace = 0.5")
        for workload in WORKLOADS:
            machine.action(workload.name, workload.script(), f"{CHOICES}\n{workload.keys}")
        done = machine.run("fleet", "join", invitation)
        assert done.returncode == 0, done.stderr
        host.serve()
        heard = "SELECT 1 FROM machines WHERE name = ? AND version NOT NULL AND NOT is_missed"
        wait_for(lambda: self.hub.machine.rows(heard, host.name), TIMEOUT)

    def _keep_asking(self, dice, over):
        while not over.wait(dice.expovariate(1 / BETWEEN_REQUESTS)):
            self._ask(dice.choice(self.hosts), dice)

    def _ask(self, host, dice, age=None):
        """One in three has only a few seconds of its five minutes left."""
        if age is None:
            age = dice.randint(290, 298) if dice.random() < 1 / 3 else 0
        [workload] = dice.choices(WORKLOADS, [each.weight for each in WORKLOADS])
        ticket, chat = f"{next(self._numbers):0{len(DIGITS)}}", dice.choice(ASKERS)
        self.requests[ticket] = Request(host, workload, chat, time.monotonic(), age)
        self.api.say(f"/run {host.name}:{workload.name} {' '.join(ticket)}", user=chat, age=age)

    # The harm

    def _silence_one(self):
        host, seen = self.hosts[0], len(self.api.messages)
        self.blows.append(blow := Blow(LINK_CUT, host, time.monotonic()))
        with host.deaf_and_mute():
            for age in (0, 290, 295):
                self._ask(host, self._random, age)
            until(lambda: self.api.matching("silent", host.name, after=seen), 4 * SILENT_AFTER)
        blow.ended = time.monotonic()

    def _first_with_a_victim(self, deck, striking):
        for fault in deck:
            hosts = [self.hub] if fault.is_the_hubs else self.hosts
            busy = [
                host for host in hosts if (f := striking.get((host, fault.part))) and not f.done()
            ]
            if free := [host for host in hosts if host not in busy]:
                return fault, self._random.choice(free)
        return None

    def _strike(self, fault, host, nth, dice):
        """Most come just after a commit of the victim, such as that of a request's claim."""
        seconds = 0 if fault is SERVER_KILLED else _duration(fault, nth, dice)
        if dice.random() < 0.5 or seconds > 3:
            age = 297 if seconds > 3 else None  # Its time runs out while the fault lasts.
            self._ask(dice.choice(self.hosts) if host is self.hub else host, dice, age)
        if dice.random() < 0.8:
            before = host.last_commit()
            until(lambda: host.last_commit() != before, 1)
            time.sleep(dice.expovariate(1 / 0.01))
        self.blows.append(blow := Blow(fault, host, time.monotonic()))
        with fault.lasting(host, dice):
            time.sleep(seconds)
        blow.ended = time.monotonic()


def _duration(fault, nth, dice):
    """Most are brief. Some outlast the timeouts, and of each kind a few outlast `silent_after`."""
    if fault.interrupts and nth % 40 == 3:
        return SILENT_AFTER * dice.uniform(1.2, 1.6 if fault.is_the_hubs else 2.5)
    return dice.uniform(3, 7) if dice.random() < 0.1 else dice.expovariate(1 / 0.5)
