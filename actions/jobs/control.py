"""What an operator can do to a job: dismiss its problem, forget it, mute it or pause it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.health import mutes, pauses
from actions.health.spans import FOREVER
from actions.jobs.listing import JobStatus
from actions.jobs.scope import Scope
from actions.problems import rules
from actions.runs import queueing
from store import jobs, outbox, problems, runs
from store.database import Store, Writer
from store.jobs import Job
from store.outbox import Notice
from store.problems import Problem

MUTE_FOR = HOUR

_SUBJECT = "quieting"


async def dismiss(store: Store, seen: Sequence[Problem], job: Job | None, now: float) -> None:
    """Dismiss the problems of one subject. One that has changed since it was `seen` stays open."""
    if not (chosen := [each for each in seen if rules.can_be_dismissed(each, job)]):
        raise Refusal("That lasts until there is evidence that it is over", "Mute it, or fix it.")
    async with store.write() as tx:
        subject, meant = chosen[0].subject, {(each.key, each.run) for each in chosen}
        known = [p for p in await problems.about(tx, subject) if (p.key, p.run) in meant]
        for problem in known:
            if (job := await jobs.get(tx, subject)) and problem.kind == "shrunk":
                size, last = problem.facts["bytes"], await runs.last_number(tx)
                await jobs.put(tx, replace(job, usual_bytes=size, sizes_from=last))
            elif job and problem.failed_runs:
                await jobs.put(tx, replace(job, is_dismissed=True))
        ended = (each.ended(now, rules.DISMISSED, is_set_aside=True) for each in known)
        await problems.save(tx, ended, now)


async def forget(store: Store, status: JobStatus, now: float) -> None:
    """Delete a cron line's job, and end its problems."""
    if not status.job.is_a_line:
        raise Refusal(f"{status.name} is no cron line", "Remove an action from the settings.")
    async with store.write() as tx:
        await jobs.drop(tx, status.job.key)
        await jobs.drop_pruned_line(tx, status.name)
        known = await problems.about(tx, status.job.key)
        await problems.save(tx, rules.set_aside(known, "Its line was forgotten.", now), now)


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
            held, end = await pauses.read(tx, now), until or FOREVER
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
