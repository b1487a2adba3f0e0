"""Keeps `metrics.listen` open. A port that cannot be had is told once, and stops nothing else."""

import asyncio
import logging
from socketserver import TCPServer

from actions.base import clock
from actions.base.durations import HOUR
from actions.metrics import Figures
from bot.app import App
from bot.metrics import measuring
from bot.notify.wording import wording
from bot.settings.addresses import Address
from bot.texts import metrics as texts
from store import marks, outbox
from store.database import Reader
from store.outbox import Notice

TRY_AGAIN = 5.0
SCRAPE_TIMEOUT = 10.0
_TROUBLE = "service", "metrics trouble"

log = logging.getLogger(__name__)


class MetricsUnserved(Notice, kind="metrics_unserved"):
    cause: str
    remedy: str


class MetricsServed(Notice, kind="metrics_served"):
    address: str


wording(MetricsUnserved, despite_mutes=True)(lambda d, n: texts.unserved(n.cause, n.remedy))
wording(MetricsServed, despite_mutes=True)(lambda d, n: texts.served_again(n.address))


async def trouble(db: Reader) -> MetricsUnserved | None:
    """What the service last found, if it could not listen."""
    facts = await marks.get(db, *_TROUBLE)
    return MetricsUnserved(**facts) if facts else None


class Endpoint:
    def __init__(self, app: App) -> None:
        self._app = app
        self._address: Address | None = None
        self._server: TCPServer | None = None
        self._logged: MetricsUnserved | None = None

    async def step(self) -> float:
        address, found = self._app.settings.metrics.listen, None
        if address != self._address:
            self.close()
        if address and not self._server:
            found = await self._open(address)
        if found and found != self._logged:
            log.error("%s. %s", found.cause, found.remedy)
        self._logged = found
        if found != await trouble(self._app.store.read):
            await self._tell(found)
        return TRY_AGAIN if found else HOUR

    def close(self) -> None:
        if self._server:
            asyncio.get_running_loop().remove_reader(self._server.fileno())
            self._server.server_close()
        self._address = self._server = None

    async def _open(self, address: Address) -> MetricsUnserved | None:
        from bot.metrics.server import MetricsServer  # Late: whoever serves none does not pay.

        def measure_on_the_loop() -> Figures:
            gathering = measuring.figures(self._app)
            bounded = asyncio.wait_for(gathering, SCRAPE_TIMEOUT)
            return asyncio.run_coroutine_threadsafe(bounded, loop).result()

        loop = asyncio.get_running_loop()
        try:
            listener = await asyncio.to_thread(address.listen)
        except OSError as error:
            return MetricsUnserved(*texts.cause_and_remedy(str(address), error))
        server = MetricsServer(listener, measure_on_the_loop)
        loop.add_reader(server.fileno(), server.handle_request)
        self._address, self._server = address, server
        log.info("Metrics are served at http://%s/metrics", address)
        return None

    async def _tell(self, found: MetricsUnserved | None) -> None:
        now = clock.now().at
        notice = found or (MetricsServed(str(self._address)) if self._address else None)
        async with self._app.store.write() as tx:
            if found:
                await marks.put(tx, *_TROUBLE, found.as_json())
            else:
                await marks.drop(tx, *_TROUBLE)
            if notice:
                await outbox.post(tx, notice.addressed("metrics", now, str(now)))
