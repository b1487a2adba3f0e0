"""/jobs, and the Dismiss button, which ends a problem that only its owner can judge."""

from actions.base import clock
from actions.base.refusal import Refusal
from actions.catalogue.launch import EXEC
from actions.jobs import control
from actions.problems.rules import can_be_dismissed
from bot.app import App
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.chat.rights import permitted
from bot.delivery.compose import Draft, reader
from bot.texts import jobs, problems
from bot.texts.message import Message
from store.outbox import Notice


class JobList(Notice, kind="jobs"):
    skip: int = 0


@Command("jobs", MenuLine(15, "each job's health"), plain_button=True, only_looks=True)
async def _jobs(app: App, ask: Ask) -> Reply:
    return Reply(JobList(ask.skip))


@reader(JobList)
async def _word(d: Draft, asked: JobList) -> Message:
    known, others = await d.app.jobs_everywhere(most=asked.skip + jobs.PAGE)
    return jobs.listing(known, d.time, asked.skip, others)


class Dismissed(Notice, kind="dismissed"):
    job: str
    left: str | None = None
    """The kind of a problem that it still has."""


@Command("dismiss", most_words=2, can_be_typed=False)
async def _dismiss(app: App, ask: Ask) -> Reply:
    _, run, subject = ask.words
    known = [each for each in (await app.overview()).problems if each.subject == subject]
    if not known:
        raise Refusal("That no longer counts", "Look at /status.")
    job = next((each.job for each in await app.jobs() if each.job.key == subject), None)
    permitted(app, ask, job.action if job else EXEC, controls_it=False)
    if not (seen := [each for each in known if (each.run or 0) == int(run)]):
        raise Refusal(f"{known[0].name} has run again since", "Look at its status.")
    await control.dismiss(app.store, seen, job, clock.now().at)
    left = (each.kind for each in known if not (each in seen and can_be_dismissed(each, job)))
    return Reply(Dismissed(known[0].name, next(left, None)))


reader(Dismissed)(lambda d, n: problems.dismissed(n.job, n.left))
