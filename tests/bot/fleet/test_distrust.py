"""What the hub makes of a machine that lies, floods or speaks nonsense."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.base.refusal import Refusal
from actions.fleet import invitation, packets, roster
from actions.fleet.packets import Declined, Said, Taken, WiredButton, WiredLine, WiredSpan
from bot.chat.answering import Incoming, answer
from bot.chat.replies import Via
from bot.cli import remote
from bot.fleet import reception
from bot.fleet.reception import HubContext, Reception
from bot.notify.place import Place
from bot.texts import relayed
from bot.texts.message import LIMIT, units
from store import forwarded, machines, outbox
from tests.rig.bot_api import OPERATOR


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


@pytest.mark.parametrize(
    "odd",
    [
        {"port": 2**16},
        {"host": "a..b"},
        {"host": "a" * 64},
        {"name": "\x1b[2J"},
        {"secret": "a\nb"},
    ],
)
def test_an_invitation_that_could_not_be_dialled_or_shown_is_refused(odd):
    made = invitation.Invitation(
        name="a", host="fe80::1%eth0", port=1, fingerprint="f" * 64, secret="s", until=9
    )
    with pytest.raises(Refusal, match="no invitation"):
        invitation.read(str(made.model_copy(update=odd)))


@pytest.mark.parametrize(
    ("text", "is_a_name", "spans", "lines"),
    [("abc", False, 200, 100), ("a" * 1000, False, 20, 40), ("a", True, 200, 1)],
    ids=["many spans", "long spans", "many names"],
)
def test_no_shortening_costs_a_relayed_message_its_machine(text, is_a_name, spans, lines):
    span = WiredSpan(text=text, style="code", is_a_name=is_a_name)
    long = said(1, *[span] * spans)
    long = long.model_copy(update={"lines": long.lines * lines})
    shown = relayed.from_a_machine("a-machine", long).fitted()
    assert shown.text.startswith("a-machine:")
    assert text[:9] in shown.text.removeprefix("a-machine:")
    assert units(shown.text) <= LIMIT


@pytest.mark.parametrize(
    "odd", ['"form": {"records": [1]}', '"form": {"records": null}', '"run": {"a": [NaN]}']
)
def test_an_outcome_that_could_not_be_printed_is_nonsense(odd):
    with pytest.raises(packets.Nonsense):
        packets.decode(f'outcome\n{{"result": "done", {odd}}}'.encode(), [packets.Outcome])


async def test_no_record_of_a_machines_turns_a_failure_into_exit_0(app):
    def show(run):
        answer, wish = {"result": "done", "run": run}, {"words": ["run"]}
        request = SimpleNamespace(
            machine="web1", wish=wish, state="answered", answer=answer, follows=True
        )
        return remote._show(app, request, set(), True, False)

    statuses = [await show({"state": "failed", "exit_code": code}) for code in (3, 256, -128)]
    assert statuses == [3, 1, 1]
    with pytest.raises(Refusal):
        await show({})


@pytest.mark.parametrize("words", ["offer", "answer", "dismiss x", "look-on web1 x y"])
async def test_a_machine_refuses_a_buttons_words_that_come_without_the_button(app, words):
    via = Via(words.split(), None, may_act=True, is_from_the_alert_chat=True)
    effect = await answer(app, Incoming(OPERATOR, Place(1), 1, "", via=via), "key", "")
    assert effect.entry.outcome == "refused: That is not open to the hub"


async def test_half_a_surrogate_pair_is_passed_on_as_a_question_mark(app, machine, hear):
    machine.configure('[fleet]\nlisten = "127.0.0.1:1"')
    await app.reload()
    typed = Incoming(OPERATOR, Place(OPERATOR), 1, "/run web1:job \ud83d", first_name="A\ud83d")
    await answer(app, typed, "key", "")
    wish = packets.Wish.model_validate((await forwarded.get(app.store.read, "key")).wish)
    assert (wish.words, wish.first_name) == (["run", "job", "?"], "A?")
