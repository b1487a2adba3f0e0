import asyncio

from actions.fleet import packets
from actions.fleet.membership import LINK
from actions.fleet.packets import Announce, Probe
from actions.problems import faults
from bot.fleet.link import Link
from store import fleet
from tests.rig.machine import wait_for


async def test_a_request_is_seen_through_though_its_line_closes(app):
    link = Link(app.store.folder)
    async with link.serving(app):
        hearing = asyncio.create_task(link.hear(packets.encode(Announce(key="key"))))
        await asyncio.sleep(0)
        hearing.cancel()  # As the library does to its listeners.
        await link.hear(packets.encode(Probe()))
        assert await fleet.get_claim(app.store.read, "key")


async def test_the_link_to_a_hub_that_was_left_is_no_longer_broken(machine, app):
    async with app.store.write() as tx:
        await faults.note_failure(tx, LINK, "no route", 1, faults.BROKEN_AFTER)
    assert machine.problems() == [("fault", LINK)]
    machine.serve()
    wait_for(lambda: not machine.problems())
