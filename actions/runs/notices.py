"""Decides what a change of a run is worth telling, inside the transaction that makes the change."""

from dataclasses import replace
from typing import Literal

from actions.base import clock
from actions.base.durations import MINUTE
from actions.health import incidents, mutes, usual
from actions.health.incidents import RunFailed
from actions.runs.warnings import Quiet, RunWarning, warnings_of
from store import jobs, outbox, runs, steps
from store.database import Writer
from store.outbox import Notice, StoredNotice, subject_of
from store.report import Report
from store.runs import Heartbeat, Run
from store.steps import StepRuns

A_MOMENT = 3.0
"""A run this short is still on its requester's screen, so editing its card is enough."""


class Card(Notice, kind="card"):
    """The answer to a request about a run, edited as the run goes."""

    remark: Literal["overlap", "ended", "resumed"] | None = None
    while_open: Literal["stopping", "extending"] | None = None


class RunEnded(Notice, kind="result"):
    """For the chat that asked for the run, or for the alert chat by `tell_success`."""


class Spoke(Notice, kind="spoke"):
    """Its episode is that of the silence that has ended."""


class ProofShrank(Notice, kind="shrank"):
    """A success whose proof files are far smaller than usual."""


class FileProved(Notice, kind="file"):
    position: int
    """Among those that the run's verdict shares."""


class QuestionAsked(Notice, kind="question"):
    """Its episode is the question's id."""


class LimitMet(Notice, kind="limit"):
    """The run waits for it to end. Its episode is the incident."""


def about(run: Run, notice: Notice, at: float, episode: str = "") -> StoredNotice:
    return notice.addressed(subject_of(run.number), at, episode, run=run.number)


async def tell_of_its_card(tx: Writer, run: Run) -> None:
    await outbox.revise(tx, subject_of(run.number), Card)


async def tell_heartbeat(tx: Writer, before: Run, heartbeat: Heartbeat) -> None:
    await _tell_what_it_waits_for(tx, before, heartbeat.report, clock.now().at)
    if before.started_at is None or _stage(before) != _stage(heartbeat):
        await tell_of_its_card(tx, before)
    if (asked := before.report.question) and asked != heartbeat.report.question:
        await outbox.revise(tx, subject_of(before.number), QuestionAsked, asked.id)


async def _tell_what_it_waits_for(tx: Writer, before: Run, report: Report, at: float) -> None:
    """Where the whole was asked for. A child's limit is its parent's too, and is told as that."""
    waits: list[StoredNotice] = []
    if report.question and report.question != before.report.question:
        waits.append(about(before, QuestionAsked(), at, report.question.id))
    limit = report.limit
    if limit and limit.retry_at and limit != before.report.limit and not before.parent:
        waits.append(about(before, LimitMet(), at, limit.incident))
    for notice in waits:
        root = await runs.root_of(tx, before)
        await outbox.post(tx, replace(notice, chat=root.chat, topic=root.topic))


async def tell_warnings(tx: Writer, before: Run, warnings: list[RunWarning], at: float) -> None:
    for warning in warnings:
        await outbox.post(tx, about(before, warning, at, warning.episode))
    for warning in warnings_of(before):
        if isinstance(warning, Quiet) and warning not in warnings:
            await outbox.post(tx, about(before, Spoke(), at, warning.episode))


async def tell_ending(tx: Writer, run: Run, at: float) -> None:
    await tell_of_its_card(tx, run)
    if asked := run.report.question:
        await outbox.revise(tx, subject_of(run.number), QuestionAsked, asked.id)
    if run.chat is not None and (at - run.triggered_at > A_MOMENT or run.attempt > 1):
        await outbox.post(tx, replace(about(run, RunEnded(), at), chat=run.chat, topic=run.topic))
    plan = await steps.with_children(tx, run.number) if run.clean_up_time else []
    is_a_jobs = await incidents.count(tx, run, at, needs_a_person=is_left_untidy(plan))
    if (failed := await runs.deciding_attempt(tx, run)) is not run:
        await incidents.count(tx, failed, at)
    if run.state == "failed" and not is_a_jobs and not await _is_told_by_its_parent(tx, run):
        await outbox.post(tx, replace(about(run, RunFailed(), at), alert=True))
    is_news = run.state == "completed" and (run.tells_success or run.report.has_news)
    has_left_work = run.was_skipped and run.report.has_news and run.chat is None
    if is_news or has_left_work or await _owes_a_digest(tx, run):
        await outbox.post(tx, about(run, RunEnded(), at))
    if run.shared_files:
        await _share_its_files(tx, run, at)
    if usual.is_small(run) and not await _was_small_before(tx, run):
        await outbox.post(tx, about(run, ProofShrank(), at))
    if plan and not await outbox.about(tx, subject_of(run.number), RunFailed):
        await _tell_of_its_clean_ups(tx, run, plan, at)


async def _owes_a_digest(tx: Writer, run: Run) -> bool:
    """A backlog that had work to do has news, whoever asked, and whatever its job's health."""
    if run.report.tasks_done_before is None or run.chat is not None:
        return False
    has_an_alert = await outbox.about(tx, subject_of(run.number), RunFailed)
    return not has_an_alert and bool(await steps.of(tx, run.number))


async def _share_its_files(tx: Writer, run: Run, at: float) -> None:
    """In the chat that asked for it, or for its pipeline. A ledger's watch shares nothing."""
    asked = await runs.root_of(tx, run)
    for position in range(run.shared_files if asked.origin != "ledger" else 0):
        notice = about(run, FileProved(position), at, str(position))
        await outbox.post(tx, replace(notice, chat=asked.chat, topic=asked.topic))


async def _was_small_before(tx: Writer, run: Run) -> bool:
    job = await jobs.get(tx, run.job_key or "")
    latest = await jobs.successes(tx, job, 2) if job else []
    others = [success for success in latest if success.number != run.number]
    return any(map(usual.is_small, others[:1]))


def is_left_untidy(plan: StepRuns) -> bool:
    """Its steps had begun, and a reboot or a lost driver has kept a clean-up from following."""
    has_begun = any(child for _, child in plan)
    clean_ups = (child for step, child in plan if step.is_a_clean_up)
    # One may have been waiting for its turn. One that failed to start is told as a failure.
    return has_begun and any(
        child is None or (child.started_at is None and child.state != "failed")
        for child in clean_ups
    )


async def _tell_of_its_clean_ups(tx: Writer, run: Run, plan: StepRuns, at: float) -> None:
    """Its own end rings no more, or not at all. A clean-up's first failure or absence is news."""
    job = await jobs.get(tx, run.job_key or "")
    if (await mutes.read(tx)).until(job, at):
        return
    if is_left_untidy(plan) and run.chat is None:  # A chat that asked reads it in the result.
        await outbox.post(tx, replace(about(run, RunFailed(), at), alert=True))
        return
    if run.state == "failed" and job and job.told == "ok":
        return  # Its alert is held back, and so is this.
    for step, child in plan:
        if step.is_a_clean_up and child and child.state == "failed":
            before = await runs.latest_of(tx, child.action, child.first_attempt or child.number)
            if run.state == "cancelled" or before is None or before.state != "failed":
                await outbox.post(tx, replace(about(child, RunFailed(), at), alert=True))


async def _is_told_by_its_parent(tx: Writer, run: Run) -> bool:
    """A parent that is open, or has failed, names its failed step in its own closing message."""
    parent = await runs.by_number(tx, run.parent) if run.parent else None
    return parent is not None and (parent.is_open or parent.state == "failed")


def _stage(heartbeat: Run | Heartbeat) -> object:
    """A card is edited often at first, then each minute, and when its deadline or phase moves."""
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
