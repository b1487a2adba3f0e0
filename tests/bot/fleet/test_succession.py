"""Which of a machine's processes the hub takes for the machine."""

from types import SimpleNamespace

import pytest

from actions.fleet import packets, roster
from actions.fleet.packets import Ack, Declined, Hello, RelayedMessage, Welcome, WireLine, WireSpan
from bot.delivery.channel import Place
from bot.fleet.connection import OutOfReach
from bot.fleet.reception import HubContext, Reception
from store import fleet, outbox

KNOWN, OTHER = "aa", "bb"
HELLO = Hello(process=OTHER, version="0.2.0", now=1)
ALARM = RelayedMessage(
    process=OTHER,
    number=0,
    born_at=1,
    lines=[WireLine(spans=[WireSpan(text="It cannot start")], worth=100)],
    is_alert=True,
)


@pytest.mark.parametrize(
    ("alive", "packet", "answer", "goes_by", "told"),
    [
        pytest.param({OTHER}, HELLO, Welcome, OTHER, [], id="a restart"),
        pytest.param({KNOWN, OTHER}, HELLO, Declined, KNOWN, ["misbehaves"], id="a clone"),
        pytest.param({KNOWN}, HELLO, type(None), KNOWN, [], id="a late hello"),
        pytest.param({KNOWN}, ALARM, type(None), KNOWN, [], id="a late message"),
        pytest.param(set(), HELLO, type(None), KNOWN, [], id="a late hello, during a freeze"),
        pytest.param(set(), ALARM, Ack, OTHER, ["relayed"], id="a start that fails"),
    ],
)
async def test_a_packet_from_another_process(app, alive, packet, answer, goes_by, told):
    async def ask(subject, *_):
        if subject.rpartition(".")[2] not in alive:
            raise OutOfReach("it does not answer")

    async with app.store.write() as tx:
        await roster.invite(tx, "web1", False, (), 1)
        await fleet.redeem(tx, "web1", "password", 2)
    audience, settings = SimpleNamespace(alert_place=Place(1)), SimpleNamespace(silent_after=60)
    hub = HubContext(app, audience, settings, SimpleNamespace(ask=ask), lambda _: None, None)
    reception = Reception("web1", hub)
    await reception.hear(packets.encode(HELLO.model_copy(update={"process": KNOWN})))

    assert isinstance(await reception.hear(packets.encode(packet)), answer)
    assert reception.process == goes_by
    assert [notice.kind for notice in await outbox.pending(app.store.read)] == told
