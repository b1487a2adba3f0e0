"""What a mute keeps back, and what arrives without sound in the quiet hours."""

from collections.abc import Sequence
from datetime import datetime

from actions.base import clock
from actions.health import mutes
from actions.jobs.listing import keys_of
from actions.jobs.occasions import NotStarted
from actions.jobs.quieting import Quieted
from actions.jobs.schedules import Missed
from bot.app import App
from bot.notify.wording import WORDINGS, wording
from bot.texts import news, quieting
from store import jobs, runs
from store.jobs import Job
from store.outbox import StoredNotice
from store.runs import Run

wording(Quieted, despite_mutes=True)(lambda d, n: news.silently(quieting.by_someone(n, d.view)))


async def unmuted(
    app: App, pending: Sequence[StoredNotice]
) -> tuple[list[StoredNotice], list[StoredNotice]]:
    """Those to send, and those to drop. The rest wait for the mute to end."""
    muted, now = await mutes.read(app.store.read), clock.now().at
    if not muted.ends:
        return list(pending), []
    to_send, to_drop = [], []
    for notice in pending:
        known = WORDINGS.get(notice.kind)
        is_exempt = notice.chat or notice.message_id or not known or known.despite_mutes
        run = None if is_exempt else await _top_run(app, notice)
        about = [] if is_exempt else await _jobs_of(app, notice, run)
        if is_exempt or not all(muted.until(job, now) for job in about or [None]):
            to_send.append(notice)
        elif run:
            to_drop.append(notice)  # If the job is still wrong when the mute ends, that is told.
    return to_send, to_drop


async def is_hushed(app: App, notices: Sequence[StoredNotice]) -> bool:
    hours, settings = app.settings.quiet_hours, app.settings
    if not hours or datetime.fromtimestamp(clock.now().at, settings.zone).time() not in hours:
        return False
    return not await is_urgent(app, notices)


async def is_urgent(app: App, notices: Sequence[StoredNotice]) -> bool:
    settings = app.settings
    for notice in notices:
        run = await _top_run(app, notice)
        action = settings.catalogue.governing(run) if run else None
        actions = [action, *(settings.actions[name] for name in _schedules_of(app, notice))]
        if (run and run.origin == "drill") or any(each and each.urgent for each in actions):
            return True
    return False


async def _jobs_of(app: App, notice: StoredNotice, run: Run | None) -> list[Job | None]:
    if run and run.job_key:
        return [await jobs.get(app.store.read, run.job_key)]
    return [
        Job(key, key, name, "action")
        for name in _schedules_of(app, notice)
        for key in keys_of(name, app.settings.actions[name])
    ]


def _schedules_of(app: App, notice: StoredNotice) -> list[str]:
    """The actions of a notice that has no run, because none was started."""
    names = [*Missed.read(notice).schedules] if notice.kind == Missed.kind else []
    names += [NotStarted.read(notice).action] if notice.kind == NotStarted.kind else []
    return [name for name in names if name in app.settings.actions]


async def _top_run(app: App, notice: StoredNotice) -> Run | None:
    run = await runs.by_number(app.store.read, notice.run) if notice.run else None
    return run and await runs.root_of(app.store.read, run)
