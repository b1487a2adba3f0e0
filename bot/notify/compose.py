"""Words a notice at the moment of sending, from its facts and from what the store holds then."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from actions import overview
from actions.catalogue.catalogue import SELF_TEST
from actions.jobs import schedules
from actions.runs import alarms, notices, output, reconciler, recovery
from actions.runs.drill import Drill
from bot.app import App
from bot.notify import cycles
from bot.notify import ledger as ledger_chat
from bot.notify.api import Place
from bot.notify.buttons import CONFIRM_WITHIN
from bot.notify.draft import Composed, Draft, NotYet
from bot.texts import alarms as alarm_texts
from bot.texts import ledger as ledger_texts
from bot.texts import news, pipelines, replies, status
from bot.texts import runs as run_texts
from bot.texts.cycles import gap_question
from bot.texts.message import Message
from store import ledger, outbox, runs
from store.outbox import Notice
from store.runs import Run

UPLOAD = "transcript"
DOCUMENT_LIMIT = 48_000_000
WAIT_FOR_EVIDENCE = 1.0


async def compose(app: App, notice: Notice, run: Run | None, is_alert_place: bool) -> Composed:
    draft = Draft(app, notice, app.local_time(), is_alert_place)
    if run:
        draft = await draft.on(run)
    if worded := _FROM_FACTS.get(notice.kind):
        return worded(draft)
    return await _FROM_THE_STORE[notice.kind](draft)


async def _card(d: Draft) -> Composed:
    run, is_new = d.run, d.notice.message_id is None
    wait = d.notice.created_at + WAIT_FOR_EVIDENCE - d.view.now
    if is_new and 0 < wait <= WAIT_FOR_EVIDENCE and _is_about_to_change(d):
        return NotYet(wait)
    is_told = await _end_is_told_here(d)
    if is_new and is_told and "remark" not in d.facts:
        return None
    tail = d.tail() if run.state == "completed" else []
    remark = d.facts.get("remark") or (d.facts.get("while_open") if run.is_open else None)
    card = run_texts.card(run, d.view, tail).with_lines(replies.remark(remark) if remark else None)
    # One set of buttons is enough, and the message that tells the end has it.
    if is_told:
        return replace(card, buttons=[])
    return card if run.is_open else d.with_steps(card)


def _is_about_to_change(d: Draft) -> bool:
    is_brief = d.run.action == SELF_TEST or ("while_open" in d.facts and d.notice.revision == 1)
    is_starting = d.run.state == "triggered" and not d.run.waiting_for
    return is_starting or (d.run.is_open and is_brief)


async def _end_is_told_here(d: Draft) -> bool:
    if d.run.state == "failed" and d.goes_to_the_alert_chat:
        return d.run.action != SELF_TEST
    results = await outbox.about(d.app.store.read, d.notice.subject, notices.RESULT)
    return any(_place(result) == _place(d.notice) for result in results)


def _place(notice: Notice) -> Place:
    return Place(notice.chat or 0, notice.topic)


async def _status(d: Draft) -> Message:
    seen = await overview.overview(d.app.store, d.app.settings.schedules)
    said = status.overview(seen, d.app.local_time(), d.facts.get("skip", 0))
    return news.silently(said) if d.notice.chat is None and seen.is_calm else said


async def _record(d: Draft) -> Message:
    finding = await reconciler.reconcile_one(d.app.store, d.run, mark_failed=False)
    record = d.with_steps(run_texts.record(finding, d.view))
    return _with_schedules(record, d.run.action, await d.upcoming(), d)


async def _idle(d: Draft) -> Message:
    action = d.facts["action"]
    return _with_schedules(status.never_ran(action), action, await d.upcoming(), d)


async def _schedule(d: Draft) -> Message:
    action, times = d.facts["action"], await d.upcoming()
    is_paused = any(time.paused for time in times if time.action == action)
    return _with_schedules(replies.schedule(action, is_paused), action, times, d)


def _with_schedules(
    said: Message, action: str, times: list[schedules.Upcoming], d: Draft
) -> Message:
    own = [time for time in times if time.action == action]
    return said.with_lines(status.next_due(own, d.view), status.paused(times))


async def _check(d: Draft) -> Message:
    findings = await reconciler.reconcile(d.app.store, await d.runs(), mark_failed=False)
    # A run that was overdue may have come good while this answer waited.
    troubled = [finding for finding in findings if finding.effective_state == "failed"]
    work = ledger_texts.checked(
        await overview.standings(d.app.store.read), d.facts.get("stalled", 0)
    )
    return status.check(d.facts["checked"], troubled, d.view, work)


async def _help(d: Draft) -> Message:
    return replies.usage(d.app.settings, await ledger.is_in_use(d.app.store.read))


async def _drill(d: Draft) -> Message:
    return status.drill(Drill(await d.runs(), d.facts["alerts"], d.facts["repeat_alerts"]), d.view)


async def _transcript(d: Draft) -> Message:
    if d.run.share_output == "file":
        content = await asyncio.to_thread(output.whole, d.app.folder(d.run), DOCUMENT_LIMIT)
        if content:
            return replies.transcript(d.run, content)
    return _log(d)


async def _which_run(d: Draft) -> Message:
    open_runs = await runs.still_open(d.app.store.read)
    return replies.which_run(open_runs, "cancel", d.facts["skip"])


def _which_action(d: Draft) -> Message:
    known = d.app.settings.actions
    about = {name: known[name].description if name in known else None for name in d.facts["names"]}
    return replies.which_action(about, d.facts["verb"], d.facts["skip"])


def _result(d: Draft) -> Composed:
    if d.run.state == "failed" and d.goes_to_the_alert_chat:
        return None  # Its alert says it all.
    return d.with_steps(run_texts.result(d.run, d.view, d.tail()))


async def _failure(d: Draft) -> Message:
    """In a streak the headline stays, and the evidence under it is that of the latest run."""
    headline = run_texts.alert(d.run, d.view).lines[0]
    if "latest" in d.facts and (latest := await runs.by_id(d.app.store.read, d.facts["latest"])):
        d = await d.on(latest)
    alert = run_texts.alert(d.run, d.view, d.tail())
    alert = replace(alert, lines=[headline, *alert.lines[1:]])
    return d.with_steps(alert.with_lines(news.streak(d.facts, d.view)))


def _question(d: Draft) -> Composed:
    question = d.run.report.question
    if not d.run.is_open or question is None or question.id != d.notice.episode:
        return None
    if question.kind == "gap":
        return gap_question(d.run, question, d.view)
    return pipelines.confirm_step(d.run, question, d.plan, d.view)


def _log(d: Draft) -> Message:
    return replies.log(d.run, d.latest_output())


def _while_it_holds(warning: Callable[[Draft], Message]) -> Callable[[Draft], Composed]:
    return lambda d: warning(d) if f"{d.notice.kind}:{d.notice.episode}" in d.run.warnings else None


async def _spoke(d: Draft) -> Composed:
    """An all-clear follows only a warning that was sent."""
    warnings = await outbox.about(d.app.store.read, d.notice.subject, "quiet")
    was_warned = any(w.episode == d.notice.episode and w.message_id for w in warnings)
    return news.spoke(d.run) if was_warned else None


_FROM_THE_STORE: dict[str, Callable[[Draft], Awaitable[Composed]]] = {
    **cycles.FROM_THE_STORE,
    notices.CARD: _card,
    notices.FAILURE: _failure,
    notices.SPOKE: _spoke,
    "status": _status,
    "record": _record,
    "idle": _idle,
    "schedule": _schedule,
    "check": _check,
    "drill": _drill,
    UPLOAD: _transcript,
    "which_run": _which_run,
    "help": _help,
    **dict.fromkeys(ledger_chat.KINDS, lambda d: ledger_chat.compose(d.app, d.notice)),
}

_FROM_FACTS: dict[str, Callable[[Draft], Composed]] = {
    **cycles.FROM_FACTS,
    notices.RESULT: _result,
    notices.QUESTION: _question,
    "log": _log,
    notices.RECOVERED: lambda d: news.recovered(d.run, view=d.view, **d.facts),
    "quiet": _while_it_holds(lambda d: news.quiet(d.run, "busy" in d.notice.episode, d.view)),
    "deadline": _while_it_holds(lambda d: news.near_deadline(d.run, d.view)),
    "output_lost": lambda d: news.output_lost(d.run, d.notice.episode),
    schedules.MISSED: lambda d: news.missed(d.facts, d.view),
    schedules.OVERLAPPED: lambda d: news.overlapped(d.run, d.facts["at"], d.view),
    schedules.REFUSED: lambda d: news.not_started(**d.facts),
    "outage": lambda d: news.outage(view=d.view, **d.facts),
    alarms.ALL_CLEAR: lambda d: alarm_texts.all_clear(view=d.view, **d.facts),
    alarms.UNRECORDED: lambda d: alarm_texts.not_run(view=d.view, **d.facts),
    recovery.LOSS: lambda d: alarm_texts.store_lost(**d.facts),
    "deaf": lambda d: news.deaf(**d.facts),
    "settings_broken": lambda d: news.settings_broken(**d.facts),
    "settings_changed": lambda d: news.settings_changed(d.facts),
    "note": lambda d: replies.note(**d.facts),
    "refusal": lambda d: replies.refusal(**d.facts),
    "too_old": lambda d: replies.too_old(**d.facts),
    "confirm": lambda d: replies.confirm(good_for=CONFIRM_WITHIN, **d.facts),
    "which_action": _which_action,
    "which_choice": lambda d: replies.which_choice(**d.facts),
}
