"""A machine's answers to its hub. It obeys by its own settings, and each request once."""

import logging
from dataclasses import replace

from actions.base import clock
from actions.fleet import packets, requests
from actions.fleet.packets import (
    Ack,
    Announce,
    Claimed,
    Declined,
    Execute,
    InvalidPacket,
    Outcome,
    Packet,
    Probe,
    UnknownKind,
)
from actions.runs import reconciler
from bot.app import App
from bot.chat import answering
from bot.chat.answering import Effect, Incoming
from bot.chat.replies import Refused, Via
from bot.delivery.channel import Place
from bot.fleet import records
from store import fleet, runs
from store.errors import StoreError
from store.fleet import RequestClaim

log = logging.getLogger(__name__)


async def hear(app: App, data: bytes, alert_place: Place | None) -> Packet | None:
    try:
        match packets.decode(data, (Probe, Announce, Execute)):
            case Announce(key=key):
                return Claimed(claim=(await _claim(app, key)).token, now=clock.now())
            case Execute() as proceed:
                return await _proceed(app, proceed, alert_place)
        return Ack()
    except (UnknownKind, InvalidPacket):
        return Declined(cause="It does not know that request", remedy="Upgrade runvigil there.")
    except StoreError as error:
        return Declined(cause="It cannot take requests now", remedy=str(error)[:200], wait=5)
    except Exception:
        log.exception("A request of the hub could not be handled")
        return None


async def _claim(app: App, key: str) -> RequestClaim:
    if claim := await fleet.get_claim(app.store.read, key):
        return claim
    async with app.store.write() as tx:
        return await fleet.make_claim(tx, key, clock.now().at)


async def _proceed(app: App, proceed: Execute, alert_place: Place | None) -> Outcome:
    db, key = app.store.read, f"hub {proceed.key}"
    if (claim := await fleet.get_claim(db, proceed.key)) is None or claim.token != proceed.claim:
        return Outcome(result="unclaimed")
    if claim.outcome:
        return await _with_its_run(app, Outcome.model_validate(claim.outcome), claim.run, proceed)
    await app.reload()  # A right that was withdrawn a moment ago is gone.
    said = _incoming(proceed, alert_place)
    # A crash may have come between the run's commit and that of the outcome.
    if requests.is_past(proceed.until, clock.now()) and not await runs.by_request(db, key):
        effect = Effect(answering.entry_of(said, " ".join(proceed.wish.words), "came too late"))
        outcome = Outcome(result="expired")
    else:
        effect = await answering.answer(app, said, key, "")
        outcome = await _outcome_of(app, effect, is_told_here=proceed.chat is None)
    run = effect.notices[0].run if effect.notices else None
    async with app.store.write() as tx:
        await fleet.conclude_claim(tx, proceed.key, outcome.model_dump(exclude_defaults=True), run)
        await answering.leave(tx, replace(effect, notices=()) if proceed.chat is None else effect)
    return await _with_its_run(app, outcome, run, proceed)


def _incoming(proceed: Execute, alert_place: Place | None) -> Incoming:
    wish, place = proceed.wish, Place(proceed.chat or 0, proceed.topic)
    return Incoming(
        wish.user,
        place,
        wish.pressed_under,
        wish.press or "",
        press=wish.press,
        first_name=wish.first_name,
        is_offered=True,
        shown_at=wish.born_at,
        via=Via(wish.words, wish.approves, wish.may_act, place == alert_place),
    )


async def _outcome_of(app: App, effect: Effect, is_told_here: bool) -> Outcome:
    reply = effect.notices[0]
    if is_told_here:
        return await records.outcome_of(app, reply)
    return Outcome(result="refused" if reply.kind == Refused.kind else "done")


async def _with_its_run(
    app: App, outcome: Outcome, number: int | None, proceed: Execute
) -> Outcome:
    """As it stands now, for a request whose run no chat is told of."""
    run = await runs.by_number(app.store.read, number or 0) if proceed.chat is None else None
    if run is None:
        return outcome
    latest = await runs.latest_attempt(app.store.read, run)
    finding = await reconciler.reconcile_one(app.store, latest, mark_failed=False)
    if finding.run.next_attempt:
        return await _with_its_run(app, outcome, number, proceed)
    return outcome.model_copy(update={"run": records.for_the_hub(app, finding)})
