"""/jobs: every job, with its health."""

from bot.app import App
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import jobs
from bot.texts.message import Message
from store.outbox import Notice


class JobList(Notice, kind="jobs"):
    skip: int = 0


@Command("jobs", MenuLine(15, "each job's health"), plain_button=True, only_looks=True)
async def _jobs(app: App, ask: Ask) -> Reply:
    return Reply(JobList(ask.skip))


@wording(JobList)
async def _word(d: Draft, asked: JobList) -> Message:
    known, others = await d.app.jobs_everywhere(most=asked.skip + jobs.PAGE)
    return jobs.listing(known, d.view, asked.skip, others)
