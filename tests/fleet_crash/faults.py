"""What the storm does. To add a kind of fault, add a row to FAULTS."""

import signal
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.crash.storm import once_in_the_store
from tests.rig.machine import wait_for

HUBS_SKEWS = [-86_400, -3600, -400, -30, 8, 30, 280, 400, 400, 3600]
"""Seconds. From 300 on, all that waits at the hub has expired."""
MACHINES_SKEWS = [-86_400, -3600, -400, -30, 0, 30, 400, 3600, 86_400]


@dataclass(frozen=True)
class Fault:
    name: str
    share: int
    """Of a hundred."""
    is_the_hubs: bool
    part: str
    """What it strikes there. Faults overlap unless they strike the same part of one host."""
    lasting: Callable
    """A context manager of a host and the dice."""

    @property
    def interrupts(self):
        return self.part != "clock"


@contextmanager
def _killed(host, dice):
    host.kill()
    yield
    host.serve()
    once_in_the_store(host.service)


@contextmanager
def _frozen(host, dice):
    host.service.send_signal(signal.SIGSTOP)
    yield
    host.service.send_signal(signal.SIGCONT)


@contextmanager
def _server_killed(hub, dice):
    """The hub is to start another, so this lasts no time."""
    _signal_the_server(hub, signal.SIGKILL)
    yield


@contextmanager
def _server_frozen(hub, dice):
    server = _signal_the_server(hub, signal.SIGSTOP)
    yield
    with suppress(psutil.NoSuchProcess):
        server.resume()


def _signal_the_server(hub, number):
    while True:
        with suppress(psutil.NoSuchProcess):
            (server := wait_for(hub.server, 120)).send_signal(number)
            if server.status() != psutil.STATUS_ZOMBIE or number == signal.SIGKILL:
                return server
        time.sleep(0.05)


def _cut(host, dice):
    return dice.choice([host.unplugged, host.deaf, host.mute, host.deaf_and_mute])()


@contextmanager
def _hubs_clock_off(hub, dice):
    """Only for a while: a hub that is minutes ahead of Telegram takes no command at all."""
    hub.set_clock(dice.choice(HUBS_SKEWS))
    yield
    hub.set_clock(0)


@contextmanager
def _clock_set(host, dice):
    host.set_clock(dice.choice([each for each in MACHINES_SKEWS if each != host.skews[-1][1]]))
    yield


SERVER_KILLED = Fault("server killed", 7, True, "server", _server_killed)
LINK_CUT = Fault("link cut", 19, False, "line", _cut)
FAULTS = [
    Fault("hub killed", 7, True, "service", _killed),
    Fault("hub frozen", 8, True, "service", _frozen),
    SERVER_KILLED,
    Fault("server frozen", 7, True, "server", _server_frozen),
    Fault("machine killed", 12, False, "service", _killed),
    Fault("machine frozen", 16, False, "service", _frozen),
    LINK_CUT,
    Fault("hub's clock off", 9, True, "clock", _hubs_clock_off),
    Fault("machine's clock set", 15, False, "clock", _clock_set),
]
