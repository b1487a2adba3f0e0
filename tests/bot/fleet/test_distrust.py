"""What the hub makes of a machine that lies, floods or speaks nonsense."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.base.refusal import Refusal
from actions.fleet import invitation, packets, roster
from actions.fleet.packets import Declined, Said, Taken, WiredButton, WiredLine, WiredSpan
from bot.fleet import reception
from bot.fleet.reception import HubContext, Reception
from bot.texts import relayed
from bot.texts.message import LIMIT, units
from store import machines, outbox


def said(number=1, *spans, **more):
    lines = [WiredLine(spans=spans or [WiredSpan(text="❌ it failed")], worth=100)]
    return Said(process="ab", number=number, born_at=1, lines=lines, **more)


@pytest.fixture
async def hear(app):
    async with app.store.write() as tx:
        await roster.invite(tx, "web1", False, (), 1)
        await machines.redeem(tx, "web1", "password", 2)
    hub = HubContext(app, SimpleNamespace(), None, None, lambda name: None, lambda: None)
    own = Reception("web1", hub)
    return lambda packet: own.hear(packet if isinstance(packet, bytes) else packets.encode(packet))


async def pending(app):
    return await outbox.pending(app.store.read)


_PIECES = st.lists(
    st.sampled_from([*"/@#. \n✅aZ9", "run", "web2:", "http://", "x" * 300]), max_size=3
)
_SPANS = st.builds(
    WiredSpan,
    text=_PIECES.map("".join),
    style=st.sampled_from([None, None, "code", "text_link"]),
    is_a_name=st.booleans(),
)


@given(st.lists(_SPANS, max_size=8))
def test_a_relayed_message_begins_with_its_machine_and_holds_nothing_to_tap(spans):
    button = WiredButton(label="web2:deploy", data="run web2:deploy")
    shown = relayed.from_a_machine("web1", said(1, *spans, buttons=[button])).fitted()
    live = "".join("\0" if span.style else span.text for span in shown.lines[0].spans)
    assert re.match(r"(\W+ )?web1:", shown.text)
    assert not re.search(r"[/@#]|[a-zA-Z]\.\w|\w\.[a-zA-Z]|\n", live)
    assert units(shown.text) <= LIMIT
    assert shown.buttons[0].words[:2] == (relayed.ACT, "web1")


async def test_a_machine_cannot_choose_a_chat(app, hear):
    await hear(said(1, chat=666))
    await hear(said(2, chat=666, is_alert=True))
    assert [notice.chat for notice in await pending(app)] == [None]


async def test_an_all_clear_that_waits_does_not_outlast_a_new_alert(app, hear):
    for number, kind in enumerate(("is_alert", "is_an_all_clear", "is_alert")):
        await hear(said(number, incident="backup", **{kind: True}))
    assert [notice.alert for notice in await pending(app)] == [True, True]


async def test_a_flood_waits_on_its_machine_and_is_named_once(app, machine, hear):
    answers = [await hear(said(number, is_alert=True)) for number in range(15)]
    assert answers.count(Taken()) == len(await pending(app)) == reception.MOST_UNSENT
    for number in range(100, 200):
        machine.rows("UPDATE outbox SET sent_revision = 1 WHERE kind = 'relayed'")
        answers.append(await hear(said(number)))
    assert answers.count(Taken()) < 100
    assert machine.rows("SELECT count(*) FROM outbox WHERE kind = 'misbehaves'") == [(1,)]


async def test_nonsense_is_named_and_a_later_releases_request_is_refused_in_words(app, hear):
    assert "Upgrade" in (await hear(b'telepathy\n{"process": "ab"}')).remedy
    assert await pending(app) == []
    for nonsense in (b"", b"\xff" * 9, b"said\n{}", b'hello\n{"process": "a.>"}'):
        assert isinstance(await hear(nonsense), Declined)
    assert [notice.facts["how"] for notice in await pending(app)] == ["nonsense"]


def test_no_slip_of_one_character_passes_for_another_invitation():
    made = invitation.Invitation(
        name="a", host="h", port=1, fingerprint="f" * 64, secret="s", until=9
    )
    text = str(made)
    assert invitation.read(f" '{text}'\n") == made
    for place, letter in enumerate(text):
        with pytest.raises(Refusal, match="mistyped"):
            invitation.read(text[:place] + ("b" if letter == "a" else "a") + text[place + 1 :])
