"""Mutes and pauses, and their undoing. Each is committed with the notices that tell others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from actions.base.durations import HOUR
from actions.health import mutes, pauses
from actions.health.spans import FOR_GOOD
from actions.jobs.scope import Scope
from actions.runs import queueing
from store import outbox
from store.database import Store, Writer
from store.outbox import Notice

MUTE_FOR = HOUR

_SUBJECT = "quieting"


class Quieted(Notice, kind="quieted"):
    verb: Literal["muted", "unmuted", "paused", "unpaused"]
    name: str | None
    by: str
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Asker:
    """Who asks for a mute or a pause."""

    name: str
    key: str
    """Identifies the request, so that a repeat changes nothing."""
    others: Sequence[int | None]
    """The other chats that are to be notified. None is the alert chat."""


async def mute(store: Store, scope: Scope, seconds: float | None, by: Asker, now: float) -> None:
    until = now + (seconds or MUTE_FOR)
    async with store.write() as tx:
        if await _record(tx, Quieted("muted", scope.name, by.name, until), by, now):
            await mutes.put(tx, scope.targets, now, until)


async def unmute(store: Store, scope: Scope, by: Asker, now: float) -> None:
    """End a mute and the narrower ones: an action's includes its choices', and "all" ends all."""
    meant = {*scope.targets}
    async with store.write() as tx:
        ended = [
            target
            for target in (await mutes.read(tx)).ends(now)
            if scope.name is None or {target, target.partition(" ")[0]} & meant
        ]
        if await _record(tx, Quieted("unmuted", scope.name, by.name), by, now, bool(ended)):
            await mutes.put(tx, ended, now, until=now)


async def pause(store: Store, scope: Scope, seconds: float | None, by: Asker, now: float) -> None:
    """Pause schedules. Pausing all never shortens a pause that was set for one action."""
    until = now + seconds if seconds else None
    async with store.write() as tx:
        if await _record(tx, Quieted("paused", scope.name, by.name, until), by, now):
            held, end = await pauses.read(tx, now), until or FOR_GOOD
            shorter = [name for name in scope.targets if (held.until(name, now) or 0) < end]
            await pauses.put(tx, scope.targets if scope.name else shorter, now, end)
            await queueing.pause(tx, scope.targets)
    store.wake_the_service()


async def unpause(store: Store, scope: Scope, by: Asker, now: float) -> None:
    async with store.write() as tx:
        held = await pauses.read(tx, now)
        ended = [action for action in scope.targets if held.until(action, now)]
        if await _record(tx, Quieted("unpaused", scope.name, by.name), by, now, bool(ended)):
            await pauses.put(tx, ended, now, until=now)
    store.wake_the_service()


async def _record(tx: Writer, notice: Quieted, by: Asker, now: float, is_news: bool = True) -> bool:
    """Post the notices, and return whether the request is new.

    The first notice is stored as already sent, and only serves to remember the request's key.
    """
    record = replace(notice.addressed(_SUBJECT, now, by.key), sent_revision=1)
    if await outbox.post(tx, record) is None:
        return False
    for chat in by.others if is_news else ():
        await outbox.post(tx, notice.addressed(_SUBJECT, now, f"{by.key} {chat}", chat=chat))
    return True
