"""/history, and the button under it that sends a chart."""

from actions.base.refusal import Refusal
from actions.jobs import history
from actions.jobs.listing import JobStatus
from bot.app import App
from bot.charts.chart import as_png, chart_of
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.delivery.compose import Draft, reader
from bot.texts import history as texts
from bot.texts import replies
from bot.texts.message import Message
from store.outbox import Notice


class JobHistory(Notice, kind="history"):
    words: list[str]
    skip: int = 0


class HistoryChart(Notice, kind="chart"):
    words: list[str]


@Command(
    "history", MenuLine(17, "a job's past"), most_words=None, plain_button=True, only_looks=True
)
async def _history(app: App, ask: Ask) -> Reply:
    return Reply(JobHistory(await _known_words(app, ask), ask.skip))


@Command("chart", most_words=None, can_be_typed=False, plain_button=True, only_looks=True)
async def _chart(app: App, ask: Ask) -> Reply:
    return Reply(HistoryChart(await _known_words(app, ask)))


async def _known_words(app: App, ask: Ask) -> list[str]:
    """An unknown job is refused here, so that the audit says so."""
    history.meant(await app.jobs(), ask.words[1:])
    return ask.words[1:]


@reader(JobHistory)
async def _word(d: Draft, asked: JobHistory) -> Message:
    match await _meant(d, asked.words):
        case [status] if asked.words:
            return texts.summary(status, await history.of(d.app.store.read, status.job), d.time)
        case several:
            return texts.which(several, asked.words, d.time, asked.skip)


@reader(HistoryChart, is_upload=True)
async def _word_chart(d: Draft, asked: HistoryChart) -> Message:
    if len(found := await _meant(d, asked.words)) != 1:
        return texts.which(found, asked.words, d.time, 0)
    past = await history.of(d.app.store.read, found[0].job, history.CHARTED)
    try:
        return texts.picture(past, await as_png(chart_of(past, d.time)), d.time)
    except Refusal as refusal:
        return replies.refusal(refusal.cause, refusal.remedy, refusal.value)


async def _meant(d: Draft, words: list[str]) -> list[JobStatus]:
    known = await d.app.jobs()
    try:
        return history.meant(known, words)
    except Refusal:  # The job has gone while this answer waited.
        return history.meant(known, [])
