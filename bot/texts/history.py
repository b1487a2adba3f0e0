"""A job's history."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from actions.base.durations import worded
from actions.jobs.history import History, Trend
from actions.jobs.listing import JobStatus
from bot.texts import jobs, problems
from bot.texts.message import Document, Line, Message, counted, dotted, line, message
from bot.texts.paging import page_at
from bot.texts.times import LocalTime
from store.jobs import Job, PastRun

_SQUARES = {"completed": "🟩", "failed": "🟥", "cancelled": "⬜"}
_PAGE = 10


def summary(status: JobStatus, history: History, view: LocalTime) -> Message:
    job, strip = history.job, "".join(map(_square, history.latest))
    return message(
        jobs.entry(status, view),
        line(strip, " ← latest") if strip else None,
        dotted(_rate(job), f"{job.cancelled:,} cancelled" if job.cancelled else None),
        _durations(history),
        _trend(history.trend) if history.trend else None,
        buttons=[jobs.button_for("Chart", "chart", job.name) if strip else None],
    )


def charted(history: History, view: LocalTime) -> str:
    if not (runs := history.latest):
        return ""
    failed = sum(run.state == "failed" for run in runs)
    return f"{counted(len(runs), 'run')} since {view.minute(runs[0].at)}, {failed} failed"


def picture(history: History, png: bytes, view: LocalTime) -> Message:
    caption = message(line(problems.name(history.job.name), f": {charted(history, view)}"))
    return replace(caption, document=Document("history.png", png, is_photo=True))


def which(known: Sequence[JobStatus], words: Sequence[str], view: LocalTime, skip: int) -> Message:
    if not known:
        return jobs.listing(known, view, skip)
    listed = page_at(
        skip,
        known,
        partial(jobs.entry, view=view),
        ["history", *words],
        most=_PAGE,
        above=[line("The history of which job?")],
        once=bool(words),
    )
    offers = [jobs.button_for(each.name, "history", each.name) for each in listed.shown]
    return message(*listed.lines, buttons=[*offers, *listed.turns])


def _square(run: PastRun) -> str:
    return "🟨" if run.state == "completed" and run.has_cautions else _SQUARES[run.state]


def _rate(job: Job) -> str | None:
    if not (results := job.completed + job.failed):
        return None
    percent = round(100 * job.completed / results)
    if job.failed and percent == 100:
        share = "Over 99%"
    elif job.completed and percent == 0:
        share = "Under 1%"
    else:
        share = f"{percent}%"
    return f"{share} passed: {job.completed:,} of {results:,}"


def _durations(history: History) -> Line | None:
    if history.usual is None or history.slowest is None:
        return None
    if (count := len(history.durations)) == 1:
        return line(f"Its last pass took {worded(history.usual)}")
    usual, slowest = worded(history.usual), worded(history.slowest)
    return line(f"Usually {usual}, slowest {slowest}, in its last {count} passes")


def _trend(trend: Trend) -> Line:
    lately, earlier = worded(trend.lately), worded(trend.earlier)
    if trend.direction == "steady":
        return line("Trend: steady")
    change = f", from {earlier} to {lately}" if earlier != lately else None
    return line(f"Trend: {trend.direction}", change)
