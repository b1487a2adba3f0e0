"""Learns who the operator is: whoever sends the bot a code that only this terminal has shown."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from actions.base.durations import worded
from actions.base.refusal import Refusal
from bot.chat.polling import LONG_POLL
from bot.delivery.api import Api, ApiError, Contested, RetryAfter
from bot.delivery.pacing import backoff
from bot.settings.tables import STAND_INS

FULL_BATCH = 100
LOOK_AGAIN = 0.5

_EASY_TO_READ = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_NOT_THE_SENDERS_OWN = {"forward_origin", "via_bot", "sender_chat"}


@dataclass(frozen=True, slots=True)
class Person:
    id: int
    name: str


def new_code() -> str:
    return "".join(secrets.choice(_EASY_TO_READ) for _ in range(10))


async def pair(api: Api, code: str, timeout: float) -> Person:
    try:
        async with asyncio.timeout(timeout):
            return await _listen(api, code)
    except TimeoutError:
        cause = f"The code did not arrive within {worded(timeout)}, and nothing was written"
        raise Refusal(cause, "Run init again for a new one, or give --operator ID.") from None


def sender_of_the_code(update: dict[str, Any], code: str) -> Person | None:
    """The sender, if this is the code as a person typed it or as the link sent it, in private."""
    match update.get("message", {}):
        case {
            "text": str(text),
            "chat": {"type": "private"},
            "from": {"id": int(user), "is_bot": False, "first_name": str(name)},
        } as message if user not in STAND_INS and _NOT_THE_SENDERS_OWN.isdisjoint(message):
            if text.upper().split() in ([code], ["/START", code]):
                return Person(user, name)
    return None


async def _listen(api: Api, code: str) -> Person:
    """Wait for the code. Other updates may be for a service elsewhere, so they stay unconfirmed."""
    offset = None
    while True:
        updates = await _poll(api, offset)
        for update in updates:
            if person := sender_of_the_code(update, code):
                with suppress(ApiError):  # At worst the service will answer a stale /start.
                    await api.updates(update["update_id"] + 1, wait=0)
                return person
        # Only a full batch, behind which the code would stay hidden, has to go.
        offset = updates[-1]["update_id"] + 1 if len(updates) >= FULL_BATCH else None
        await asyncio.sleep(LOOK_AGAIN)


async def _poll(api: Api, offset: int | None) -> list[dict[str, Any]]:
    failures = count(1)
    while True:
        try:
            return await api.updates(offset, LONG_POLL)
        except Contested:
            raise
        except ApiError as error:
            await asyncio.sleep(
                error.seconds if isinstance(error, RetryAfter) else backoff(next(failures))
            )
