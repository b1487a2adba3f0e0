"""Problems: a line and buttons for each, and digests of many.

A feature's kind of problem is worded from its name and its reason. For other words, the feature's
`bot/NAME/texts.py` has `PROBLEM_STYLES`, a `Style` for each such kind.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from actions.problems.news import News
from actions.problems.rules import can_be_dismissed
from bot.texts import reasons, runs
from bot.texts.message import (
    Button,
    Line,
    Message,
    Span,
    as_a_name,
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
    """Such problems share their cause when they come together, so even two make a digest."""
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


def entry(problem: Problem, time: LocalTime) -> Line:
    """A problem's line in a list: what and why, and only then the details."""
    style = style_of(problem.kind)
    head, since = line(f"{style.icon} ", name(problem.name)), time.minute(problem.since)
    why, run = reason(problem), run_name(problem)
    parts: list[Line | str | None]
    match problem.kind:
        case "failing" if problem.name == problem.run_id:
            parts = [line(head, f" failed {since}: ", why)]
        case "failing":
            count = f"{problem.failures} runs" if problem.failures > 1 else None
            parts = [line(head, f" failing since {since}: ", why), count, run]
        case "flapping":
            parts = [line(head, f" flapping since {since}: ", why), failed_share(problem), run]
        case "late":
            due = f"it was due at {time.minute(problem.facts.get('due_at', problem.since))}"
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
            parts = [line(head, style.summary(problem, time))]
        case kind:
            parts = [line(head, f" {kind}: ", why), f"since {since}"]
    muted = f"🔕 until {time.minute(problem.muted_until)}" if problem.muted_until else None
    as_of = f"as of {time.minute(problem.last_seen_at)}" if problem.last_seen_at else None
    return dotted(*parts, muted, as_of) or head


def listed(found: Sequence[Problem], time: LocalTime) -> list[tuple[Line, Button | None]]:
    """The lines of a status, each with the button that leads to more."""
    folded: dict[str, tuple[Line, Button | None]] = {}
    for kind, count in Counter(problem.kind for problem in found).items():
        if (to_all := style_of(kind).list_button) and count > _MOST_UNFOLDED:
            folded[kind] = _headline(kind, count), to_all
    rest = (problem for problem in found if problem.kind not in folded)
    return [*folded.values(), *((entry(each, time), _button(each)) for each in rest)]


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
    """The remedies for the open problems of one subject."""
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


def dismissed(job: str, left: str | None) -> Message:
    if left:
        return message(line("Dismissed, but ", name(job), f" is still {state(left)}."))
    return message(line("Dismissed: that problem of ", name(job), " no longer counts."))


def digest(backlog: Sequence[News]) -> tuple[Message, int]:
    """Name as many subjects with one kind of news as a message holds. Return how many that is."""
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
            groups[reason(news.lead, 60) if first.is_open else None].append(named(news))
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


def state(kind: str) -> str:
    """The words for a kind after "is still" or "was"."""
    return {"clean-up": "not cleaned up", "fault": "broken"}.get(kind, kind)


def run_name(problem: Problem) -> Line | None:
    return line(as_a_name(problem.run_id, 100)) if problem.run_id else None


def reason(problem: Problem, most: int = 140) -> Span | None:
    return inert(reasons.shortened(problem.reason), most) if problem.reason else None


def failed_share(problem: Problem) -> str:
    results = problem.facts.get("results", "")
    return f"{results.count(FAILED)} of its last {len(results)} runs failed"
