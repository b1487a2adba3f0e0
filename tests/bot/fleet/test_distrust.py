"""What the hub makes of a machine that lies, floods or speaks nonsense."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import invitation, packets, reports, roster
from actions.fleet.packets import (
    Ack,
    Declined,
    Hello,
    JobReport,
    ProblemNews,
    ProblemReport,
    QuietReport,
    RelayedMessage,
    RunReport,
    WireButton,
    WireLine,
    WireSpan,
)
from actions.fleet.relayed import take
from bot import records
from bot.chat.answering import Incoming, answer
from bot.commands.contract import Request, Via
from bot.delivery import delivery, keyboard
from bot.delivery.channel import Place
from bot.delivery.compose import compose
from bot.delivery.owed import Owed
from bot.fleet import reception, relayed_texts, terminal
from bot.fleet.reception import HubContext, Reception
from bot.texts.message import LIMIT, units
from bot.views import overview_of
from store import fleet, outbox
from store.problems import JOB_KINDS
from tests.rig.bot_api import OPERATOR


def said(number=1, *spans, **more):
    lines = [WireLine(spans=spans or [WireSpan(text="❌ it failed")], worth=100)]
    return RelayedMessage(process="ab", number=number, born_at=1, lines=lines, **more)


@pytest.fixture
async def hear(app):
    async with app.store.write() as tx:
        await roster.invite(tx, "web1", False, (), 1)
        await fleet.redeem(tx, "web1", "password", 2)
    hub = HubContext(app, SimpleNamespace(), None, None, lambda name: None, lambda: None)
    own = Reception("web1", hub)
    return lambda packet: own.hear(packet if isinstance(packet, bytes) else packets.encode(packet))


async def pending(app):
    return await outbox.pending(app.store.read)


_PIECES = st.lists(
    st.sampled_from([*"/@#. \n✅aZ9", "run", "web2:", "http://", "x" * 300]), max_size=3
)
_SPANS = st.builds(
    WireSpan,
    text=_PIECES.map("".join),
    style=st.sampled_from([None, None, "code", "text_link"]),
    is_a_name=st.booleans(),
)


@given(st.lists(_SPANS, max_size=8))
def test_a_relayed_message_begins_with_its_machine_and_holds_nothing_to_tap(spans):
    button = WireButton(label="web2:deploy", data="run web2:deploy")
    shown = relayed_texts.from_a_machine("web1", said(1, *spans, buttons=[button])).fitted()
    live = "".join("\0" if span.style else span.text for span in shown.lines[0].spans)
    assert re.match(r"(\W+ )?web1:", shown.text)
    assert not re.search(r"[/@#]|[a-zA-Z]\.\w|\w\.[a-zA-Z]|\n", live)
    assert units(shown.text) <= LIMIT
    assert shown.buttons[0].words[:2] == (relayed_texts.ACT, "web1")


async def test_a_machine_cannot_choose_a_chat(app, hear):
    await hear(said(1, chat=666))
    await hear(said(2, chat=666, is_alert=True))
    assert [notice.chat for notice in await pending(app)] == [None]


async def test_a_flood_waits_on_its_machine_and_is_named_once(app, machine, hear):
    answers = [await hear(said(number)) for number in range(15)]
    assert answers.count(Ack()) == len(await pending(app)) == reception.MOST_UNSENT
    for number in range(100, 200):
        machine.rows("UPDATE outbox SET sent_revision = 1 WHERE kind = 'relayed'")
        answers.append(await hear(said(number)))
    assert answers.count(Ack()) < 100
    assert machine.rows("SELECT count(*) FROM outbox WHERE kind = 'misbehaves'") == [(1,)]


def news(subject="job", once="alert", **more):
    own = {"subject": subject, "name": subject, "kind": "failing", "since": 1, "once": once}
    return said(0, is_alert=True, problem=ProblemNews(**own | more))


@pytest.mark.parametrize("more", [{}, {"is_over": True}, {"once": None}], ids=str)
async def test_a_machines_problems_are_limited_and_an_open_one_can_still_end(
    machine, hear, monkeypatch, more
):
    monkeypatch.setattr(reception, "MOST_ALERTS", 5)
    await hear(news())
    answers = [await hear(news(f"job{number}", **more)) for number in range(10)]
    assert answers.count(Ack()) == 4
    assert await hear(news(once="all-clear", is_over=True)) == Ack()
    assert machine.rows("SELECT count(*) FROM problems") == [(5,)]


async def test_alerts_count_towards_a_flood_and_edits_do_not(hear):
    await hear(news())
    assert {await hear(news(once=None, failures=number)) for number in range(100)} == {Ack()}
    answers = [await hear(news(once=f"alert {number}")) for number in range(100)]
    assert answers.count(Ack()) < 100


async def test_news_that_is_too_large_or_has_no_words_is_not_stored(machine, hear):
    lines = said(0, *[WireSpan(text="a" * 1000)] * 40).lines
    assert isinstance(await hear(news().model_copy(update={"lines": lines})), Declined)
    await hear(news().model_copy(update={"lines": []}))
    assert machine.rows("SELECT 1 FROM problems") == []


def test_a_renaming_that_would_make_a_subject_longer_each_time_is_nonsense():
    hello = '{"process": "ab", "version": "1", "now": 1, "renamed": [["job", "%s"]]}'
    assert packets.decode(f"hello\n{hello % 'other'}".encode(), [Hello]).renamed
    with pytest.raises(packets.InvalidPacket):
        packets.decode(f"hello\n{hello % 'job and more'}".encode(), [Hello])


_SUBJECTS = "job", "!runvigil x", "!machine web2", "!web2:job"
_WORDS = st.sampled_from(
    ["", " ", "/run web2:deploy", "evil.com", "@someone", "a\nb", "*", "好" * 500, *_SUBJECTS]
)
_TIMES = st.sampled_from([-1e11, 0.0, 1.8e9, 1e11])
_OF_A_PROBLEM = {
    **dict.fromkeys(("subject", "name"), _WORDS),
    **dict.fromkeys(("reason", "run_id"), st.none() | _WORDS),
    **dict.fromkeys(("due_at", "muted_until"), st.none() | _TIMES),
    "since": _TIMES,
    "kind": st.sampled_from([*JOB_KINDS, "fault", "stalled", "silent", "low", "ok", "/odd"]),
    "failures": st.sampled_from([0, 2, 2**62 - 1]),
}
_RUNS = st.builds(
    RunReport, run_id=_WORDS, state=st.just("failed"), heartbeat_at=_TIMES, completed_at=_TIMES
)
_JOBS = st.builds(
    JobReport,
    name=_WORDS,
    action=_WORDS,
    health=st.sampled_from(["flapping", "ok", "/odd"]),
    worst=st.none() | _OF_A_PROBLEM["kind"],
    last_result_at=_TIMES,
)
_HOLDS = st.builds(
    QuietReport,
    how=st.sampled_from(["muted", "paused"]),
    name=_WORDS,
    held_until=st.none() | _TIMES,
)
_HELLOS = st.builds(
    Hello,
    process=st.just("ab"),
    version=st.just("evil.com"),
    protocol=st.sampled_from([0, 1, 1, 1]),
    now=_TIMES,
    problems=st.lists(st.builds(ProblemReport, **_OF_A_PROBLEM), max_size=2),
    jobs=st.lists(_JOBS, max_size=1),
    ended=st.lists(_RUNS, max_size=1),
    quiet=st.lists(_HOLDS, max_size=2),
)


def check_harmless(message):
    shown = message.fitted()
    live = "".join("\0" if span.style else span.text for each in shown.lines for span in each.spans)
    assert not re.search(r"/run|/odd|@|evil\.com", live), shown.text
    for label, data in keyboard.lay_out(shown.buttons, "1", 1)[0]:
        assert label.strip()
        assert len(data.encode()) <= 64
    assert not any(word == "web2:deploy" for each in shown.buttons for word in each.words[:2])


@given(_HELLOS)
async def test_no_hello_breaks_a_view_or_puts_anything_to_tap_into_it(hub, hello):
    async with hub.store.write() as tx:
        await reports.record(tx, "web1", hello, clock.now().at)
    for text in ("/status", "/jobs", "/machines", "/check", "/unmute", "/unpause", "/mute"):
        effect = await answer(hub, Incoming(OPERATOR, Place(OPERATOR), 1, text), "key", "")
        assert "refused" not in effect.entry.outcome
        check_harmless(await compose(hub, effect.notices[0], None, True))
    found = (await overview_of(hub)).problems
    assert all(each.name.startswith("web1:") for each in found if each.machine)
    assert not any(each.kind == "silent" for each in found if each.machine)
    assert records.problems(hub, found)["faults"] == []


@pytest.mark.parametrize(
    ("reported", "shown"), [("low", "low"), ("silent", "fault"), ("ok", "fault"), ("/odd", "fault")]
)
async def test_a_machines_own_kind_of_problem_keeps_its_name_if_that_is_plain(hub, reported, shown):
    now = clock.now().at
    problem = ProblemReport(subject="job", name="job", kind=reported, since=now, reason="3% free")
    job = JobReport(name="job", action="job", health="ok", worst=shown)
    hello = Hello(process="ab", version="1", protocol=1, now=now, problems=[problem], jobs=[job])
    async with hub.store.write() as tx:
        await reports.record(tx, "web1", hello, now)
    seen = await overview_of(hub)
    assert [(each.kind, each.name) for each in seen.problems if each.machine] == [
        (shown, "web1:job")
    ]
    assert [each.name for each in seen.wrong_jobs] == ["web1:job"]


_NEWS = st.builds(
    ProblemNews,
    **_OF_A_PROBLEM,
    once=st.none() | _WORDS,
    is_over=st.booleans(),
    is_set_aside=st.booleans(),
)


@given(st.lists(st.tuples(_NEWS, _TIMES), min_size=1, max_size=3))
async def test_no_news_breaks_delivery_or_speaks_for_another(hub, all_news):
    async with hub.store.write() as tx:
        await tx.change("DELETE FROM problems")
        await tx.change("DELETE FROM outbox")
        for each, born_at in all_news:
            packet = said(0, problem=each).model_copy(update={"born_at": born_at})
            await take(tx, "web1", packet, clock.now().at)
    for notice in (await Owed(hub.store).read()).to_send:
        assert notice.subject.startswith("!web1:")
        check_harmless(message := await compose(hub, notice, None, True))
        assert message.text.startswith("❌ web1: ")
        if delivery.digest_type(notice):
            check_harmless((await delivery.digest(hub, [notice]))[0])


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
    span = WireSpan(text=text, style="code", is_a_name=is_a_name)
    long = said(1, *[span] * spans)
    long = long.model_copy(update={"lines": long.lines * lines})
    shown = relayed_texts.from_a_machine("a-machine", long).fitted()
    assert shown.text.startswith("a-machine:")
    assert text[:9] in shown.text.removeprefix("a-machine:")
    assert units(shown.text) <= LIMIT


@pytest.mark.parametrize(
    "odd",
    [
        '"form": {"problems": 1}',
        '"form": {"records": [1]}',
        '"form": {"records": null}',
        '"run": {"a": [NaN]}',
    ],
)
def test_an_outcome_that_could_not_be_printed_is_nonsense(odd):
    with pytest.raises(packets.InvalidPacket):
        packets.decode(f'outcome\n{{"result": "done", {odd}}}'.encode(), [packets.Outcome])


def test_no_record_of_a_machines_turns_a_failure_into_exit_0():
    def status(run, exit_status):
        outcome = packets.Outcome(result="done", run=run, until="ended", exit_status=exit_status)
        return terminal.result_of("web1", outcome, was_interrupted=False).exit_status

    assert [status({"state": "failed"}, claimed) for claimed in (3, 0)] == [3, 1]
    for claimed in (256, -128):
        with pytest.raises(ValueError, match="exit_status"):
            status({"state": "failed"}, claimed)
    for run, claimed in [({}, 0), ({"state": "failed"}, None)]:
        with pytest.raises(Refusal):
            status(run, claimed)


@pytest.mark.parametrize(
    ("words", "options", "cause"),
    [
        ("history job", {"chart": "/tmp/a.png"}, "That option is not open to the hub"),
        ("run job", {"yes": True}, "That option is not open to the hub"),
        ("status", {"limit": "all"}, "That option is not open to the hub"),
        ("status", {"limit": 101}, "A hub is sent 100 at most"),
    ],
)
async def test_a_machine_takes_only_the_options_that_are_open_to_a_hub(app, words, options, cause):
    asked = Request(words.split(), "", "", options, via=Via(True, True))
    effect = await answer(app, Incoming(OPERATOR, Place(0), 0, "", passed_on=asked), "key", "")
    assert effect.entry.outcome == f"refused: {cause}"


@pytest.mark.parametrize("words", ["offer", "answer", "dismiss x", "look-on web1 x y"])
async def test_a_machine_refuses_a_buttons_words_that_come_without_the_button(app, words):
    asked = Request(words.split(), "", "", via=Via(may_act=True, is_from_the_alert_chat=True))
    effect = await answer(app, Incoming(OPERATOR, Place(1), 1, "", passed_on=asked), "key", "")
    assert effect.entry.outcome == "refused: That is not open to the hub"


async def test_half_a_surrogate_pair_is_passed_on_as_a_question_mark(app, machine, hear):
    machine.configure('[fleet]\nlisten = "127.0.0.1:1"')
    await app.reload()
    typed = Incoming(OPERATOR, Place(OPERATOR), 1, "/run web1:job \ud83d", first_name="A\ud83d")
    await answer(app, typed, "key", "")
    wish = packets.Request.model_validate((await fleet.get_request(app.store.read, "key")).wish)
    assert (wish.words, wish.first_name) == (["run", "job", "?"], "A?")
