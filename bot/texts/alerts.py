"""The alert of a subject's problems, and its all-clear."""

from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.health.rules import STEADY_AFTER
from actions.problems.news import News
from actions.problems.rules import TRANSCRIPT
from actions.runs.judge import EXTEND_STEP
from bot.texts import cautions, problems, runs
from bot.texts.message import Button, Line, Message, code, counted, dotted, inert, line, message
from bot.texts.run_view import RunView
from bot.texts.times import LocalTime
from store.jobs import FAILED, Job
from store.problems import Problem
from store.runs import Run


def alert(news: News, time: LocalTime, shown: RunView | None, first: Run | None) -> Message:
    """The words for the problem that leads. One whose run has been pruned has only its line.

    `shown` is the problem's latest run, and `first` the run that has raised it.
    """
    problem, run = news.lead, shown.run if shown else None
    match problem.kind:
        case "failing" if shown:
            return _failing(shown, first or shown.run)
        case "flapping":
            return _flapping(news, time)
        case "clean-up" if shown:
            return shown.with_offers(_clean_up(problem, shown.run, shown.output))
        case "late":
            return _late(problem, run, time)
        case "stuck" if run and run.is_open and problem.facts:
            return _stuck(problem, run, time)
        case "shrunk" if run:
            return _shrunk(problem, run)
        case "fault":
            return _fault(problem, run)
    return message(problems.entry(problem, time))


def in_full(
    said: Message, news: News, time: LocalTime, shown: RunView | None, job: Job | None
) -> Message:
    """Complete an alert with the subject's other problems, its buttons and its run's steps."""
    said = with_the_rest(said, news, time)
    still_open = [problem for problem in news.problems if problem.is_open]
    own = problems.buttons(still_open, job, is_muted=news.at is None)
    said = replace(said, buttons=[*dict.fromkeys([*said.buttons, *own])])
    return shown.with_steps(said) if shown and news.lead.kind in ("failing", "clean-up") else said


def with_the_rest(said: Message, news: News, time: LocalTime) -> Message:
    """Under the lead's words: the subject's other problems, and all the failures that it counts."""
    lead, others = news.lead, news.problems[1:]
    is_in_its_alert = lead.kind == "failing"  # A failed run's alert names its clean-ups.
    also = [
        replace(problems.entry(each, time), worth=94)
        for each in others
        if (each.is_open or each.key == TRANSCRIPT)  # A lost transcript stays lost.
        and not (is_in_its_alert and each.kind == "clean-up" and each.run == lead.run)
    ]
    # A machine's own words may already have the reminder.
    reminder = f"It is still {problems.state(lead.kind)}, and its mute has ended."
    return said.with_lines(
        *also[:2],
        _count(news, time),
        line(reminder, worth=96) if news.is_a_reminder and reminder not in said.text else None,
        line(lead.ending) if lead.is_set_aside and lead.ending else None,
    )


def _failing(latest: RunView, first: Run) -> Message:
    """The headline stays, and the evidence under it is that of the job's latest failure."""
    run = latest.run
    said = latest.with_offers(runs.alert(run, latest.time, latest.tail))
    is_for_a_new_reason = (run.cause, run.exit_code) != (first.cause, first.exit_code)
    evidence = said.lines[0 if is_for_a_new_reason else 1 :]
    return replace(said, lines=[runs.headline_of_an_alert(first), *evidence])


def _flapping(news: News, time: LocalTime) -> Message:
    problem = news.lead
    return message(
        line("🔀 ", problems.name(problem.name), f" is flapping: {problems.failed_share(problem)}"),
        line("".join("🟥" if each == FAILED else "🟩" for each in problem.facts["results"])),
        dotted(_failures(news, time), line("latest ", problems.run_name(problem))),
        line("The last failure: ", problems.reason(problem)),
        line(f"I will tell you when {STEADY_AFTER} runs in a row agree.", worth=80),
    )


def _late(problem: Problem, run: Run | None, time: LocalTime) -> Message:
    due = f"was due at {time.minute(problem.facts['due_at'])}"
    head = line("⏰ ", problems.name(problem.name), " is late: ")
    if problem.reason is None:
        is_a_line = problem.subject != problem.name
        advice = line("Check its crontab line, and that cron runs.") if is_a_line else None
        return message(line(head, f"it {due}, and has not come"), advice)
    card = runs.card(run, time).lines[:2] if run and run.is_open else []
    evidence = (replace(each, worth=90) for each in card)
    return message(line(head, problems.reason(problem, 200)), line(f"It {due}."), *evidence)


def _stuck(problem: Problem, run: Run, time: LocalTime) -> Message:
    started_at = run.started_at or time.now
    if problem.facts["why"] == "quiet":
        silence = worded(time.now - (run.output_at or started_at))
        cpu = "still use CPU" if problem.facts["uses_cpu"] else "use no CPU"
        what = f" is quiet: no output for {silence}, and its processes {cpu}"
    elif problem.facts["why"] == "slow":
        used, usual = worded(time.now - started_at), worded(run.usual_seconds or 0)
        what = f" is slow: {used} so far, and it usually takes {usual}"
    else:
        what = f" will be stopped at its deadline in {worded((run.deadline_at or 0) - time.now)}"
    extend = Button(f"Extend {worded(EXTEND_STEP)}", ("extend", str(run.number)), once=True)
    return message(
        line("⚠️ ", _of_its_job(problem, run), what),
        runs.card(run, time).lines[1],
        buttons=[*runs.buttons(run), extend if run.deadline_at else None],
    )


def _shrunk(problem: Problem, run: Run) -> Message:
    what = f" passed, but its proof files are small: {problem.reason}"
    advice = line("Check that they are whole. Dismiss accepts the new size.", worth=95)
    return message(
        dotted(line("⚠️ ", _of_its_job(problem, run), what), runs.choices(run)),
        runs.artifact(run),
        advice if problem.is_open else None,
        buttons=runs.buttons(run),
    )


def _clean_up(problem: Problem, pipeline: Run, tail: Sequence[str]) -> Message:
    head = line("❌ ", runs.name(pipeline), f" {pipeline.state}, and is not cleaned up: ")
    return message(
        line(head, problems.reason(problem, 200)),
        *runs.quoted(tail if " failed: " in (problem.reason or "") else ()),
        buttons=runs.buttons(pipeline),
    )


def _fault(problem: Problem, run: Run | None) -> Message:
    if run:
        head = line("⚠️ ", runs.name(run), " ", problems.reason(problem))
        advice = line("The run and its deadline are unaffected. Free some disk space.")
        return message(head, advice, buttons=runs.buttons(run))
    return message(
        line("⚠️ ", inert(problem.facts.get("headline", f"{problem.name} is broken")), ":"),
        line(code(problem.reason or "", 280)),
        line(inert(problem.facts["advice"]), worth=90) if "advice" in problem.facts else None,
    )


def all_clear(news: News, time: LocalTime, shown: RunView | None) -> Message:
    """An all-clear says what was wrong too, since the channel may never have had the alert."""
    lead, run = news.lead, shown.run if shown else None
    name = problems.run_name(lead) or problems.name(lead.name)
    who = _of_its_job(lead, run) if run else line(name)
    what, since = f" {lead.ending}", time.minute(lead.since)
    was = f"It was {problems.state(lead.kind)} from {since}"
    was = "It followed" if lead.kind == "clean-up" else was
    lines: list[Line | None] = [line(was, lead.reason and ": ", problems.reason(lead), worth=90)]
    if lead.failed_runs or lead.kind == "flapping":
        steady = f" is steady again: {STEADY_AFTER} passes in a row,"
        what = f"{steady if lead.kind == 'flapping' else what} after {_failures(news, time)}"
        lines = [line("The last failure: ", problems.reason(lead, 160))]
    elif lead.kind == "stuck" or not problems.style_of(lead.kind).has_a_reason:
        who = line("all clear: ", who) if run and run.is_open else who
        lines = [line(f"It was {lead.kind} from {since}.", worth=90)]
    elif lead.kind == "fault" and not run:
        who, what = line(inert(lead.ending or "")), ""
        lines = [line(f"From {since}: ", problems.reason(lead, 200), worth=90)]
        lines += [line(inert(note), worth=80) for note in lead.facts.get("notes", ())]
    kinds = lead.facts.get("cautions", [])
    icon = cautions.ICON if kinds else "⏹" if lead.facts.get("is_no_good_news") else "✅"
    head = line(f"{icon} ", who, what, cautions.in_brackets(kinds))
    said = message(
        dotted(head, runs.choices(run) if run else None),
        *(runs.caution_lines(run) if run and run.passed_with else ()),
        *lines,
        None if lead.failed_runs else _count(news, time),
        buttons=runs.buttons(run) if run else [runs.STATUS],
    )
    said = shown.with_offers(said) if shown and lead.failed_runs else said
    has_its_own_end = lead.kind == "stuck" and lead.ending != "has output again"
    return replace(said, silent=has_its_own_end and not news.failures)


def _count(news: News, time: LocalTime) -> Line | None:
    """The failures that the lead's own words leave out."""
    lead, own = news.lead, news.lead.failed_runs
    if news.failures <= min(own, 1) or (lead.kind == "flapping" and not lead.machine):
        return None
    if lead.machine:  # Its machine has counted its own.
        earlier = news.failures - own
        return line(f"Before that: {counted(earlier, 'more failure')}") if earlier else None
    if not own:
        return line(f"It has also had {_failures(news, time)}")
    in_a_row = news.failures == lead.facts.get("in_a_row")
    counts = _failures(news, time, " in a row" if in_a_row else "")
    latest = line("latest ", problems.run_name(lead)) if lead.run != lead.raised_by else None
    return dotted(counts if in_a_row else f"{counts}, with passes between", latest)


def _failures(news: News, time: LocalTime, how: str = "") -> str:
    since = min((each.since for each in news.problems if each.failed_runs), default=news.lead.since)
    return f"{counted(news.failures, 'failure')}{how} since {time.minute(since)}"


def _of_its_job(problem: Problem, run: Run) -> Line:
    """A step's id does not say which job it is part of."""
    of = line(problems.name(problem.name), ": ") if run.parent else runs.of_its_line(run)
    return line(of, runs.name(run))
