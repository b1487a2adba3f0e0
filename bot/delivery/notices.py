"""The readers of the core's notices: each looks up what its notice is about, and has it worded."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from actions import features
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs.quieting import Quieted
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
from bot.texts import alarms, files, news, pipelines, quieting, replies, restores, run_view, status
from bot.texts import problems as texts
from bot.texts import runs as run_texts
from bot.texts.message import Message, message
from bot.texts.run_view import RunView
from bot.texts.wording import from_a_feature
from store import jobs, outbox, problems, runs, steps
from store.outbox import StoredNotice
from store.problems import JOB_KINDS, Problem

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
    """Alerts go first, so it could be the last word about a job that has a problem."""
    known = await problems.about(d.app.store.read, d.run.job_key or "")
    claims_success = not (d.run.report.is_a_batch or d.run.was_skipped)
    if claims_success and any(each.kind == "failing" for each in known):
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
    """It names the jobs that will not ring again, since an all-clear may have come in between."""
    db = d.app.store.read
    in_trouble = sorted({p.name for p in await problems.still_open(db) if p.is_worth_an_alert})
    paused = [time.action for time in await d.upcoming() if time.paused]
    in_use = features.parts("bot", "notices", await d.app.features())
    added = [
        await each.after_a_restore(d.app) for each in in_use if hasattr(each, "after_a_restore")
    ]
    return restores.store_lost(lost, in_trouble, paused, added, d.time)


@reader(FileProved, is_upload=True, stands_alone=True)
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


@reader(StatusReport, stands_alone=True, despite_mutes=True)
async def _status(d: Draft, report: StatusReport) -> Message:
    seen = await d.app.overview()
    said = status.overview(seen, d.app.local_time(), report.skip)
    if d.notice.chat is not None:
        return said
    is_urgent = any(map(d.app.is_urgent, seen.pressing))
    return replace(said, silent=not seen.pressing, urgent=is_urgent)


@reader(RunFailed, despite_mutes=True)
async def _run_failed(d: Draft, _: RunFailed) -> Message:
    return run_view.alert(await read_run(d.app, d.run))


@reader(OfProblems, despite_mutes=True)
async def _news(d: Draft, _: OfProblems) -> Message:
    assert isinstance(d.notice, NewsNotice)
    news, lead = d.notice.news, d.notice.news.lead
    if lead.machine:
        said = await _by_a_feature("relayed", d, news)
        return texts.with_the_rest(said, news, d.time)
    shown = await read_run(d.app, d.about) if d.about else None
    if lead.is_open or lead.is_set_aside:
        said = texts.with_the_rest(await _alert(d, news, shown), news, d.time)
        job = await jobs.get(d.app.store.read, lead.subject)
        still_open = [problem for problem in news.problems if problem.is_open]
        own = texts.buttons(still_open, job, is_muted=news.at is None)
        said = replace(said, buttons=[*dict.fromkeys([*said.buttons, *own])])
        return shown.with_steps(said) if lead.kind in ("failing", "clean-up") and shown else said
    said = texts.all_clear(news, d.about, d.time)
    return shown.with_offers(said) if shown and lead.failed_runs else said


async def _alert(d: Draft, news: News, shown: RunView | None) -> Message:
    """Of the problem that leads. One whose run has been pruned has only its line."""
    problem, run, view = news.lead, d.about, d.time
    match problem.kind:
        case "failing" if shown:
            return await _failing(d, problem, shown)
        case "flapping":
            return texts.flapping(news, view)
        case "clean-up" if shown:
            return shown.with_offers(texts.clean_up(problem, shown.run, shown.output))
        case "late":
            return texts.late(problem, run, view)
        case "stuck" if run and run.is_open and problem.facts.get("why") == "limit":
            return await _by_a_feature("limit", d, news)
        case "stuck" if run and run.is_open and problem.facts:
            return texts.stuck(problem, run, view)
        case "shrunk" if run:
            return texts.shrunk(problem, run)
        case "fault":
            return texts.fault(problem, run)
        case kind if kind not in JOB_KINDS:
            return await _by_a_feature(kind, d, news)
    return message(texts.entry(problem, view))


async def _by_a_feature(name: str, d: Draft, news: News) -> Message:
    """Where no feature has words for it, the problem's line is its alert."""
    word = from_a_feature("notices", "ALERTS", name)
    return (word and await word(d, news)) or message(texts.entry(news.lead, d.time))


async def _failing(d: Draft, problem: Problem, shown: RunView) -> Message:
    """The headline stays, and the evidence under it is that of the job's latest failure."""
    latest = d.run
    first = await runs.by_number(d.app.store.read, problem.raised_by or 0) or latest
    alert = shown.with_offers(run_texts.alert(latest, d.time, shown.tail))
    is_for_a_new_reason = (latest.cause, latest.exit_code) != (first.cause, first.exit_code)
    head = run_texts.headline_of_an_alert(d.app.as_shared_now(first))
    return replace(alert, lines=[head, *alert.lines[0 if is_for_a_new_reason else 1 :]])
