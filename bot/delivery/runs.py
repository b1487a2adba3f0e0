"""Words the notices of a run, of mutes and pauses, and of the store that holds the runs."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from actions.catalogue.catalogue import SELF_TEST
from actions.jobs.quieting import Quieted
from actions.keeper.files import VERDICT
from actions.runs import questions
from actions.runs.folder import DriverVerdict, RunFolder, SharedFile
from actions.runs.notices import Card, FileProved, QuestionAsked, RunEnded
from actions.runs.recovery import StoreLost
from bot.agents import wait_texts
from bot.agents.cycle_texts import gap_question
from bot.delivery.channel import Place
from bot.delivery.draft import Composed, Draft, NotYet
from bot.delivery.owed import heads_an_alert
from bot.delivery.run_reader import read_run
from bot.delivery.wording import wording
from bot.fleet.settings import FleetSettings
from bot.texts import files, news, pipelines, quieting, replies, restores, run_view
from bot.texts import problems as problem_texts
from bot.texts.message import Message
from store import fleet, outbox, problems, runs, steps
from store.outbox import StoredNotice

WAIT_FOR_EVIDENCE = 1.0


@wording(Card)
async def _card(d: Draft, asked: Card) -> Composed:
    run, is_new = d.run, d.notice.message_id is None
    wait = d.notice.created_at + WAIT_FOR_EVIDENCE - d.view.now
    if is_new and 0 < wait <= WAIT_FOR_EVIDENCE and _is_about_to_change(d, asked):
        return NotYet(wait)
    is_told = await _end_is_told_here(d)
    if is_new and is_told and not asked.remark:
        return None
    remark: str | None = asked.remark or (asked.while_open if run.is_open else None)
    remark = "waits" if remark == "overlap" and run.waiting_for else remark
    view = await read_run(d.app, run)
    card = run_view.card(view, remark)
    # One set of buttons is enough, and the message that tells the end has it.
    if is_told:
        return replace(card, buttons=[], only_as_an_edit=not asked.remark)
    return card if run.is_open else view.with_offers(view.with_steps(card))


def _is_about_to_change(d: Draft, asked: Card) -> bool:
    is_brief = d.run.action == SELF_TEST or bool(asked.while_open and d.notice.revision == 1)
    is_starting = d.run.state == "triggered" and not d.run.waiting_for
    return is_starting or (d.run.is_open and is_brief)


async def _end_is_told_here(d: Draft) -> bool:
    if await _has_its_alert_here(d):
        return d.run.action != SELF_TEST
    results = await outbox.about(d.app.store.read, d.notice.subject, RunEnded)
    return any(_place(result) == _place(d.notice) for result in results)


async def _has_its_alert_here(d: Draft) -> bool:
    is_possible = d.run.state == "failed" and d.goes_to_the_alert_chat
    return is_possible and await heads_an_alert(d.app.store.read, d.run)


def _place(notice: StoredNotice) -> Place:
    return Place(notice.chat or 0, notice.topic)


@wording(RunEnded)
async def _result(d: Draft, ended: RunEnded) -> Composed:
    if await _has_its_alert_here(d):
        return None  # Its alert says it all.
    said = run_view.result(await read_run(d.app, d.run))
    return await _unasked(d, ended, said) if d.notice.chat is None else said


async def _unasked(d: Draft, ended: RunEnded, success: Message) -> Composed:
    """Alerts go first, so it could be the last word about a job that has a problem."""
    known = await problems.about(d.app.store.read, d.run.job_key or "")
    claims_success = not d.run.report.is_a_batch and not d.run.was_skipped
    if claims_success and any(each.kind == "failing" for each in known):
        return None
    others = (problem_texts.entry(each, d.view) for each in known if claims_success)
    return replace(success.with_lines(*others), silent=ended.is_silent)


@wording(QuestionAsked, stands_alone=True, despite_mutes=True)
async def _question(d: Draft, _: QuestionAsked) -> Composed:
    question = d.run.report.question
    if not d.run.is_open or question is None or question.id != d.notice.episode:
        answer = questions.answer_to(d.app.folder(d.run), d.notice.episode)
        return replies.settled(d.run, answer) if d.notice.message_id else None
    if question.kind == "gap":
        return gap_question(d.run, question, d.view)
    if question.kind == "agent":
        parent = await runs.by_number(d.app.store.read, d.run.parent or 0)
        return wait_texts.question(d.run, question, parent, d.view)
    plan = await steps.with_children(d.app.store.read, d.run.number)
    return pipelines.confirm_step(d.run, question, plan, d.view)


wording(Quieted, despite_mutes=True)(lambda d, n: news.silently(quieting.by_someone(n, d.view)))


@wording(StoreLost, despite_mutes=True)
async def _store_lost(d: Draft, lost: StoreLost) -> Composed:
    """It names the jobs that will not ring again, since an all-clear may have come in between."""
    db = d.app.store.read
    in_trouble = sorted({p.name for p in await problems.still_open(db) if p.is_worth_an_alert})
    joined = [each.name for each in await fleet.machines(db) if not each.invitation]
    paused = [time.action for time in await d.upcoming() if time.paused]
    hubs_machines = joined if d.app.settings.of(FleetSettings).fleet else None
    return restores.store_lost(lost, in_trouble, paused, hubs_machines, d.view)


@wording(FileProved, is_upload=True, stands_alone=True)
async def _file(d: Draft, proved: FileProved) -> Composed:
    """An owner who has seen a leak removes `share_files`, and means what still waits too."""
    action = d.app.settings.actions.get(d.run.action)
    if not (action and action.share_files):
        return None
    file, content = await asyncio.to_thread(_read_its_copy, d.app.folder(d.run), proved.position)
    return files.sent(d.run, file, content) if file and content else files.left_out(d.run, file)


def _read_its_copy(folder: RunFolder, position: int) -> tuple[SharedFile | None, bytes | None]:
    file = content = None
    with suppress(OSError, IndexError):
        verdict = folder.read(VERDICT, DriverVerdict)
        file = verdict.shared[position] if verdict else None
        if file and not file.left_out:
            content = (folder.copies / str(position)).read_bytes()
    return file, content if file and content and len(content) == file.size else None
