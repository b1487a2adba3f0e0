"""The fleet's rows: a real machine beside a lone bot, and a hub with a thousand simulated ones."""

import asyncio
import os
import secrets
import shutil
import socket
import sys
import time
from contextlib import closing
from functools import partial

import psutil

from actions.fleet import roster
from bot.delivery.pacing import PRIVATE_GAP
from store import outbox
from store.database import open_store
from tests.bench.ours import Runvigil
from tests.bench.rows import CALM, US, in_turns, pss, time_to_alert
from tests.bench.simulated import JOBS
from tests.bench.table import Line, ratio, spread
from tests.rig.bot_api import OPERATOR
from tests.rig.installation import CHECKOUT
from tests.rig.machine import RUNVIGIL, Machine, wait_for

SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
MACHINES = int(os.environ.get("MACHINES") or roster.MOST_MACHINES)
SILENT_AFTER = 60
"""A third of the default, so that a false alert has time to come. It triples the hellos."""
DOWN_FOR = 20
"""By then every machine waits its longest between two tries."""


class Hub(Runvigil):
    def __init__(self, home, stack):
        super().__init__(home, stack)
        self._stack = stack
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._lone_settings = self.machine.file.read_text()
        self.machine.file.write_text(
            f'{self._lone_settings}\n[fleet]\nlisten = "127.0.0.1:{self._port}"\n'
            f"silent_after = {SILENT_AFTER}\n"
        )

    def size(self):
        """Of the service, and of its server with the shell that ends it."""
        below = self.daemon.children(recursive=True)
        return pss(self.daemon), sum(pss(each) for each in below if "python" not in each.name())


class WithAMachine(Hub):
    """What it is asked to start runs on that machine, which has the same actions."""

    def boot(self):
        super().boot()
        (home := self.home / "web1").mkdir()
        web1 = self._stack.enter_context(closing(Machine(home, self.api)))
        (home / ".env").unlink()
        actions = self._lone_settings[self._lone_settings.index("[actions.") :]
        web1.configure(f"[defaults]\nremote = true\n{actions}", operators=())
        done = web1.run("fleet", "join", self.machine.run("fleet", "invite", "web1").stdout.strip())
        assert done.returncode == 0, done.stderr
        self.remote_pid = web1.serve(wait=False).pid
        wait_for(lambda: self.machine.rows("SELECT 1 FROM machines WHERE version NOT NULL"))

    def start(self, job):
        super().start(f"web1:{job}")


class Crowded(Hub):
    def boot(self):
        asyncio.run(self._fill_the_roster())
        super().boot()
        self._welcomes = self.home / "welcomes"
        self.env["PYTHONPATH"] = str(CHECKOUT)
        with self._welcomes.open("a") as welcomes:
            module = sys.executable, "-m", "tests.bench.simulated"
            self.spawn(*module, str(self.machine.state), str(self._port), stdout=welcomes)
        del self.env["PYTHONPATH"]
        wait_for(self.has_welcomed_all, 300)

    def has_welcomed_all(self):
        time.sleep(0.2)
        return len(set(self._welcomes.read_text().split())) == MACHINES

    def restart(self):
        """Return when the new service was begun."""
        self.crash()
        time.sleep(DOWN_FOR)
        self._welcomes.write_text("")
        self.daemon = self.spawn(RUNVIGIL, "serve")
        return time.monotonic()

    async def _fill_the_roster(self):
        async with open_store(self.machine.state) as store, store.write() as tx:
            for name in (f"web{number}" for number in range(MACHINES)):
                await roster.invite(tx, name, False, (), time.time())
                await roster.redeem(tx, name, secrets.token_hex(32), time.time())
            for joined in await outbox.pending(tx):
                await outbox.mark_sent(tx, joined, None, None)


def remote(kinds):
    """`start` and `alert` through a hub, its server and one real machine, against a lone bot.

    Then the PSS of that machine's service and of the lone bot's, after the same runs.
    """
    with Runvigil.running() as lone, WithAMachine.running() as hub:
        time.sleep(CALM)
        starts = in_turns(20, {each: each.time_to_start for each in (lone, hub)}, rest=0.25)
        trials = {each: partial(time_to_alert, each) for each in (lone, hub)}
        alerts = in_turns(12, trials, rest=PRIVATE_GAP / 2)
        size, lone_size = pss(psutil.Process(hub.remote_pid)), pss(lone.daemon)
    for measure, took in {"start": starts, "alert": alerts}.items():
        times = ratio(took[hub], took[lone])
        cells = {US: f"{times:.2f}×: {spread(took[hub])}"}
        yield Line(f"A remote {measure}, against a local one", cells, "3×", times <= 3)
    cells = {US: f"{size:.1f} MB, against {lone_size:.1f} MB"}
    yield Line("A machine's service, against a lone bot", cells, "no larger", size <= lone_size)


def fleet(kinds):
    """One process plays the machines, each with its own TLS connection and the real pauses.

    At most 50 dial at once, and one in a hundred has a failing job. `silent_after` is 60 s, which
    triples the hellos. The hub is killed, stays down for 20 s, and is timed from its start to the
    last machine's welcome. Memory is the highest PSS before that and in the 78 s after the start,
    and any message in the alert chat is a false alert.
    """
    with Hub.running() as empty, Crowded.running() as hub:
        time.sleep(CALM)
        trials = {each: partial(each.time_to_answer, "/status") for each in (empty, hub)}
        took = in_turns(30, trials, rest=0.17)
        assert f"{MACHINES} of " in hub.api.messages[-1].text.replace(",", "")
        sizes, began_at = [hub.size()], hub.restart()
        wait_for(hub.has_welcomed_all, 300)
        back_in = time.monotonic() - began_at
        while time.monotonic() < began_at + 1.3 * SILENT_AFTER:
            sizes.append(hub.size())
            time.sleep(1)
        alerts = len(hub.api.matching(chat=OPERATOR))
    many, (service, server) = f"{MACHINES:,} machines of {JOBS} jobs", max(sizes, key=sum)
    cells = {US: f"{service + server:.0f} MB: {service:.0f} and {server:.0f}"}
    yield Line(f"{many}: memory of hub and server", cells, "300 MB", service + server < 300)
    times = ratio(took[hub], took[empty])
    cells = {US: f"{times:.2f}×: {spread(took[hub])}"}
    yield Line(f"{many}: `/status`, against none", cells, "5×", times <= 5)
    cells = {US: f"{back_in:.1f} s"}
    yield Line(f"{many}: the hub's restart → all are back", cells, "60 s", back_in <= 60)
    yield Line(f"{many}: false alerts", {US: str(alerts)}, "none", not alerts)


ROWS = {row.__name__: row for row in (remote, fleet)}
