"""Posts the notices for a run's changes, inside the transaction that makes each change."""

from dataclasses import replace
from typing import Literal

from actions.base import clock
from actions.base.durations import MINUTE
from actions.problems import recording
from store import jobs, outbox, problems, runs, steps
from store.database import Writer
from store.outbox import Notice, StoredNotice, subject_of
from store.runs import Heartbeat, Run

A_MOMENT = 3.0
"""A run this short is still on its requester's screen, so editing its card is enough."""


class Card(Notice, kind="card"):
    """The answer to a request about a run, edited as the run goes."""

    remark: Literal["overlap", "ended", "resumed"] | None = None
    while_open: Literal["stopping", "extending"] | None = None


class RunEnded(Notice, kind="result"):
    """A run's result, for the chat that asked for it, or for the alert chat by `tell_success`."""

    is_silent: bool = False
    """Sent without a sound, since the job's all-clear rings."""


class RunFailed(Notice, kind="failure"):
    """The alert for a run with no job, and so no problem: a drill, an import or a stray step."""


class FileProved(Notice, kind="file"):
    """A proof file that is sent to the chat."""

    position: int
    """Its index among the files that the run's verdict shares."""


class QuestionAsked(Notice, kind="question"):
    """A driver's question to the operator. The notice's episode is the question's id."""


def about(run: Run, notice: Notice, at: float, episode: str = "") -> StoredNotice:
    return notice.addressed(subject_of(run.number), at, episode, run=run.number)


async def update_card(tx: Writer, run: Run) -> None:
    await outbox.revise(tx, subject_of(run.number), Card)


async def tell_heartbeat(tx: Writer, before: Run, heartbeat: Heartbeat) -> None:
    if before.started_at is None and before.job_key and not before.parent:
        await jobs.note_start(tx, before.job_key, heartbeat.started_at)
    if (question := heartbeat.report.question) and question != before.report.question:
        root = await runs.root_of(tx, before)  # It is asked where the whole was asked for.
        notice = about(before, QuestionAsked(), clock.now().at, question.id)
        await outbox.post(tx, replace(notice, chat=root.chat, topic=root.topic))
    if before.started_at is None or _stage(before) != _stage(heartbeat):
        await update_card(tx, before)
    if (asked := before.report.question) and asked != heartbeat.report.question:
        await outbox.revise(tx, subject_of(before.number), QuestionAsked, asked.id)


async def tell_ending(tx: Writer, run: Run, at: float) -> None:
    await update_card(tx, run)
    if asked := run.report.question:
        await outbox.revise(tx, subject_of(run.number), QuestionAsked, asked.id)
    is_more_than_an_edit = at - run.triggered_at > A_MOMENT or run.attempt > 1 or run.passed_with
    if run.chat is not None and is_more_than_an_edit:
        await outbox.post(tx, replace(about(run, RunEnded(), at), chat=run.chat, topic=run.topic))
    needs_a_look = run.report.has_news or (run.report.cautions and not run.parent)
    is_news = run.state == "completed" and (run.tells_success or needs_a_look)
    has_left_work = run.was_skipped and run.report.has_news and run.chat is None
    if is_news or has_left_work or await _owes_a_digest(tx, run):
        known = await problems.about(tx, run.job_key or "") if run.state == "completed" else []
        is_silent = any(each.is_worth_an_alert for each in known) and not run.passed_with
        await outbox.post(tx, about(run, RunEnded(is_silent), at))
    is_a_jobs = await recording.count(tx, run, at)
    if run.state == "failed" and not is_a_jobs and not await _is_told_by_its_parent(tx, run):
        await outbox.post(tx, replace(about(run, RunFailed(), at), alert=True))
    if run.shared_files:
        await _share_files(tx, run, at)


async def _owes_a_digest(tx: Writer, run: Run) -> bool:
    """A batch that had work to do has news, whoever asked, and whatever its job's health."""
    return bool(run.report.is_a_batch and run.chat is None and await steps.of(tx, run.number))


async def _share_files(tx: Writer, run: Run, at: float) -> None:
    """Send a run's proof files to the chat that asked for it, or for its pipeline."""
    asked = await runs.root_of(tx, run)
    for position in range(0 if asked.serves_other_work else run.shared_files):
        notice = about(run, FileProved(position), at, str(position))
        await outbox.post(tx, replace(notice, chat=asked.chat, topic=asked.topic))


async def _is_told_by_its_parent(tx: Writer, run: Run) -> bool:
    """A parent that is open, or has failed, names its failed step in its own closing message."""
    parent = await runs.by_number(tx, run.parent) if run.parent else None
    return parent is not None and (parent.is_open or parent.state == "failed")


def _stage(heartbeat: Run | Heartbeat) -> object:
    """A value that changes whenever the run's card should be edited.

    That is often at first, then each minute, and when its deadline or its phase moves.
    """
    age = (heartbeat.heartbeat_at or 0) - (heartbeat.started_at or 0)
    period = age // MINUTE if age >= MINUTE else -((age < 5) + (age < 20))
    return (
        period,
        heartbeat.deadline_at,
        heartbeat.report.phase,
        heartbeat.report.question is not None,
        heartbeat.report.askers,
        heartbeat.report.limit,
    )
