"""The hub's handling of one machine's packets, each of which is validated and rate-limited."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import packets, relayed, reports, roster, subjects
from actions.fleet.packets import (
    Ack,
    Declined,
    FilePiece,
    Hello,
    InvalidPacket,
    Join,
    Leave,
    MachinePacket,
    Packet,
    Probe,
    RelayedMessage,
    UnknownKind,
    Welcome,
)
from actions.fleet.presence import HELLOS
from actions.fleet.relayed import Misbehaviour
from actions.health import mutes
from bot.app import App
from bot.delivery.audience import Audience
from bot.delivery.channel import ChannelError
from bot.fleet.connection import Connection, TokenBucket
from bot.fleet.settings import Fleet
from store import fleet, outbox, problems
from store.errors import StoreError

PACKETS = 300, 100.0
MESSAGES = 60, 1.0
"""For each machine: how many at once, and then how many a second."""
MOST_UNSENT = 10
"""The limit on a machine's unsent replies, and on its other messages. The rest wait there."""
MOST_ALERTS = 2000
SHUT_OUT_FOR = 30.0

_PROBE_WITHIN = 2.0
_RECORD_WITHIN = 1.0
_AWAIT_AN_UPGRADE = 10.0
_REPORT_AGAIN_AFTER = 600.0
_HOLD_BACK = Declined(cause="The hub has enough for now", remedy="It is sent later.", wait=1)
_FOR_A_CLONE = "Delete fleet.json in this copy's state folder, and invite it by a new name."

log = logging.getLogger(__name__)


@dataclass(slots=True)
class HubContext:
    """What the receptions share."""

    app: App
    audience: Audience
    settings: Fleet
    connection: Connection
    on_heard: Callable[[str], None]
    on_roster_change: Callable[[], None]
    recording: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Hellos ask for the store one at a time, so that no alert waits behind a thousand of them."""


class Reception:
    def __init__(self, name: str, hub: HubContext) -> None:
        self.name = name
        self._hub = hub
        self._store = hub.app.store
        self.process: str | None = None
        self.incompatibility: Refusal | None = None
        """Set while that process has another protocol than the hub."""
        self.shut_out_until = 0.0
        self._packets, self._messages = TokenBucket(*PACKETS), TokenBucket(*MESSAGES)
        self._reported_at: dict[Misbehaviour, float] = {}
        self._unrecorded: Hello | None = None
        self._heard_at = 0.0
        self._recording: asyncio.Task[None] | None = None
        self._store_error: StoreError | None = None

    def subject_of(self, process: str) -> str:
        return f"{subjects.ASK}.{self.name}.{process}"

    async def hear(self, data: bytes) -> Packet | None:
        """Answer a packet. With None, the machine keeps what it has sent, and tries again."""
        try:
            if self._packets.take(time.monotonic()):
                return await self._answer(data)
            if self.shut_out_until < time.monotonic():
                self.shut_out_until = time.monotonic() + SHUT_OUT_FOR
                self._hub.on_roster_change()
                await self._report("flood")
        except Refusal as refusal:
            return Declined(cause=refusal.cause, remedy=refusal.remedy)
        except (StoreError, OSError) as error:
            return Declined(cause="The hub cannot store it", remedy=str(error)[:200], wait=5)
        except Exception:
            log.exception("A packet of %s could not be handled", self.name)
        return None

    async def hear_invitee(self, data: bytes) -> Packet | None:
        try:
            password = packets.decode(data, [Join]).password
            async with self._store.write() as tx:
                await roster.redeem(tx, self.name, password, clock.now().at)
        except Refusal as refusal:
            return Declined(cause=refusal.cause, remedy=refusal.remedy)
        except (InvalidPacket, UnknownKind, StoreError):
            return None
        self._hub.on_roster_change()
        return Ack()

    async def _answer(self, data: bytes) -> Packet | None:
        try:
            packet = packets.decode(data, (Hello, RelayedMessage, FilePiece, Leave))
        except UnknownKind as unknown:
            raise Refusal(f"The hub does not know {unknown}", "Upgrade runvigil there.") from None
        except InvalidPacket:
            await self._report("nonsense")
            raise Refusal("The hub cannot read that", "Install runvigil here again.") from None
        if isinstance(packet, Leave):
            async with self._store.write() as tx:
                await roster.remove(tx, self.name, clock.now().at, by_itself=True)
            self._hub.on_roster_change()
            return Ack()
        assert isinstance(packet, Hello | RelayedMessage | FilePiece)
        if not await self._admit(packet):
            return None
        self._hub.on_heard(self.name)
        if isinstance(packet, Hello):
            self.incompatibility = reports.incompatibility(packet)
            return await self._welcome(packet)
        if why := self.incompatibility:
            return Declined(cause=why.cause, remedy=why.remedy, wait=_AWAIT_AN_UPGRADE)
        return await (
            self._take(packet) if isinstance(packet, RelayedMessage) else self._store_piece(packet)
        )

    async def _admit(self, packet: MachinePacket) -> bool:
        """Another process is a restart if the known one is gone, and a clone if both answer.

        A cut link can deliver a dead one's packets after its successor's. A service that
        cannot start answers nothing, but it says no hello, and its alarm must be heard.
        """
        if self.process and self.process != packet.process:
            known, other = await asyncio.gather(*map(self._answers, (self.process, packet.process)))
            if known and other:
                await self._report("clone")
                cause = f"Another machine is connected as {self.name}: this is a clone"
                raise Refusal(cause, _FOR_A_CLONE)
            if not other and (known or isinstance(packet, Hello)):
                return False
            self.incompatibility = None
        self.process = packet.process
        return True

    async def _answers(self, process: str) -> bool:
        with suppress(ChannelError):
            await self._hub.connection.ask(self.subject_of(process), Probe(), Ack, _PROBE_WITHIN)
            return True
        return False

    async def _welcome(self, hello: Hello) -> Welcome:
        """Answer without waiting long for the store, or the machine would redial and start over."""
        if reports.has_news(news := reports.merged(self._unrecorded, hello)):
            self._unrecorded, self._heard_at = news, clock.now().at
            if self._recording is None or self._recording.done():
                self._recording = self._hub.app.in_background(self._record())
            await asyncio.wait([self._recording], timeout=_RECORD_WITHIN)
            if self._store_error:
                raise self._store_error
        place, again_in = self._hub.audience.alert_place, self._hub.settings.silent_after / HELLOS
        return Welcome(again_in=again_in, alert_chat=place.chat, alert_topic=place.topic)

    async def _record(self) -> None:
        """Store the latest hello. If that fails, it is kept and merged with the next."""
        try:
            while self._unrecorded:
                async with self._hub.recording, self._store.write() as tx:
                    await reports.record(tx, self.name, news := self._unrecorded, self._heard_at)
                if self._unrecorded is news:
                    self._unrecorded = None
            self._store_error = None
        except StoreError as error:
            self._store_error = error

    async def _take(self, packet: RelayedMessage) -> Packet:
        db, news = self._store.read, packet.problem
        is_new = (
            bool(news.once) if news else not await relayed.earlier_version(db, self.name, packet)
        )
        if (is_new or news) and await self._has_too_many_unsent(packet):
            return _HOLD_BACK
        if is_new and not self._messages.take(time.monotonic()):
            await self._report("flood")
            return _HOLD_BACK
        if is_new and packet.file:
            arriving = relayed.file_of(self._store.folder, self.name, "arriving")
            if not arriving.exists() or arriving.stat().st_size != packet.file.size:
                raise Refusal("The file did not arrive whole", "It is sent again.")
            arriving.replace(
                relayed.file_of(self._store.folder, self.name, relayed.episode_of(packet))
            )
        async with self._store.write() as tx:
            if await fleet.get_machine(tx, self.name) is None:
                raise Refusal("This machine was removed from the fleet", "Join again.")
            await relayed.take(tx, self.name, packet, clock.now().at)
        return Ack()

    async def _has_too_many_unsent(self, packet: RelayedMessage) -> bool:
        """The limit is higher for alerts, which the hub's fallback needs, and during a mute."""
        db, is_a_reply = self._store.read, packet.chat is not None and not packet.is_alert
        if packet.problem:  # One that is open here can always be edited and ended.
            is_open = await problems.about(db, f"!{self.name}:{packet.problem.subject}")
            return not is_open and await problems.count_from(db, self.name) >= MOST_ALERTS
        unsent = await outbox.unsent_about(db, relayed.subject_of(self.name))
        alike = sum((notice.chat is not None) == is_a_reply for notice in unsent)
        is_muted = (await mutes.read(db)).until(mutes.EVERYTHING, clock.now().at)
        is_kept_here = (packet.is_alert or is_muted) and not (is_a_reply or packet.file)
        return alike >= (MOST_ALERTS if is_kept_here else MOST_UNSENT)

    async def _store_piece(self, piece: FilePiece) -> Ack:
        def write() -> None:
            arriving = relayed.file_of(self._store.folder, self.name, "arriving")
            arriving.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with arriving.open("ab" if piece.offset else "wb") as file:
                if file.tell() == piece.offset:
                    file.write(piece.content)

        await asyncio.to_thread(write)
        return Ack()

    async def _report(self, how: Misbehaviour) -> None:
        last = self._reported_at.get(how)
        if last is None or time.monotonic() > last + _REPORT_AGAIN_AFTER:
            async with self._store.write() as tx:
                await relayed.report_misbehaviour(tx, self.name, how, clock.now().at)
            self._reported_at[how] = time.monotonic()
