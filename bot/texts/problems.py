"""Problems: a line for each, its alert, its all-clear, and digests.

A feature's kind of problem is worded from its name and its reason. For other words, the feature's
`bot/NAME/texts.py` has `PROBLEM_STYLES`, a `Style` for each such kind.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from actions.base.durations import worded
from actions.health.rules import STEADY_AFTER
from actions.problems.news import News
from actions.problems.rules import TRANSCRIPT, can_be_dismissed
from actions.runs.judge import EXTEND_STEP
from bot.texts import reasons, runs
from bot.texts.message import (
    Button,
    Line,
    Message,
    Span,
    as_a_name,
    code,
    counted,
    dotted,
    fullest,
    inert,
    joined,
    line,
    message,
)
from bot.texts.times import LocalTime
from bot.texts.wording import from_a_feature
from store.jobs import FAILED, Job
from store.problems import JOB_KINDS, Problem
from store.runs import Run

_MOST_BUTTONS = 8
_MOST_UNFOLDED = 3


@dataclass(frozen=True, slots=True)
class Style:
    """The words for one kind of problem. The headlines are formats of `count` and `kind`."""

    icon: str = "⚠️"
    headline: str | None = "{count} are {kind}"
    """Of a digest. With None, such problems join no digest."""
    headline_of_ends: str = "{count} were {kind}, and are no longer"
    has_a_reason: bool = True
    """False if the kind says it all."""
    have_one_cause: bool = False
    """Such problems that come together do, so even two make a digest."""
    summary: Callable[[Problem, LocalTime], Line] | None = None
    """What follows the icon and the name in the problem's line."""
    button: Callable[[Problem], Button] | None = None
    list_button: Button | None = None
    """With one, many such problems in a list fold into their headline and this button."""


def _of_jobs(icon: str, headline: str) -> Style:
    return Style(icon, headline, "{count} jobs were {kind}, and are no longer")


_STYLES = {
    "failing": _of_jobs("❌", "{count} runs failed"),
    "flapping": _of_jobs("🔀", "{count} jobs are flapping"),
    "clean-up": Style(headline=None),  # Its buttons matter.
    "late": _of_jobs("⏰", "{count} jobs are late"),
    "stuck": _of_jobs("⚠️", "{count} jobs are stuck"),
    "shrunk": _of_jobs("⚠️", "{count} jobs have shrunk"),
    "fault": Style(headline=None),  # Its remedy matters.
}


def style_of(kind: str) -> Style:
    return _STYLES.get(kind) or from_a_feature("texts", "PROBLEM_STYLES", kind) or Style()


def name(subject: str) -> Span:
    return as_a_name(subject, 80 if ":" in subject else 48)


def entry(problem: Problem, view: LocalTime) -> Line:
    """What and why, and only then the details."""
    style = style_of(problem.kind)
    head, since = line(f"{style.icon} ", name(problem.name)), view.minute(problem.since)
    why, run = _reason(problem), _run(problem)
    parts: list[Line | str | None]
    match problem.kind:
        case "failing" if problem.name == problem.run_id:
            parts = [line(head, f" failed {since}: ", why)]
        case "failing":
            count = f"{problem.failures} runs" if problem.failures > 1 else None
            parts = [line(head, f" failing since {since}: ", why), count, run]
        case "flapping":
            parts = [line(head, f" flapping since {since}: ", why), _share(problem), run]
        case "late":
            due = f"it was due at {view.minute(problem.facts.get('due_at', problem.since))}"
            parts = [line(head, " late: ", why or due), due if why else None]
        case "stuck":
            parts = [line(head, " stuck: ", run, " ", why), f"since {since}"]
        case "shrunk":
            parts = [line(head, " shrunk: ", why), run]
        case "clean-up":
            parts = [line(head, " clean-up: ", why), run]
        case "fault" if run:
            parts = [line(head, ": ", run, " ", why)]
        case "fault":
            parts = [line(head, f" is broken since {since}: ", why)]
        case _ if style.summary:
            parts = [line(head, style.summary(problem, view))]
        case kind:
            parts = [line(head, f" {kind}: ", why), f"since {since}"]
    muted = f"🔕 until {view.minute(problem.muted_until)}" if problem.muted_until else None
    as_of = f"as of {view.minute(problem.last_seen_at)}" if problem.last_seen_at else None
    return dotted(*parts, muted, as_of) or head


def listed(found: Sequence[Problem], view: LocalTime) -> list[tuple[Line, Button | None]]:
    """The lines of a status, each with the button that leads to more."""
    folded: dict[str, tuple[Line, Button | None]] = {}
    for kind, count in Counter(problem.kind for problem in found).items():
        if (to_all := style_of(kind).list_button) and count > _MOST_UNFOLDED:
            folded[kind] = _headline(kind, count), to_all
    rest = (problem for problem in found if problem.kind not in folded)
    return [*folded.values(), *((entry(each, view), _button(each)) for each in rest)]


def _button(problem: Problem) -> Button | None:
    if problem.machine and problem.kind not in JOB_KINDS:
        return Button(problem.machine, ("status", f"{problem.machine}:"))
    if own := style_of(problem.kind).button:
        return own(problem)
    if "can_be_dismissed" in problem.facts:
        return buttons([problem], None, is_muted=False)[0]
    if problem.kind == "stuck" and problem.run_id:
        return status_button(problem.run_id)
    is_a_jobs = problem.machine or not problem.subject.startswith("!")
    return status_button(problem.name) if is_a_jobs else None


def status_button(job: str) -> Button:
    label = name(job).text.strip() or runs.STATUS.label  # Telegram refuses a blank one.
    return Button(label, ("status", *job.split()), once=len(job.encode()) > 56)


def buttons(problems: Sequence[Problem], job: Job | None, *, is_muted: bool) -> list[Button]:
    """For the open problems of one subject."""
    found = [
        Button("Dismiss", ("dismiss", str(problem.run or 0), problem.subject), once=True)
        for problem in problems
        if can_be_dismissed(problem, job)
    ][:1]
    if job is None or job.kind == "one-off" or not problems:  # It will not come again.
        return found
    for problem in problems:
        if problem.kind == "late" and problem.run and not problem.is_held:
            found.append(Button(f"Stop {problem.run_id}"[:64], ("cancel", str(problem.run))))
        elif problem.kind == "late" and not (problem.run or job.is_a_line):
            found.append(Button("Run now", ("run", *job.name.split()), once=True))
    mute = Button("Mute 1 h", ("mute", *job.name.split()), once=True)
    return found if is_muted else [*found, mute]


def with_the_rest(said: Message, news: News, view: LocalTime) -> Message:
    """Under the lead's words: the subject's other problems, and all the failures that it counts."""
    lead, others = news.lead, news.problems[1:]
    is_in_its_alert = lead.kind == "failing"  # A failed run's alert names its clean-ups.
    also = [
        replace(entry(each, view), worth=94)
        for each in others
        if (each.is_open or each.key == TRANSCRIPT)  # A lost transcript stays lost.
        and not (is_in_its_alert and each.kind == "clean-up" and each.run == lead.run)
    ]
    reminder = f"It is still {_state(lead.kind)}, and its mute has ended."  # A machine may say so.
    return said.with_lines(
        *also[:2],
        _count(news, view),
        line(reminder, worth=96) if news.is_a_reminder and reminder not in said.text else None,
        line(lead.ending) if lead.is_set_aside and lead.ending else None,
    )


def flapping(news: News, view: LocalTime) -> Message:
    problem = news.lead
    return message(
        line("🔀 ", name(problem.name), f" is flapping: {_share(problem)}"),
        line("".join("🟥" if each == FAILED else "🟩" for each in problem.facts["results"])),
        dotted(_failures(news, view), line("latest ", _run(problem))),
        line("The last failure: ", _reason(problem)),
        line(f"I will tell you when {STEADY_AFTER} runs in a row agree.", worth=80),
    )


def late(problem: Problem, run: Run | None, view: LocalTime) -> Message:
    due = f"was due at {view.minute(problem.facts['due_at'])}"
    head = line("⏰ ", name(problem.name), " is late: ")
    if problem.reason is None:
        is_a_line = problem.subject != problem.name
        advice = line("Check its crontab line, and that cron runs.") if is_a_line else None
        return message(line(head, f"it {due}, and has not come"), advice)
    card = runs.card(run, view).lines[:2] if run and run.is_open else []
    evidence = (replace(each, worth=90) for each in card)
    return message(line(head, _reason(problem, 200)), line(f"It {due}."), *evidence)


def stuck(problem: Problem, run: Run, view: LocalTime) -> Message:
    started_at = run.started_at or view.now
    if problem.facts["why"] == "quiet":
        silence = worded(view.now - (run.output_at or started_at))
        cpu = "still use CPU" if problem.facts["uses_cpu"] else "use no CPU"
        what = f" is quiet: no output for {silence}, and its processes {cpu}"
    elif problem.facts["why"] == "slow":
        used, usual = worded(view.now - started_at), worded(run.usual_seconds or 0)
        what = f" is slow: {used} so far, and it usually takes {usual}"
    else:
        what = f" will be stopped at its deadline in {worded((run.deadline_at or 0) - view.now)}"
    extend = Button(f"Extend {worded(EXTEND_STEP)}", ("extend", str(run.number)), once=True)
    return message(
        line("⚠️ ", _of_its_job(problem, run), what),
        runs.card(run, view).lines[1],
        buttons=[*runs.buttons(run), extend if run.deadline_at else None],
    )


def shrunk(problem: Problem, run: Run) -> Message:
    what = f" passed, but its proof files are small: {problem.reason}"
    advice = line("Check that they are whole. Dismiss accepts the new size.", worth=95)
    return message(
        dotted(line("⚠️ ", _of_its_job(problem, run), what), runs.choices(run)),
        runs.artifact(run),
        advice if problem.is_open else None,
        buttons=runs.buttons(run),
    )


def clean_up(problem: Problem, pipeline: Run, tail: Sequence[str]) -> Message:
    head = line("❌ ", runs.name(pipeline), f" {pipeline.state}, and is not cleaned up: ")
    return message(
        line(head, _reason(problem, 200)),
        *runs.quoted(tail if " failed: " in (problem.reason or "") else ()),
        buttons=runs.buttons(pipeline),
    )


def fault(problem: Problem, run: Run | None) -> Message:
    if run:
        head = line("⚠️ ", runs.name(run), " ", _reason(problem))
        advice = line("The run and its deadline are unaffected. Free some disk space.")
        return message(head, advice, buttons=runs.buttons(run))
    return message(
        line("⚠️ ", inert(problem.facts.get("headline", f"{problem.name} is broken")), ":"),
        line(code(problem.reason or "", 280)),
        line(inert(problem.facts["advice"]), worth=90) if "advice" in problem.facts else None,
    )


def all_clear(news: News, run: Run | None, view: LocalTime) -> Message:
    """It says what was wrong too, since the channel may never have had the alert."""
    lead = news.lead
    who = _of_its_job(lead, run) if run else line(_run(lead) or name(lead.name))
    what, since = f" {lead.ending}", view.minute(lead.since)
    was = line(
        f"It was {_state(lead.kind)} from {since}" if lead.kind != "clean-up" else "It followed"
    )
    lines: list[Line | None] = [line(was, lead.reason and ": ", _reason(lead), worth=90)]
    if lead.failed_runs or lead.kind == "flapping":
        steady = f" is steady again: {STEADY_AFTER} passes in a row,"
        what = f"{steady if lead.kind == 'flapping' else what} after {_failures(news, view)}"
        lines = [line("The last failure: ", _reason(lead, 160))]
    elif lead.kind == "stuck" or not style_of(lead.kind).has_a_reason:
        who = line("all clear: ", who) if run and run.is_open else who
        lines = [line(f"It was {lead.kind} from {since}.", worth=90)]
    elif lead.kind == "fault" and not run:
        who, what = line(inert(lead.ending or "")), ""
        lines = [line(f"From {since}: ", _reason(lead, 200), worth=90)]
        lines += [line(inert(note), worth=80) for note in lead.facts.get("notes", ())]
    is_good = not lead.facts.get("is_no_good_news")
    said = message(
        dotted(line("✅ " if is_good else "⏹ ", who, what), runs.choices(run) if run else None),
        *lines,
        None if lead.failed_runs else _count(news, view),
        buttons=runs.buttons(run) if run else [runs.STATUS],
    )
    has_its_own_end = lead.kind == "stuck" and lead.ending != "has output again"
    return replace(said, silent=has_its_own_end and not news.failures)


def dismissed(job: str, left: str | None) -> Message:
    if left:
        return message(line("Dismissed, but ", name(job), f" is still {_state(left)}."))
    return message(line("Dismissed: that problem of ", name(job), " no longer counts."))


def digest(backlog: Sequence[News]) -> tuple[Message, int]:
    """Of one kind of news. It names as many as one message holds, and says how many that is."""
    first = backlog[0].lead
    style = style_of(first.kind)

    def named(news: News) -> Line:
        lead = news.lead
        is_by_its_run = lead.kind == "failing" and lead.is_open and lead.run_id
        is_plain = not is_by_its_run or (lead.run_id or "").startswith(lead.name)
        return line(
            inert(lead.run_id or "", 100) if is_by_its_run else name(lead.name),
            None if is_plain else line(" (", inert(lead.name, 48), ")"),
            f" ×{news.failures}" if news.failures > 1 else None,
        )

    def naming(count: int) -> Message:
        groups = defaultdict(list)
        for news in backlog[:count]:
            groups[_reason(news.lead, 60) if first.is_open else None].append(named(news))
        if first.is_open:
            failed = sum(each.failures for each in backlog[:count]) * (first.kind == "failing")
            head = _headline(first.kind, failed or count)
        elif first.failed_runs:
            head = line(f"✅ {count} jobs had trouble, and recovered")
        else:
            head = line("✅ ", style.headline_of_ends.format(count=count, kind=first.kind))
        lines = (
            line(line(why, ": ") if why and style.has_a_reason else None, *joined(", ", names))
            for why, names in groups.items()
        )
        leads = (news.lead for news in backlog[: min(count, _MOST_BUTTONS)])
        missed = (p for p in leads if p.kind == "late" and p.subject == p.name and not p.run)
        run_now = (
            Button(f"Run {p.name}"[:64], ("run", *p.name.split()), once=True) for p in missed
        )
        return message(head, *lines, buttons=[*run_now, runs.STATUS])

    return fullest(naming, len(backlog))


def can_join_a_digest(news: News) -> bool:
    lead = news.lead
    is_plain = not (lead.is_set_aside or lead.facts.get("is_no_good_news"))
    return is_plain and all(style_of(each.kind).headline for each in news.problems)


def _headline(kind: str, count: int) -> Line:
    style = style_of(kind)
    return line(f"{style.icon} ", (style.headline or "").format(count=count, kind=kind))


def _count(news: News, view: LocalTime) -> Line | None:
    """The failures that the lead's own words leave out."""
    lead, own = news.lead, news.lead.failed_runs
    if news.failures <= min(own, 1) or (lead.kind == "flapping" and not lead.machine):
        return None
    if lead.machine:  # Its machine has counted its own.
        earlier = news.failures - own
        return line(f"Before that: {counted(earlier, 'more failure')}") if earlier else None
    if not own:
        return line(f"It has also had {_failures(news, view)}")
    in_a_row = news.failures == lead.facts.get("in_a_row")
    counts = _failures(news, view, " in a row" if in_a_row else "")
    latest = line("latest ", _run(lead)) if lead.run != lead.raised_by else None
    return dotted(counts if in_a_row else f"{counts}, with passes between", latest)


def _failures(news: News, view: LocalTime, how: str = "") -> str:
    since = min((each.since for each in news.problems if each.failed_runs), default=news.lead.since)
    return f"{counted(news.failures, 'failure')}{how} since {view.minute(since)}"


def _state(kind: str) -> str:
    return {"clean-up": "not cleaned up", "fault": "broken"}.get(kind, kind)


def _of_its_job(problem: Problem, run: Run) -> Line:
    """A step's id does not say which job it is part of."""
    of = line(name(problem.name), ": ") if run.parent else runs.of_its_line(run)
    return line(of, runs.name(run))


def _run(problem: Problem) -> Line | None:
    return line(as_a_name(problem.run_id, 100)) if problem.run_id else None


def _reason(problem: Problem, most: int = 140) -> Span | None:
    return inert(reasons.shortened(problem.reason), most) if problem.reason else None


def _share(problem: Problem) -> str:
    results = problem.facts.get("results", "")
    return f"{results.count(FAILED)} of its last {len(results)} runs failed"
