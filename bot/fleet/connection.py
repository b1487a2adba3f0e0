"""One connection to the hub's server, through nats-py. It never reconnects and buffers nothing.

With reconnects, the library delivers requests that had timed out, and never gives up on a password.
"""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from actions.base import network
from actions.fleet import packets
from actions.fleet.packets import Ack, Declined, InvalidPacket, P, Packet, UnknownKind
from bot.delivery.channel import ChannelError
from bot.fleet import certificate
from bot.settings.addresses import Address

CONNECT_WITHIN = 10
ANSWER_WITHIN = 10.0

T = TypeVar("T")
PacketListener = Callable[[bytes], Awaitable[Packet | None]]
Unsubscribe = Callable[[], Awaitable[None]]

_FAULTS = (OSError, TimeoutError, nats.errors.Error)
_HUNG_UP_ON = (ssl.SSLError, ConnectionResetError, BrokenPipeError, nats.errors.UnexpectedEOF)
_AFTER_BEING_TURNED_AWAY = 0.3, 1.0
_MOST_UNREAD = 64

logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


class OutOfReach(ChannelError):
    pass


class LoginRefused(OutOfReach):
    pass


class WrongCertificate(OutOfReach):
    pass


class NotTaken(ChannelError):
    def __init__(self, declined: Declined) -> None:
        super().__init__(f"{declined.cause}. {declined.remedy}")
        self.declined = declined


class Connection:
    def __init__(self, client: Client) -> None:
        self._client = client

    @classmethod
    async def open(
        cls,
        address: Address,
        pinned: str,
        user: str,
        password: str,
        on_close: Callable[[], None] = lambda: None,
    ) -> Self:
        async def closed() -> None:
            on_close()

        async def dial() -> Self:
            connection = cls(client := Client())
            try:
                async with asyncio.timeout(CONNECT_WITHIN):
                    await client.connect(
                        f"tls://{address}",
                        user=user,
                        password=password,
                        tls=certificate.trusting(pinned),
                        tls_hostname=certificate.HOSTNAME,
                        connect_timeout=CONNECT_WITHIN,
                        allow_reconnect=False,
                        closed_cb=closed,
                        error_cb=_ignore,
                    )
            except _FAULTS:
                await connection.close()
                raise
            return connection

        return await _with_retries(dial, address)

    @property
    def is_open(self) -> bool:
        return self._client.is_connected

    async def ask(self, subject: str, packet: Packet, answer: type[P], within: float) -> P:
        try:
            async with asyncio.timeout(within):  # The library's own does not cover the sending.
                reply = await self._client.request(subject, packets.encode(packet), within + 1)
            got: Packet = packets.decode(reply.data, (answer, Declined))
        except (InvalidPacket, UnknownKind):
            raise OutOfReach("its answer cannot be read") from None
        except _FAULTS:
            raise OutOfReach("it does not answer") from None
        if isinstance(got, Declined):
            raise NotTaken(got)
        assert isinstance(got, answer)
        return got

    async def tell_and_close(self, subject: str, packet: Packet) -> None:
        try:
            await self.ask(subject, packet, Ack, ANSWER_WITHIN)
        finally:
            await self.close()

    async def listen(self, subject: str, listener: PacketListener) -> Unsubscribe:
        """One packet at a time, in their order. Each subject has a queue of its own."""

        async def hear(message: Msg) -> None:
            if (answer := await listener(message.data)) and message.reply:
                await message.respond(packets.encode(answer))

        async def unsubscribe() -> None:
            with suppress(*_FAULTS):
                await subscription.unsubscribe()

        try:
            subscription = await self._client.subscribe(
                subject, cb=hear, pending_msgs_limit=_MOST_UNREAD, pending_bytes_limit=1 << 22
            )
        except _FAULTS:
            raise OutOfReach("the connection was lost") from None
        return unsubscribe

    async def answers(self, within: float) -> bool:
        with suppress(*_FAULTS):
            async with asyncio.timeout(within):
                await self._client.flush(int(within) + 1)
                return True
        return False

    async def close(self) -> None:
        with suppress(*_FAULTS, AssertionError):
            async with asyncio.timeout(1):
                await self._client.close()


async def certificate_at(address: Address) -> str:
    """Fetch the server's certificate without verifying it. Nothing is sent to the server."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    async def dial() -> str:
        async with asyncio.timeout(CONNECT_WITHIN):
            reader, writer = await asyncio.open_connection(*address)
            try:
                if not (await reader.readline()).startswith(b"INFO "):
                    raise WrongCertificate(f"what answers at {address} is no hub")
                await writer.start_tls(context)
                return ssl.DER_cert_to_PEM_cert(
                    writer.get_extra_info("ssl_object").getpeercert(True)
                )
            finally:
                writer.transport.abort()

    return await _with_retries(dial, address)


async def _with_retries(dial: Callable[[], Awaitable[T]], address: Address) -> T:
    """Dial up to three times, since a server that reloads turns away whoever is logging in."""
    pauses = [*_AFTER_BEING_TURNED_AWAY]
    while True:
        try:
            return await dial()
        except (*_FAULTS, ValueError) as error:
            why = _explained(error, address)
            was_turned_away = isinstance(why, LoginRefused) or isinstance(error, _HUNG_UP_ON)
            if isinstance(why, WrongCertificate) or not (was_turned_away and pauses):
                raise why from None
        await asyncio.sleep(pauses.pop(0))


def _explained(error: Exception, address: Address) -> OutOfReach:
    if isinstance(error, ssl.SSLCertVerificationError):
        return WrongCertificate(f"the server at {address} has another certificate than the hub's")
    if "authorization violation" in str(error).lower():
        why = "it was removed, or the hub was restored from before it joined"
        return LoginRefused(f"the hub no longer knows this machine: {why}")
    hint = network.hint_for_host(address.host)
    return OutOfReach(f"the hub cannot be reached at {address}{hint}")


async def _ignore(error: Exception) -> None:
    """Ignore the library's report: what matters also fails a request, or closes the line."""


@dataclass(slots=True)
class TokenBucket:
    """Allows `burst` events at once, and then `per_second`."""

    burst: int
    per_second: float
    _full_at: float = 0.0

    @property
    def ready_at(self) -> float:
        return self._full_at - (self.burst - 1) / self.per_second

    def take(self, now: float) -> bool:
        if is_allowed := now >= self.ready_at:
            self._full_at = max(self._full_at, now) + 1 / self.per_second
        return is_allowed
