"""Sends nudges to agents, and stall reports to the owner's action. Nothing is sent twice."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.ledger import change as changes
from actions.ledger import watches
from actions.ledger.context import Desk
from actions.openclaw.gateway import Gateway, GatewayError, TurnFailed, Unsure
from actions.runs import reconciler
from store import ledger, runs
from store.ledger import Entry, Errand, Event

READ_AFTER_A_TIMEOUT = 3

Wording = Callable[[Errand, Entry], str]

_SENT, _HANDED, _LOST, _IN_DOUBT = "sent", "handed to", "lost", "in doubt"


async def run(desk: Desk, word: Wording, errands: Sequence[Errand]) -> None:
    """An errand stays until its run is admitted, since events may overtake it meanwhile."""
    sends, busy = [], set()
    for errand in errands:
        if (entry := await ledger.by_number(desk.store.read, errand.entry)) is None:
            continue
        text, supervision = word(errand, entry), entry.supervision
        sessions = watches.targets(entry.watches, "openclaw")
        if errand.kind == "stall":
            action = desk.terms.on_stall
        elif supervision is None or supervision.nudged != errand.facts["code"]:
            action = None  # Events have overtaken it.
        elif sessions and desk.gateway and not supervision.nudge_action:
            sends.append((desk.gateway, errand, sessions[0], text))
            continue
        else:
            action = supervision.nudge_action or desk.terms.on_nudge
        if action is None:
            await _withdraw(desk, errand)
        elif action not in busy and not await _to_action(desk, errand, action, text):
            busy.add(action)
    await desk.runner.advance()
    await asyncio.gather(*(_to_session(desk, *send) for send in sends))


async def _to_action(desk: Desk, errand: Errand, name: str, text: str) -> bool:
    """Return whether it is dealt with. Its key keeps it to one run, whoever repeats this."""
    try:
        job = replace(desk.job(name), stdin=f"{text}\n".encode())
    except Refusal as refusal:
        await _withdraw(desk, errand, _LOST, refusal.cause)
        return True
    run = (await desk.runner.start_soon(job, Request("ledger", key=_key(errand), queues=True))).run
    if not run.waiting_for:
        await _finish(desk, errand, _HANDED, run.run_id)
    return not run.waiting_for


async def _withdraw(desk: Desk, errand: Errand, outcome: str | None = None, why: str = "") -> None:
    if (run := await runs.by_request(desk.store.read, _key(errand))) and run.waiting_for:
        await desk.runner.cancel(run, "the ledger")
        await reconciler.settle_one(desk.store, run, convict=False)
    await _finish(desk, errand, outcome, why)


def _key(errand: Errand) -> str:
    return f"errand {errand.id}"


async def _to_session(
    desk: Desk, gateway: Gateway, errand: Errand, session: str, text: str
) -> None:
    if errand.begun_at is not None:
        if abs(clock.now().at - errand.begun_at) > 3 * gateway.patience:  # Its sender has died.
            await _finish(desk, errand, *await _look_for(gateway, session, text))
        return
    async with desk.store.write() as tx:
        if not await ledger.begin_errand(tx, errand, clock.now().at):
            return
    outcome = _SENT, "through the gateway"
    try:
        await gateway.send(session, text)
    except Unsure:
        outcome = await _look_for(gateway, session, text)
    except TurnFailed as error:
        outcome = _SENT, error.cause
    except GatewayError as error:
        outcome = _LOST, str(error)
    await _finish(desk, errand, *outcome)


async def _look_for(gateway: Gateway, session: str, text: str) -> tuple[str, str]:
    try:
        history = await gateway.history(session, READ_AFTER_A_TIMEOUT)
    except GatewayError as error:
        return _IN_DOUBT, error.cause
    if history.has_received(text):
        return _SENT, "the gateway did not say so, but it is in the session"
    return _LOST, "the gateway did not answer, and it is not in the session"


async def _finish(desk: Desk, errand: Errand, outcome: str | None, why: str = "") -> None:
    async with desk.store.write() as tx:
        if not await ledger.end_errand(tx, errand) or outcome is None:
            return
        kind = "nudge" if errand.kind == "nudge" else "report"
        joint = " " if outcome == _HANDED else ": "
        note = f"{errand.facts.get('code', 'stall')} {outcome}{joint}{why}"
        last = [event.note for event in await ledger.events(tx, errand.entry)][-1:]
        if last != [note]:
            await ledger.note(tx, Event(errand.entry, clock.now().at, kind, note))
        entry = await ledger.by_number(tx, errand.entry)
        if entry and entry.supervision and errand.kind == "nudge":
            change = await changes.begin(tx, entry)
            change.supervise(reached=outcome != _LOST or bool(entry.supervision.reached))
            if outcome == _LOST:
                change.supervise(nudged=None)  # It has not come, so the next check may tell.
            await changes.commit(tx, change)
