"""A hub and its machines on loopback, with the real nats-server."""

import json
import os
import shutil
import socket
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from tests.rig.machine import Machine, wait_for

SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
needs_the_server = pytest.mark.skipif(
    SERVER is None and not os.environ.get("REQUIRE_NATS"),
    reason="the fleet's tests need nats-server",
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Member(Machine):
    """A machine with no token, and no operators unless it is given some."""

    def __init__(self, home, api, warm=None):
        home.mkdir()
        super().__init__(home, api, warm)
        (home / ".env").unlink()

    def configure(self, tables="", *, top="", operators=(), telegram=""):
        super().configure(tables, top=top, operators=operators, telegram=telegram)

    def serve(self):
        return super().serve(wait=False)


class Fleet(ExitStack):
    def __init__(self, hub):
        super().__init__()
        self.hub, self.api, self.port = hub, hub.api, free_port()
        self.api.flood_control = False
        self.services = {}
        self.configure()

    def configure(self, keys="", tables="", **options):
        fleet = f'[fleet]\nlisten = "127.0.0.1:{self.port}"\nserver = {json.dumps(SERVER)}\n{keys}'
        self.hub.configure(f"{fleet}\n{tables}", **options)

    def serve(self):
        self.services["hub"] = self.hub.serve()
        return self.services["hub"]

    def member(self, name):
        home = self.hub.home.with_name(f"{self.hub.home.name}-{name}")
        return self.enter_context(closing(Member(home, self.api, self.hub.warm)))

    def invite(self, name, *flags):
        done = self.hub.run("fleet", "invite", name, *flags)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout.strip()

    def join(self, name, *flags):
        member = self.member(name)
        done = member.run("fleet", "join", self.invite(name, *flags))
        assert done.returncode == 0, done.stderr
        return member

    def start(self, name, member):
        """Return once the hub has heard it."""
        sql = "SELECT last_seen_at, version FROM machines WHERE name = ?"
        [(before, _)] = self.hub.rows(sql, name)
        self.services[name] = member.serve()
        wait_for(lambda: (row := self.hub.rows(sql, name)[0])[0] != before and row[1])

    def kill(self, name):
        (service := self.services.pop(name)).kill()
        service.wait()

    def drain(self, *members):
        """Wait until the hub has all that these machines have to say, and has passed it on."""
        for each in (*members, self.hub):
            each.drain()

    def states(self):
        return {each["name"]: each["state"] for each in self.hub.json("fleet list")["machines"]}

    def server(self):
        for process in (
            self.services["hub"].poll() is None
            and psutil.Process(self.services["hub"].pid).children()
        ) or ():
            with suppress(psutil.Error):
                if process.name() == "nats-server":
                    return process
        return None
