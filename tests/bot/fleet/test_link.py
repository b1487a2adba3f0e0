import asyncio

from actions.fleet import packets
from actions.fleet.packets import Announce, Probe
from bot.fleet.link import Link
from store import fleet


async def test_a_request_is_seen_through_though_its_line_closes(app):
    link = Link(app.store.folder)
    async with link.serving(app):
        hearing = asyncio.create_task(link.hear(packets.encode(Announce(key="key"))))
        await asyncio.sleep(0)
        hearing.cancel()  # As the library does to its listeners.
        await link.hear(packets.encode(Probe()))
        assert await fleet.get_claim(app.store.read, "key")
