"""Words the news of a subject's problems, and the status push that lists them all."""

from dataclasses import replace

from actions.fleet.packets import RelayedMessage
from actions.jobs.schedules import StatusReport
from actions.problems.news import News
from actions.runs.notices import RunFailed
from bot.delivery.draft import Draft
from bot.delivery.owed import NewsNotice, OfProblems
from bot.delivery.run_reader import read_run
from bot.delivery.wording import wording
from bot.fleet import texts as fleet
from bot.fleet.relayed_texts import from_a_machine
from bot.ledger import texts as ledger_texts
from bot.texts import problems as texts
from bot.texts import run_view, status
from bot.texts import runs as run_texts
from bot.texts.message import Message, message
from bot.texts.run_view import RunView
from store import jobs, ledger, runs
from store.ledger import Stall
from store.problems import Problem


@wording(StatusReport, stands_alone=True, despite_mutes=True)
async def _status(d: Draft, report: StatusReport) -> Message:
    seen = await d.app.overview()
    said = status.overview(seen, d.app.local_time(), report.skip)
    if d.notice.chat is not None:
        return said
    is_urgent = any(map(d.app.is_urgent, seen.pressing))
    return replace(said, silent=not seen.pressing, urgent=is_urgent)


@wording(RunFailed, despite_mutes=True)
async def _run_failed(d: Draft, _: RunFailed) -> Message:
    return run_view.alert(await read_run(d.app, d.run))


@wording(OfProblems, despite_mutes=True)
async def _news(d: Draft, _: OfProblems) -> Message:
    assert isinstance(d.notice, NewsNotice)
    news, lead = d.notice.news, d.notice.news.lead
    if lead.machine:
        said = from_a_machine(lead.machine, RelayedMessage.model_validate(lead.facts["said"]))
        said = replace(said, silent=said.silent and not news.is_a_reminder)
        return texts.with_the_rest(said, news, d.view)
    shown = await read_run(d.app, d.about) if d.about else None
    if lead.is_open or lead.is_set_aside:
        said = texts.with_the_rest(await _alert(d, news, shown), news, d.view)
        job = await jobs.get(d.app.store.read, lead.subject)
        still_open = [problem for problem in news.problems if problem.is_open]
        own = texts.buttons(still_open, job, is_muted=news.at is None)
        said = replace(said, buttons=[*dict.fromkeys([*said.buttons, *own])])
        return shown.with_steps(said) if lead.kind in ("failing", "clean-up") and shown else said
    said = texts.all_clear(news, d.about, d.view)
    return shown.with_offers(said) if shown and lead.failed_runs else said


async def _alert(d: Draft, news: News, shown: RunView | None) -> Message:
    """Of the problem that leads. One whose run has been pruned has only its line."""
    problem, run, view = news.lead, d.about, d.view
    match problem.kind:
        case "failing" if shown:
            return await _failing(d, problem, shown)
        case "flapping":
            return texts.flapping(news, view)
        case "clean-up" if shown:
            return shown.with_offers(texts.clean_up(problem, shown.run, shown.output))
        case "late":
            return texts.late(problem, run, view)
        case "stuck" if run and run.is_open and problem.facts:
            return texts.stuck(problem, run, view)
        case "shrunk" if run:
            return texts.shrunk(problem, run)
        case "stalled" if entry := await ledger.by_number(d.app.store.read, problem.facts["entry"]):
            stall = Stall(problem.facts["cause"], problem.facts["watch"])
            return ledger_texts.stalled(entry, stall, problem.facts["checkpoint_at"], view)
        case "silent":
            return fleet.silent(problem, view)
        case "fault":
            return texts.fault(problem, run)
    return message(texts.entry(problem, view))


async def _failing(d: Draft, problem: Problem, shown: RunView) -> Message:
    """The headline stays, and the evidence under it is that of the job's latest failure."""
    latest = d.run
    first = await runs.by_number(d.app.store.read, problem.raised_by or 0) or latest
    alert = shown.with_offers(run_texts.alert(latest, d.view, shown.tail))
    is_for_a_new_reason = (latest.cause, latest.exit_code) != (first.cause, first.exit_code)
    head = run_texts.headline_of_an_alert(d.app.as_shared_now(first))
    return replace(alert, lines=[head, *alert.lines[0 if is_for_a_new_reason else 1 :]])
