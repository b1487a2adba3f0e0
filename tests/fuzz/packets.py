"""An input is a packet. One that parses goes where it would: to a hub, a machine or a terminal."""

import json
import time
from contextlib import suppress
from types import SimpleNamespace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import packets as wire
from bot.chat.answering import Incoming
from bot.commands import dispatch
from bot.delivery.channel import Place
from bot.fleet import obeying, terminal
from bot.fleet.reception import HubContext, Reception
from bot.fleet.settings import FleetSettings
from bot.metrics import exposition, measuring
from store.problems import JOB_KINDS
from tests.fuzz import hub
from tests.fuzz.commands import check_effects

WATCHED = ("actions.fleet", "bot.fleet", "bot.delivery", "bot.texts", "bot.fleet.terminal")

_NOW, _PLACE = 1_800_000_000, Place(hub.OPERATOR)
_LATER = clock.Moment(9e9, 9e9, clock.now().boot)
_TIMES = ("since", "due_at", "next_at", "muted_until", "last_result_at", "last_success_at")
_JOB = {"name": "job", "action": "job", "results": "cf", "failures": 1, "last_run_id": "job-1"}
_JOB |= {"last_reason": "exit 3", "last_duration": 2} | dict.fromkeys(_TIMES, _NOW)
_HELLO = {"process": "ab", "version": "0.3.0", "now": _NOW, "protocol": wire.PROTOCOL}
_PROBLEM = {"subject": "job", "name": "job", "kind": "failing", "since": _NOW, "reason": "exit 3"}
_PROBLEM |= {"run_id": "job-1", "failures": 2, "results": "PF", "due_at": _NOW, "muted_until": _NOW}
KINDS = (*JOB_KINDS, "stalled", "silent", "fault")
_ENDS = [{}, {"is_set_aside": True}, {"is_no_good_news": True}]
_SPANS = [
    {"text": "❌ "},
    {"text": "job-1", "is_a_name": True},
    {"text": " failed in 1.5 s, see /log"},
    {"text": "exit 3", "style": "code"},
    {"text": "https://a.example/1", "style": "url"},
]
_SAID = {"process": "ab", "number": 1, "born_at": _NOW, "version": (1, 1)}
_SAID |= {"lines": [{"spans": _SPANS, "worth": worth} for worth in (100, 50)]}
_RUN = {"run_id": "job-1", "state": "failed", "failure_reason": "exit 3", "exit_code": 3}
_PROCEED = {"key": "k", "claim": "c", "until": _LATER}
_WISH = {"user": hub.OPERATOR, "first_name": "A"}
_SAMPLES = [
    *(wire.Hello(**_HELLO, jobs=[_JOB | {"health": health}]) for health in ("failing", "ok")),
    wire.Hello(
        **_HELLO,
        runs=[{"run_id": "job-2", "state": "started", "waiting_for": "a", "heartbeat_at": _NOW}],
        offers=[{"name": "job", "description": "A job", "digest": "d"}],
        quiet=[{"how": "muted", "name": "job", "held_until": _NOW}, {"how": "paused", "name": "a"}],
    ),
    wire.Hello(**_HELLO | {"protocol": 0}),
    wire.Hello(**_HELLO, runs=[{"run_id": "job-1", "state": "completed", "completed_at": _NOW}]),
    wire.Hello(**_HELLO, problems=[_PROBLEM | {"kind": "fault", "cuts": "jobs"}]),
    wire.Hello(**_HELLO, problems=[_PROBLEM | {"kind": "stuck", "is_overdue": True}]),
    *(wire.Hello(**_HELLO, problems=[_PROBLEM | {"kind": k}], subjects=["job"]) for k in KINDS),
    *(
        wire.RelayedMessage(**_SAID, is_alert=True, problem=_PROBLEM | {"kind": k, "once": k})
        for k in KINDS
    ),
    wire.RelayedMessage(**_SAID, is_alert=True, problem=_PROBLEM),
    wire.Hello(**_HELLO | {"now": 4e9}, subjects=[]),
    *(
        wire.RelayedMessage(**_SAID, problem=_PROBLEM | e | {"is_over": True, "once": f"{e}"})
        for e in _ENDS
    ),
    wire.RelayedMessage(**_SAID, is_alert=True, buttons=[{"label": "Log", "data": "log 1"}]),
    wire.RelayedMessage(**_SAID, chat=hub.OPERATOR, topic=1, request="k"),
    wire.RelayedMessage(**_SAID, file={"name": "a.txt", "size": 3}),
    wire.FilePiece(process="ab", offset=0, content=b"abc"),
    wire.Execute(**_PROCEED, wish=_WISH | {"words": ["run", "job"], "approves": "d"}),
    wire.Execute(**_PROCEED, wish=_WISH | {"words": ["mute", "job", "1h"]}, chat=1, topic=1),
    wire.Execute(**_PROCEED, wish=_WISH | {"words": ["history", "job"]}),
    *(wire.Execute(**_PROCEED, wish=_WISH | {"words": ["dismiss", n, "job"]}) for n in "12x"),
    wire.Execute(**_PROCEED, wish=_WISH | {"press": "more 1 jobs", "pressed_under": 1}, chat=1),
    *(
        wire.Execute(**_PROCEED, wish=_WISH | {"words": [c.name, "job-1"]})
        for c in dispatch.declared()
    ),
    wire.Outcome(result="done", run=_RUN, until="ended", exit_status=0),
    wire.Outcome(result="done", text="Done", form={"records": [_RUN]}, exit_status=0),
    wire.Join(password="0" * 64),
    wire.Claimed(claim="c", now=_LATER),
    wire.Welcome(again_in=60, alert_chat=1, alert_topic=1),
    wire.Declined(cause="No", remedy="Wait.", wait=1),
]
SEEDS = [wire.encode(each) for each in _SAMPLES]
_KINDS = {*map(type, _SAMPLES), wire.Announce, wire.Probe, wire.Ack}


def check(data):
    try:
        packet = wire.decode(data, _KINDS)
    except (wire.InvalidPacket, wire.UnknownKind):
        return
    assert wire.decode(wire.encode(packet), _KINDS) == packet
    if goes_to := _GOES_TO.get(type(packet)):
        hub.run(lambda app: goes_to(app, packet))


async def _heard(app, packet):
    audience = SimpleNamespace(alert_place=_PLACE)
    context = HubContext(
        app, audience, app.settings.of(FleetSettings).fleet, None, lambda _: None, lambda: None
    )
    answer = await Reception("web1", context).hear(wire.encode(packet))
    await app.runner.finish()
    assert answer is not None
    wire.encode(answer)


async def _hello(app, hello):
    await _heard(app, hello)
    await _check_what_is_passed_on(app)
    for text in ("/status", "/jobs", "/machines", "/run", "/run all:job"):
        check_effects(await hub.answered(app, Incoming(hub.OPERATOR, _PLACE, 1, text)), False)
    exposition.page(await measuring.figures(app))


async def _said(app, said):
    said = said.model_copy(update={"born_at": time.time()})  # Or it would be a repeat.
    await _heard(app, said)
    await _check_what_is_passed_on(app)


async def _check_what_is_passed_on(app):
    for message in await hub.sent(app):
        assert "web1:" in message.text[:20]
        assert not hub.live_commands(message)
        assert {button.words[:2] for button in message.buttons} <= {
            ("look-on", "web1"),
            ("act-on", "web1"),
        }


async def _proceed(app, proceed):
    key = proceed.key[:400] + next(hub.KEYS)
    claimed = await obeying.hear(app, wire.encode(wire.Announce(key=key)), _PLACE)
    granted = proceed.model_copy(update={"key": key, "claim": claimed.claim})
    outcome = await obeying.hear(app, wire.encode(granted), _PLACE)
    wire.decode(wire.encode(outcome), [wire.Outcome])
    check_effects(await hub.sent(app), may_start=proceed.wish.may_act)
    assert "deploy" not in [launch.name for launch in hub.launched]  # It is not remote.


async def _outcome(app, outcome):
    with suppress(Refusal):
        result = terminal.result_of("web1", outcome, was_interrupted=False)
        assert 0 <= result.exit_status < 256
        if outcome.until == "ended" and result.exit_status == 0:
            assert outcome.run["state"] == "completed"
        assert "\x1b" not in await result.text(app, shared=False)
        json.dumps(await result.record(app, shared=False), allow_nan=False)


_GOES_TO = {
    wire.Hello: _hello,
    wire.RelayedMessage: _said,
    wire.FilePiece: _heard,
    wire.Execute: _proceed,
    wire.Outcome: _outcome,
}
