"""A request's life at the hub: committed first, granted to one claim, and void after its time."""

from dataclasses import replace
from typing import Any

from actions.base.clock import Moment
from actions.base.durations import MINUTE
from store import fleet, outbox
from store.database import Writer
from store.fleet import Fate, Forwarded
from store.outbox import Notice

LIFETIME = 5 * MINUTE
LIFETIME_OF_A_LOOK = 15.0

SUBJECT = "reply"
"""The outbox's subject for replies in a chat."""


class PassedOn(Notice, kind="passed_on"):
    """Its episode is the request's key. It is only told if the machine is slow to answer."""


class RequestFate(Notice, kind="request_fate"):
    """That a request was not carried out, or may not have been."""

    key: str
    fate: Fate


def seconds_left(request: Forwarded, now: Moment) -> float:
    """The lesser by two clocks: the wall clock may be set back, and ticks stop in a sleep."""
    if request.state == "in doubt":  # Its asker has been told that it will not start later.
        return 0
    ticks = now.tick - request.asked_tick if now.boot == request.boot else 0
    lifetime = LIFETIME_OF_A_LOOK if request.only_looks else LIFETIME
    return lifetime - max(now.at - request.asked_at, ticks)


def is_to_be_given_up(request: Forwarded, now: Moment) -> bool:
    """Once granted, a request may be on its way with the time left then, so only ticks count."""
    if request.claim and now.boot == request.boot:
        now = replace(now, at=request.asked_at)
    return request.state == "waiting" and seconds_left(request, now) <= 0


async def give_up(tx: Writer, key: str, now: float) -> None:
    """End a waiting request. If no claim was granted, it has surely not been carried out."""
    if (request := await fleet.get_request(tx, key)) and request.state == "waiting":
        is_in_doubt = request.claim and not request.only_looks
        await settle(tx, key, "in doubt" if is_in_doubt else "expired", now)


async def let_go(tx: Writer, key: str, now: float) -> None:
    """End a request for whose answer nobody waits any longer."""
    await give_up(tx, key, now)
    if (request := await fleet.get_request(tx, key)) and request.state == "following":
        await fleet.settle_request(tx, key, "answered")


async def settle(
    tx: Writer, key: str, fate: Fate, now: float, answer: dict[str, Any] | None = None
) -> None:
    if (request := await fleet.get_request(tx, key)) is None:
        return
    await fleet.settle_request(tx, key, fate, answer)
    if request.chat is None or fate == request.state:
        return
    await outbox.revise(tx, SUBJECT, PassedOn, key)
    was_told_as_unknown = fate == "unknown" and request.state == "in doubt"
    if fate not in ("answered", "following") and not (request.only_looks or was_told_as_unknown):
        told = RequestFate(key, fate).addressed("request", now, f"{key} {fate}")
        told = replace(told, chat=request.chat, topic=request.topic, reply_to=request.reply_to)
        await outbox.post(tx, told)
