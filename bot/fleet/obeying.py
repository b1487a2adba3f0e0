"""A machine's answers to its hub. It obeys by its own settings, and each request once."""

import logging
from collections.abc import Sequence

from actions.base import clock
from actions.base.masking import mask
from actions.base.refusal import Expired
from actions.base.values import as_number
from actions.fleet import packets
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
from bot.commands.contract import Request, Via
from bot.commands.results import Refused, Result, RunResult
from bot.commands.rights import is_remote
from bot.delivery.channel import Place
from bot.texts.message import clip
from store import fleet, runs
from store.errors import StoreError
from store.fleet import RequestClaim

log = logging.getLogger(__name__)


async def hear(app: App, data: bytes, alert_place: Place | None) -> Packet | None:
    try:
        match packets.decode(data, (Probe, Announce, Execute)):
            case Announce(key=key):
                return Claimed(claim=(await _claim(app, key)).token, now=clock.now())
            case Execute() as order:
                return await _execute(app, order, alert_place)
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


async def _execute(app: App, order: Execute, alert_place: Place | None) -> Outcome:
    db, key = app.store.read, f"hub {order.key}"
    if (claim := await fleet.get_claim(db, order.key)) is None or claim.token != order.claim:
        return Outcome(result="unclaimed")
    if claim.outcome:
        return await _with_its_run(app, Outcome.model_validate(claim.outcome), claim.run)
    await app.reload()  # A right that was withdrawn a moment ago is gone.
    said, run = _incoming(order, alert_place), None
    # A crash may have come between the run's commit and that of the outcome.
    is_in_time = not clock.is_past(order.until, clock.now()) or await runs.by_request(db, key)
    effect = await answering.answer(app, said, key, "") if is_in_time else Effect()
    if (result := effect.result) is None or isinstance(result.refusal, Expired):
        entry = answering.entry_of(said, " ".join(order.wish.words), "came too late")
        effect, outcome = Effect(entry, unspent=effect.unspent), Outcome(result="expired")
    elif order.chat is None:
        outcome = await _for_a_terminal(app, result)
        run = result.run.number if isinstance(result, RunResult) else None
    else:
        outcome = Outcome(result="refused" if isinstance(result, Refused) else "done")
    async with app.store.write() as tx:
        await fleet.conclude_claim(tx, order.key, outcome.model_dump(exclude_defaults=True), run)
        await answering.leave(tx, effect)
    return await _with_its_run(app, outcome, run)


def _incoming(order: Execute, alert_place: Place | None) -> Incoming:
    asked, place = order.wish, Place(order.chat or 0, order.topic)
    via = Via(asked.may_act, place == alert_place, order.until)
    return Incoming(
        asked.user,
        place,
        asked.pressed_under,
        asked.press or "",
        press=asked.press,
        first_name=asked.first_name,
        is_offered=True,
        shown_at=asked.born_at,
        passed_on=Request(asked.words, "", "", asked.options, asked.approves, via),
    )


async def _for_a_terminal(app: App, result: Result) -> Outcome:
    if refusal := result.refusal:
        cause = f"{refusal.cause}: {mask(refusal.value)[:70]}" if refusal.value else refusal.cause
        return Outcome(result="refused", text=cause, remedy=refusal.remedy[: packets.LONGEST_TEXT])
    if isinstance(result, RunResult):
        return Outcome(result="done", until=result.until, started_nothing=not result.is_new)
    return Outcome(
        result="done",
        text=clip(await result.text(app, shared=True), packets.LONGEST_TEXT),
        form=await result.record(app, shared=True),
        exit_status=result.exit_status,
    )


async def _with_its_run(app: App, outcome: Outcome, number: int | None) -> Outcome:
    """With the run that the hub follows, as it stands now."""
    if (run := await runs.by_number(app.store.read, number or 0)) is None:
        return outcome
    latest = await runs.latest_attempt(app.store.read, run)
    finding = await reconciler.reconcile_one(app.store, latest, mark_failed=False)
    if finding.run.next_attempt:
        return await _with_its_run(app, outcome, number)
    result = RunResult(finding.run, outcome.until or "started")
    record = await result.record(app, shared=True)
    return outcome.model_copy(update={"run": record, "exit_status": result.status()})


async def may_be_pressed_at_the_hub(app: App, words: Sequence[str]) -> bool:
    """A button is left off if a press would only be refused."""
    match words:
        case ["run", name, *_] | ["offer", _, name, *_]:
            return is_remote(app, name)
        case ["cancel" | "extend" | "answer" | "resume" | "discard", word, *_]:
            db = app.store.read
            run = await runs.by_number(db, as_number(word) or 0) or await runs.by_id(db, word)
            return run is None or is_remote(app, (await runs.root_of(db, run)).action)
    return True
