import pytest

from actions.base import clock
from actions.fleet import roster
from bot.settings import loading
from store import fleet as stored
from tests.bot.fleet.rig import Fleet


@pytest.fixture
def fleet(machine):
    with Fleet(machine) as fleet:
        yield fleet


@pytest.fixture
def web1(fleet):
    """Joined to a hub that is up. Its own service is for the test to start."""
    fleet.serve()
    return fleet.join("web1")


@pytest.fixture
async def hub(app, machine):
    """In this process, with no server. It has just heard web1, web2 and web3."""
    machine.configure('[fleet]\nlisten = "127.0.0.1:1"')
    app.adopt(loading.load(machine.file))
    async with app.store.write() as tx:
        for name in ("web1", "web2", "web3"):
            await roster.invite(tx, name, False, (), 1)
            await stored.redeem(tx, name, "password", 2)
            await stored.note_seen(tx, name, clock.now().at, "1")
    return app
