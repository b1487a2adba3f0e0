"""What a mute keeps back, and what arrives without sound in the quiet hours."""

from collections.abc import Sequence
from datetime import datetime

from actions.base import clock
from actions.health import mutes
from bot.app import App
from bot.notify.wording import WORDINGS
from store import jobs, runs
from store.outbox import StoredNotice
from store.runs import Run


async def unmuted(
    app: App, pending: Sequence[StoredNotice]
) -> tuple[list[StoredNotice], list[StoredNotice]]:
    """Those to send, and those to drop. The rest wait for the mute to end."""
    muted, now = await mutes.read(app.store.read), clock.now().at
    if not muted.ends:
        return list(pending), []
    to_send, to_drop = [], []
    for notice in pending:
        wording = WORDINGS.get(notice.kind)
        is_exempt = notice.chat or notice.message_id or not wording or wording.despite_mutes
        run = None if is_exempt else await _top_run(app, notice)
        job = await jobs.get(app.store.read, run.job_key) if run and run.job_key else None
        if is_exempt or not muted.until(job, now):
            to_send.append(notice)
        elif run:
            to_drop.append(notice)  # If the job is still wrong when the mute ends, that is told.
    return to_send, to_drop


async def is_hushed(app: App, notices: Sequence[StoredNotice]) -> bool:
    hours, settings = app.settings.quiet_hours, app.settings
    if not hours or datetime.fromtimestamp(clock.now().at, settings.zone).time() not in hours:
        return False
    for notice in notices:
        run = await _top_run(app, notice)
        action = settings.catalogue.governing(run) if run else None
        if (run and run.origin == "drill") or (action and action.urgent):
            return False
    return True


async def _top_run(app: App, notice: StoredNotice) -> Run | None:
    run = await runs.by_number(app.store.read, notice.run) if notice.run else None
    return (await runs.by_number(app.store.read, run.parent) or run) if run and run.parent else run
