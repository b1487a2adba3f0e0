"""Keeps `metrics.listen` open. A port that cannot be had is told once, and stops nothing else."""

import asyncio
import errno
import logging
from socketserver import TCPServer

from actions.base import clock
from actions.base.durations import HOUR
from actions.problems import faults
from bot.app import App
from bot.metrics import measuring
from bot.metrics.measuring import Figures
from bot.metrics.settings import MetricsSettings
from bot.service.loop import Loops
from bot.settings.addresses import Address
from store.problems import Problem

METRICS = "the port for metrics"
"""The name of the fault. The table of features has it too."""
TRY_AGAIN = 5.0
SCRAPE_TIMEOUT = 10.0

log = logging.getLogger(__name__)
UNSERVED = "Metrics are not served, and all else goes on"

_REMEDIES: dict[int | None, str] = {
    errno.EADDRINUSE: "Choose another port, or stop the program that has this one.",
    errno.EACCES: "Choose a port above 1023.",
}
_NOT_OURS = 'Name an address of this machine, as in "127.0.0.1:9464".'


def start(app: App, loops: Loops) -> None:
    endpoint = Endpoint(app)
    loops.add("metrics", endpoint.step)
    loops.on_close.callback(endpoint.close)


class Endpoint:
    def __init__(self, app: App) -> None:
        self._app = app
        self._address: Address | None = None
        self._server: TCPServer | None = None

    async def step(self) -> float:
        address, found = self._app.settings.of(MetricsSettings).metrics.listen, None
        if address != self._address:
            self.close()
        if address and not self._server:
            found = await self._open(address)
        known, now = await faults.of(self._app.store.read, METRICS), clock.now().at
        if (known and known.reason) != (found and found.reason):
            async with self._app.store.write() as tx:
                if found:
                    log.error("%s. %s", found.reason, found.facts["advice"])
                    await faults.note(tx, found)
                else:
                    how = f"served on {address}" if address else "no longer asked for"
                    await faults.note_success(tx, METRICS, now, f"all clear: metrics are {how}")
        return TRY_AGAIN if found else HOUR

    def close(self) -> None:
        if self._server:
            asyncio.get_running_loop().remove_reader(self._server.fileno())
            self._server.server_close()
        self._address = self._server = None

    async def _open(self, address: Address) -> Problem | None:
        from bot.metrics.server import MetricsServer  # Late: whoever serves none does not pay.

        def measure_on_the_loop() -> Figures:
            gathering = measuring.figures(self._app)
            bounded = asyncio.wait_for(gathering, SCRAPE_TIMEOUT)
            return asyncio.run_coroutine_threadsafe(bounded, loop).result()

        loop = asyncio.get_running_loop()
        try:
            listener = await asyncio.to_thread(address.listen)
        except OSError as error:
            cause, remedy = cause_and_remedy(str(address), error)
            words = {"headline": UNSERVED, "advice": remedy}
            return faults.fault(METRICS, cause, clock.now().at, is_minor=True, **words)
        server = MetricsServer(listener, measure_on_the_loop)
        loop.add_reader(server.fileno(), server.handle_request)
        self._address, self._server = address, server
        log.info("Metrics are served at http://%s/metrics", address)
        return None


def cause_and_remedy(address: str, error: OSError) -> tuple[str, str]:
    why = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror or str(error)
    why = why.partition(" (")[0]  # Python repeats the address there.
    cause = f"metrics.listen: cannot listen on {address}: {why}"
    return cause, _REMEDIES.get(error.errno, _NOT_OURS)
