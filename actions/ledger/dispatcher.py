"""Sends nudges to agents, and stall reports to the owner's action. Nothing is sent twice."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.ledger import changes, watches
from actions.ledger.context import LedgerContext
from actions.ledger.supervision import nudge_in
from actions.openclaw.gateway import Gateway, GatewayError, TurnFailed, Unconfirmed
from actions.runs import reconciler
from actions.runs.admission import QueueFull
from store import ledger, runs
from store.ledger import Dispatch, Entry, EntryEvent

READ_AFTER_A_TIMEOUT = 3

DispatchWording = Callable[[Dispatch, Entry], str]

_SENT, _HANDED, _LOST, _IN_DOUBT = "sent", "handed to", "lost", "in doubt"
ISSUE_VARIABLE = "RUNVIGIL_WORK_ISSUE"

_NUMBER = r"0*([1-9][0-9]{0,9})(?![0-9A-Za-z]|\.[0-9])"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?<![a-z])issues?[ /:_-]*#?{_NUMBER}",
        rf"/(?:pulls?|merge_requests)/{_NUMBER}",
        rf"(?:[#＃]|(?<![a-z])gh-){_NUMBER}",
        rf"^{_NUMBER}$",
    )
]
"""Ways to name an issue, the surest first: `PR #7 for issue #41` is about 41."""


async def run(
    context: LedgerContext, word: DispatchWording, dispatches: Sequence[Dispatch]
) -> None:
    """Send these. A dispatch is kept until its run is admitted, since it may go stale meanwhile."""
    sends, busy = [], set()
    for dispatch in dispatches:
        if (entry := await ledger.by_number(context.store.read, dispatch.entry)) is None:
            continue
        text, supervision = word(dispatch, entry), entry.supervision
        sessions = watches.targets(entry.watches, "openclaw")
        if (nudge := nudge_in(dispatch)) is None:
            action = context.settings.on_stall
        elif supervision is None or supervision.nudged != nudge.code:
            action = None  # Events have overtaken it.
        elif sessions and context.gateway and not supervision.nudge_action:
            sends.append((context.gateway, dispatch, sessions[0], text))
            continue
        else:
            action = supervision.nudge_action or context.settings.on_nudge
        if action is None:
            await _withdraw(context, dispatch)
        elif action not in busy:
            number = None if nudge else issue_in(entry.target)
            variables = {ISSUE_VARIABLE: number} if number else {}
            if not await _to_action(context, dispatch, action, text, variables):
                busy.add(action)
    await context.runner.advance()
    await asyncio.gather(*(_to_session(context, *send) for send in sends))


async def _to_action(
    context: LedgerContext, dispatch: Dispatch, name: str, text: str, variables: dict[str, str]
) -> bool:
    """Return whether the dispatch is done with. Its key allows one run, whoever repeats this."""
    try:
        launch = context.launch(name)
    except Refusal as refusal:
        await _withdraw(context, dispatch, _LOST, refusal.cause)
        return True
    action = launch.action.model_copy(update={"env": launch.action.env | variables})
    launch = replace(launch, action=action, input_text=f"{text}\n")
    request = Request("ledger", key=_key(dispatch), queues=True, is_patient=True)
    try:
        run = (await context.runner.start_soon(launch, request)).run
    except QueueFull:
        return False
    if not run.waiting_for:
        await _finish(context, dispatch, _HANDED, run.run_id)
    return not run.waiting_for


async def _withdraw(
    context: LedgerContext, dispatch: Dispatch, outcome: str | None = None, why: str = ""
) -> None:
    if (run := await runs.by_request(context.store.read, _key(dispatch))) and run.waiting_for:
        await context.runner.cancel(run, "the ledger")
        await reconciler.reconcile_one(context.store, run, mark_failed=False)
    await _finish(context, dispatch, outcome, why)


def _key(dispatch: Dispatch) -> str:
    return f"errand {dispatch.id}"  # The spelling that is stored with its run.


async def _to_session(
    context: LedgerContext, gateway: Gateway, dispatch: Dispatch, session: str, text: str
) -> None:
    if dispatch.begun_at is not None:
        if abs(clock.now().at - dispatch.begun_at) > 3 * gateway.timeout:  # Its sender has died.
            await _finish(context, dispatch, *await _find_in_session(gateway, session, text))
        return
    async with context.store.write() as tx:
        if not await ledger.begin_dispatch(tx, dispatch, clock.now().at):
            return
    outcome = _SENT, "through the gateway"
    try:
        await gateway.send(session, text)
    except Unconfirmed:
        outcome = await _find_in_session(gateway, session, text)
    except TurnFailed as error:
        outcome = _SENT, error.cause
    except GatewayError as error:
        outcome = _LOST, str(error)
    await _finish(context, dispatch, *outcome)


async def _find_in_session(gateway: Gateway, session: str, text: str) -> tuple[str, str]:
    try:
        history = await gateway.history(session, READ_AFTER_A_TIMEOUT)
    except GatewayError as error:
        return _IN_DOUBT, error.cause
    if history.has_received(text):
        return _SENT, "the gateway did not say so, but it is in the session"
    return _LOST, "the gateway did not answer, and it is not in the session"


async def _finish(
    context: LedgerContext, dispatch: Dispatch, outcome: str | None, why: str
) -> None:
    async with context.store.write() as tx:
        if not await ledger.end_dispatch(tx, dispatch) or outcome is None:
            return
        nudge = nudge_in(dispatch)
        kind, what = ("nudge", nudge.code) if nudge else ("report", "stall")
        joint = " " if outcome == _HANDED else ": "
        note = f"{what} {outcome}{joint}{why}"
        last = [event.note for event in await ledger.events(tx, dispatch.entry)][-1:]
        if last != [note]:
            await ledger.note(tx, EntryEvent(dispatch.entry, clock.now().at, kind, note))
        entry = await ledger.by_number(tx, dispatch.entry)
        if entry and entry.supervision and nudge:
            change = await changes.begin(tx, entry)
            change.supervise(reached=outcome != _LOST or bool(entry.supervision.reached))
            if outcome == _LOST:
                change.supervise(nudged=None)  # It has not come, so the next check may tell.
            await changes.commit(tx, change)


def issue_in(target: str) -> str | None:
    """The issue's number in a target. Only digits, so that no other text can reach a command."""
    return next((found[1] for form in _FORMS if (found := form.search(target.strip()))), None)
