"""Words the status push and the notices of schedules."""

from actions import overview
from actions.jobs.schedules import Missed, NotStarted, Overlapped, StatusReport
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import news, status
from bot.texts.message import Message


@wording(StatusReport)
async def _status(d: Draft, report: StatusReport) -> Message:
    seen = await overview.overview(d.app.store, d.app.settings.schedules)
    said = status.overview(seen, d.app.local_time(), report.skip)
    return news.silently(said) if d.notice.chat is None and seen.is_calm else said


wording(Missed)(lambda d, n: news.missed(n.schedules, d.view))
wording(Overlapped)(lambda d, n: news.overlapped(d.run, n.at, d.view))
wording(NotStarted)(lambda d, n: news.not_started(n.action, n.cause))
