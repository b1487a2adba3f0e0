"""The readers of the core's notices: each looks up what its notice is about, and has it worded."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from actions import features
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs import schedules
from actions.jobs.control import Quieted
from actions.jobs.schedules import StatusReport
from actions.keeper.files import VERDICT
from actions.problems.news import News
from actions.runs import questions
from actions.runs.folder import DriverVerdict, RunFolder, SharedFile
from actions.runs.notices import Card, FileProved, QuestionAsked, RunEnded, RunFailed
from actions.runs.recovery import StoreLost
from bot.delivery.channel import Place
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.delivery.owed import NewsNotice, OfProblems, heads_an_alert
from bot.delivery.run_reader import read_run
from bot.texts import alarms, alerts, files, news, pipelines, quieting, replies, run_view, status
from bot.texts import problems as texts
from bot.texts.message import Message, message
from bot.texts.wording import from_a_feature
from bot.views import overview_of
from store import jobs, outbox, problems, runs, steps
from store.outbox import StoredNotice
from store.problems import JOB_KINDS

WAIT_FOR_EVIDENCE = 1.0


@reader(Card)
async def _card(d: Draft, asked: Card) -> Composed:
    run, is_new = d.run, d.notice.message_id is None
    wait = d.notice.created_at + WAIT_FOR_EVIDENCE - d.time.now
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
    """Whether a short wait would spare the card an edit."""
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


@reader(RunEnded)
async def _result(d: Draft, ended: RunEnded) -> Composed:
    if await _has_its_alert_here(d):
        return None  # Its alert says it all.
    said = run_view.result(await read_run(d.app, d.run))
    return await _unasked(d, ended, said) if d.notice.chat is None else said


async def _unasked(d: Draft, ended: RunEnded, success: Message) -> Composed:
    """A success is sent after the alerts, so it must not hide a problem that its job still has."""
    known = await problems.about(d.app.store.read, d.run.job_key or "")
    claims_success = not (d.run.report.is_a_batch or d.run.was_skipped)
    is_overtaken = claims_success and any(each.kind == "failing" for each in known)
    if is_overtaken and not d.run.passed_with:  # Nothing else would tell of its cautions.
        return None
    others = (texts.entry(each, d.time) for each in known if claims_success)
    return replace(success.with_lines(*others), silent=ended.is_silent)


@reader(QuestionAsked, stands_alone=True, despite_mutes=True)
async def _question(d: Draft, _: QuestionAsked) -> Composed:
    question = d.run.report.question
    if not d.run.is_open or question is None or question.id != d.notice.episode:
        answer = questions.answer_to(d.app.folder(d.run), d.notice.episode)
        return replies.settled(d.run, answer) if d.notice.message_id else None
    if question.action is None:
        asked: Message = await from_a_feature("notices", "QUESTIONS", question.kind)(d, question)
        return asked
    plan = await steps.with_children(d.app.store.read, d.run.number)
    return pipelines.confirm_step(d.run, question, plan, d.time)


@reader(Quieted, despite_mutes=True)
def _quieted(d: Draft, change: Quieted) -> Message:
    return news.silently(quieting.by_someone(change, d.time))


@reader(alarms.NotRun, despite_mutes=True)
def _not_run(d: Draft, missed: alarms.NotRun) -> Message:
    return alarms.not_run(missed.unrecorded, d.time)


@reader(StoreLost, despite_mutes=True)
async def _store_lost(d: Draft, lost: StoreLost) -> Composed:
    """Name the jobs that will not ring again, since an all-clear may have come in between."""
    db = d.app.store.read
    in_trouble = sorted({p.name for p in await problems.still_open(db) if p.is_worth_an_alert})
    upcoming = await schedules.upcoming(db, d.app.settings.schedules, d.time.now)
    paused = [time.action for time in upcoming if time.paused]
    parts = features.parts("bot", "notices", await d.app.features())
    added = [await p.after_a_restore(d.app) for p in parts if hasattr(p, "after_a_restore")]
    return news.store_lost(lost, in_trouble, paused, added, d.time)


@reader(FileProved, is_upload=True, stands_alone=True)
async def _file(d: Draft, proved: FileProved) -> Composed:
    """Removing `share_files` also withholds the files that still wait to be sent."""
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


@reader(StatusReport, stands_alone=True, despite_mutes=True)
async def _status(d: Draft, _: StatusReport) -> Message:
    seen = await overview_of(d.app)
    said = status.overview(seen, d.app.local_time())
    is_urgent = any(map(d.app.is_urgent, seen.pressing))
    return replace(said, silent=not seen.pressing, urgent=is_urgent)


@reader(RunFailed, despite_mutes=True)
async def _run_failed(d: Draft, _: RunFailed) -> Message:
    return run_view.alert(await read_run(d.app, d.run))


@reader(OfProblems, despite_mutes=True)
async def _news(d: Draft, _: OfProblems) -> Message:
    assert isinstance(d.notice, NewsNotice)
    db, told, lead = d.app.store.read, d.notice.news, d.notice.news.lead
    if lead.machine:
        return alerts.with_the_rest(await _by_a_feature("relayed", d, told), told, d.time)
    shown = await read_run(d.app, d.about) if d.about else None
    if not (lead.is_open or lead.is_set_aside):
        return alerts.all_clear(told, d.time, shown)
    if lead.kind not in (*JOB_KINDS, "fault"):
        said = await _by_a_feature(lead.kind, d, told)
    elif lead.facts.get("why") == "limit" and shown and shown.run.is_open:
        said = await _by_a_feature("limit", d, told)
    else:
        first = await runs.by_number(db, lead.raised_by or 0)
        said = alerts.alert(told, d.time, shown, first and d.app.as_shared_now(first))
    return alerts.in_full(said, told, d.time, shown, await jobs.get(db, lead.subject))


async def _by_a_feature(name: str, d: Draft, told: News) -> Message:
    """Where no feature has words for it, the problem's line is its alert."""
    word = from_a_feature("notices", "ALERTS", name)
    return (word and await word(d, told)) or message(texts.entry(told.lead, d.time))
