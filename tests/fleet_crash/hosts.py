"""The hub and its machines as hosts of their own, each with a line to cut and a clock to set.

It all happens in namespaces that the test has made, so nothing of the real machine is changed.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.bot.fleet.rig import SERVER
from tests.rig.machine import wait_for

HUBS_ADDRESS = "192.0.2.1"
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
ISOLATED = ["unshare", "-Urnmpf", "--mount-proc", "--kill-child"]
"""With its own processes too, so that none outlives the test."""

_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def check():
    if not (SERVER and FAKETIME and shutil.which("tc", path=_PATH)):
        sys.exit("This needs: apt install nats-server libfaketime iproute2")
    if subprocess.run([*ISOLATED, "unshare", "--time", "true"]).returncode:
        sys.exit("This needs user, network and time namespaces, which are not permitted here.")


def lay_the_network():
    assert os.getpid() == 1, "only in namespaces of its own"
    _do(
        "mount -t tmpfs tmpfs /dev/shm",  # libfaketime leaves files there whenever it is killed.
        "ip link set dev lo up",
        "ip link add name switch address 02:00:00:00:00:01 type bridge",
        f"ip address add {HUBS_ADDRESS}/24 dev switch",
        "ip link set dev switch up",
    )


class Host:
    def __init__(self, name, machine, command, enter=()):
        self.name, self.machine = name, machine
        self.exits = []
        """The statuses with which its service ended unasked."""
        self.skews = []
        """When its wall clock was set, and by how many seconds it was ahead from then on."""
        self._clock = machine.home / "clock"
        self.set_clock(0)
        machine.command = [
            *enter,
            "env",
            f"LD_PRELOAD={FAKETIME}",
            f"FAKETIME_TIMESTAMP_FILE={self._clock}",
            "FAKETIME_NO_CACHE=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "FAKETIME_FORCE_MONOTONIC_FIX=0",  # With it, a thread that waits for the GIL spins.
            "NO_FAKE_STAT=1",
            *command,
        ]

    def set_clock(self, ahead):
        draft = self._clock.with_suffix(".draft")
        draft.write_text(f"{ahead:+d}\n")
        draft.replace(self._clock)
        self.skews.append((time.monotonic(), ahead))

    def serve(self):
        with (self.machine.home / "serve.log").open("a") as log:
            self.service = self.machine.spawn("serve", stdout=log, stderr=log)

    def kill(self):
        self.service.kill()
        if self.service.wait() != -9:
            self.exits.append(self.service.returncode)

    def server(self):
        with suppress(psutil.Error):
            children = psutil.Process(self.service.pid).children()
            return next((each for each in children if each.name() == "nats-server"), None)
        return None

    def last_commit(self):
        with suppress(FileNotFoundError):
            return (self.machine.state / "runvigil.db-wal").stat().st_mtime_ns
        return None


class RemoteHost(Host):
    """Its monotonic clock differs from every other's, as that of a real machine does."""

    def __init__(self, name, machine, command, number):
        self.ticks_ahead = 100_000 * number
        holds = ["unshare", "--net", "--time", f"--monotonic={self.ticks_ahead}", "sleep", "inf"]
        holder = psutil.Popen(holds)
        wait_for(lambda: holder.name() == "sleep")
        spaces = f"/proc/{holder.pid}/ns"
        enter = ["nsenter", f"--net={spaces}/net", f"--time={spaces}/time_for_children"]
        super().__init__(name, machine, command, enter)
        self._there = " ".join(enter)
        _do(
            f"ip link add name {name} type veth peer name line netns {holder.pid}",
            f"ip link set dev {name} master switch up",
            f"{self._there} ip address add 192.0.2.{1 + number}/24 dev line",
            f"{self._there} ip link set dev line up",
        )

    @contextmanager
    def unplugged(self):
        _do(f"ip link set dev {self.name} down")
        yield
        _do(f"ip link set dev {self.name} up")

    def deaf(self):
        return _losing_all("", self.name)

    def mute(self):
        return _losing_all(self._there, "line")

    @contextmanager
    def deaf_and_mute(self):
        with self.deaf(), self.mute():
            yield


@contextmanager
def _losing_all(there, device):
    _do(f"{there} tc qdisc add dev {device} root blackhole")
    yield
    _do(f"{there} tc qdisc del dev {device} root")


def _do(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True, env={"PATH": _PATH})
