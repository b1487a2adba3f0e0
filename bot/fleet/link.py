"""A machine's front: one connection to its hub, dialled again whenever a hello goes unanswered."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from actions.base import clock
from actions.base.background import raise_if_cancelled
from actions.base.refusal import Refusal
from actions.fleet import membership, subjects
from actions.fleet.membership import LINK
from actions.fleet.packets import Ack, MachinePacket, Packet, RelayedMessage, Welcome
from actions.fleet.presence import LONGEST_REDIAL
from actions.problems import faults
from bot.app import App
from bot.delivery.channel import ChannelError, Place
from bot.delivery.pacing import backoff
from bot.fleet import hello, joining, obeying, relayed_texts
from bot.fleet.connection import ANSWER_WITHIN, Connection, OutOfReach
from bot.fleet.hub_channel import HubChannel
from bot.settings.model import Settings
from bot.texts.message import Message
from store import marks
from store.errors import StoreError

_BETWEEN_HELLOS = 0.3
_AFTER_A_COMMIT = 0.05
"""A hello looks at every job, so the start or the alert that was committed goes first."""
_LONGEST_STEP = 60.0

log = logging.getLogger(__name__)


def welcome_within(hello_every: float) -> float:
    return min(ANSWER_WITHIN, max(3, 2 * hello_every))


def redial_in(failures: int, hello_every: float) -> float:
    """With jitter, so that a fleet does not come back all at once."""
    return min(backoff(failures), hello_every) * random.uniform(0.5, 1)


class Link:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._process = secrets.token_hex(8)
        self._connection: Connection | None = None
        self._obeying: asyncio.Task[Packet | None] | None = None
        self._reported: dict[str, list[Any]] = {}
        self._has_news = asyncio.Event()
        self._again_in, self._said_hello_at = LONGEST_REDIAL, -float("inf")
        self._failures, self._why = 0, ""
        self.works = False

    @asynccontextmanager
    async def serving(self, app: App) -> AsyncIterator[None]:
        self._app = app
        self._again_in = await marks.get(app.store.read, "fleet", "hello every") or LONGEST_REDIAL
        self.channel = HubChannel(app, self._process, self._tell)
        self.steps: dict[str, Callable[[], Awaitable[float]]] = {"link": self._step}
        try:
            yield
        finally:
            await self._hang_up()
            if self._obeying:
                self._obeying.cancel()

    async def tell_directly(self, message: Message) -> None:
        packet = RelayedMessage(
            process=self._process,
            number=0,
            born_at=clock.now().at,
            lines=relayed_texts.to_wire(message.fitted()),
            is_alert=True,
            is_pressing=True,
        )
        try:
            line = self._connection or await joining.connect(membership.read(self._state_dir))
        except Refusal as refusal:
            raise OutOfReach(refusal.cause) from None
        try:
            await line.ask(subjects.TELL, packet, Ack, ANSWER_WITHIN)
        except OutOfReach as error:
            error.may_have_arrived = True
            raise
        finally:
            if line is not self._connection:
                await line.close()

    async def hear(self, data: bytes) -> Packet | None:
        """Answer the hub. Shielded, or a closing line could cancel a run before its launch."""
        if self._obeying and not self._obeying.done():
            await asyncio.wait([self._obeying])
        self._obeying = asyncio.create_task(obeying.hear(self._app, data, self.channel.alert_place))
        return await asyncio.shield(self._obeying)

    def adopt(self, settings: Settings) -> None:
        self._has_news.set()

    def after_a_commit(self) -> None:
        self._has_news.set()

    async def _step(self) -> float:
        self._has_news.clear()
        try:
            await self._say_hello()
        except (ChannelError, Refusal) as error:
            await self._failed(str(error))
            raise_if_cancelled()
            await asyncio.sleep(redial_in(self._failures, self._again_in))
            return 0
        raise_if_cancelled()
        await asyncio.sleep(min(_BETWEEN_HELLOS, self._again_in))
        with suppress(TimeoutError):
            due_in = self._said_hello_at + self._again_in - time.monotonic()
            async with asyncio.timeout(min(due_in, _LONGEST_STEP)):
                await self._has_news.wait()
                await asyncio.sleep(_AFTER_A_COMMIT)
        return 0

    async def _say_hello(self) -> None:
        line = await self._connected()
        as_of = clock.now().at
        try:
            parts = await hello.parts(self._app)
        except StoreError as error:  # Still tell the hub that we are alive, and that this is stale.
            parts = self._reported | {"problems": [hello.report_fault(str(error))]}
        news = {name: part for name, part in parts.items() if self._reported.get(name) != part}
        if self.works and not news and time.monotonic() < self._said_hello_at + self._again_in:
            return
        packet, within = hello.packet(self._process, news, as_of), welcome_within(self._again_in)
        welcome = await line.ask(subjects.TELL, packet, Welcome, within)
        self._reported, self._said_hello_at = parts, time.monotonic()
        self.channel.alert_place = Place(welcome.alert_chat, welcome.alert_topic)
        if not self.works or welcome.again_in != self._again_in:
            log.info("Connected to the hub")
            self.works, self._failures, self._again_in = True, 0, welcome.again_in
            self.channel.retries.line_is_back()
            async with self._app.store.write() as tx:
                await faults.note_success(tx, LINK, clock.now().at)
                await marks.put(tx, "fleet", "hello every", welcome.again_in)

    async def _connected(self) -> Connection:
        if not (self._connection and self._connection.is_open):
            await self._hang_up()
            self._connection = await joining.connect(
                membership.read(self._state_dir), self._has_news.set
            )
            await self._connection.listen(f"{subjects.ASK}.{self._process}", self.hear)
        return self._connection

    async def _tell(self, packet: MachinePacket) -> None:
        if self._connection is None:
            raise OutOfReach("there is no connection")
        try:
            await self._connection.ask(subjects.TELL, packet, Ack, ANSWER_WITHIN)
        except OutOfReach:
            self._said_hello_at = -float("inf")  # A hello shows whether the line is dead.
            self._has_news.set()
            raise

    async def _failed(self, why: str) -> None:
        await self._hang_up()
        self._failures += 1
        if self._failures <= faults.BROKEN_AFTER or why != self._why:
            self._why = why
            log.warning("No link to the hub: %s", why)
            async with self._app.store.write() as tx:
                await faults.note_failure(tx, LINK, why, clock.now().at)

    async def _hang_up(self) -> None:
        line, self._connection = self._connection, None
        self.works, self._reported, self.channel.alert_place = False, {}, None
        if line:
            await line.close()
