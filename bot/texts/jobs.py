"""Jobs: a line for each, and what is said when one's health changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from actions.base.durations import worded
from actions.health import rules
from actions.health.incidents import JobInTrouble, Recovered, RunFailed
from actions.jobs.listing import JobStatus
from bot.texts import reasons, runs
from bot.texts.message import (
    Button,
    Line,
    Message,
    Span,
    as_a_name,
    counted,
    dotted,
    fullest,
    inert,
    joined,
    line,
    message,
)
from bot.texts.paging import page_at
from bot.texts.times import LocalTime
from store.jobs import FAILED, Health, Job
from store.runs import Run

ICONS: dict[Health, str] = {"new": "▫️", "ok": "✅", "failing": "❌", "flapping": "🔀", "late": "⏰"}

PAGE = 10


def name(job: str) -> Span:
    return as_a_name(job, 80 if ":" in job else 48)


def strip(results: str) -> str:
    return "".join("🟥" if result == FAILED else "🟩" for result in results)


def entry(status: JobStatus, view: LocalTime) -> Line:
    job, since = status.job, view.minute(status.since or view.now)
    as_of = f"as of {view.minute(status.last_seen_at)}" if status.last_seen_at else None
    icon = "❔" if as_of and not status.is_wrong else ICONS[status.health]
    head = line(f"{icon} ", name(job.name))
    muted = f"🔕 until {view.minute(status.muted_until)}" if status.muted_until else None
    paused = "paused" if status.paused else None
    reason = _reason(job.last_reason, 40) if job.last_reason else None
    match status.health:
        case "failing" if job.kind == "one-off":
            parts = [line(head, f" failed {view.minute(job.last_result_at or view.now)}"), reason]
        case "failing":
            runs_failed = line(f"{job.failures} runs") if job.failures > 1 else None
            parts = [line(head, f" failing since {since}"), runs_failed, reason]
        case "flapping":
            parts = [line(head, f" flapping since {since}"), line(_share(job.results))]
        case "late":
            parts = [line(head, f" late: it was due at {view.minute(job.due_at or view.now)}")]
        case _ if job.failures:  # It no longer counts, and is no success either.
            parts = [line("▫️ ", name(job.name), f" failed {_last(job, view)}, and is set aside")]
        case "ok":
            parts = [line(head, f" passed {_last(job, view)}")]
        case _:
            parts = [line(head, " has no result yet")]
    return dotted(*parts, paused, muted, as_of) or head


def with_its_job(said: Message, status: JobStatus | None, view: LocalTime) -> Message:
    if status is None:
        return said
    is_the_run_itself = status.job.kind == "one-off"
    said = said if is_the_run_itself else said.with_lines(entry(status, view))
    history = [] if is_the_run_itself else [button_for("History", "history", status.name)]
    return replace(said, buttons=[*said.buttons, *history, *buttons(status)])


def listing(
    known: Sequence[JobStatus], view: LocalTime, skip: int, others: Counter[str] | None = None
) -> Message:
    """`others` counts, by health, jobs that come after these and after this page."""
    if not known:
        return message(line("There are no jobs yet. Add an action to the settings."))
    worded_entry = partial(entry, view=view)
    head, beyond = tally(known, others), others.total() if others else 0
    listed = page_at(skip, known, worded_entry, ["jobs"], most=PAGE, above=[head], beyond=beyond)
    return message(*listed.lines, buttons=[*map(status_button, listed.shown), *listed.turns])


def tally(known: Sequence[JobStatus], others: Counter[str] | None = None) -> Line:
    healths = Counter(s.health if s.is_wrong or not s.last_seen_at else "unknown" for s in known)
    healths.update(others)
    order = (*rules.WRONG, "unknown", "ok", "new")
    counts = ", ".join(f"{healths[health]} {health}" for health in order if health in healths)
    return line(f"{counted(healths.total(), 'job')}: {counts}" if known else "No jobs")


def status_button(status: JobStatus) -> Button:
    label = name(status.name).text.strip() or runs.STATUS.label  # Telegram refuses a blank one.
    return Button(label, ("status", *status.name.split()), once=len(status.name.encode()) > 56)


def button_for(label: str, command: str, job: str) -> Button:
    """A name that a button's 64 bytes cannot carry as words is kept behind a key."""
    fits = len(f"{command} {job}".encode()) <= 64 and job.split() == job.split(" ")
    return Button(label, (command, job), once=not fits)


def buttons(status: JobStatus) -> list[Button]:
    job = status.job
    if not status.is_wrong:
        return []
    dismiss = Button("Dismiss", ("dismiss", str(job.last_result_run), job.key), once=True)
    return [*([] if job.recurs else [dismiss]), *([] if status.muted_until else mute_buttons(job))]


def mute_buttons(job: Job) -> list[Button]:
    is_alone = job.kind == "one-off"  # It will not come again.
    return [] if is_alone else [Button("Mute 1 h", ("mute", *job.name.split()), once=True)]


def count_of(failed: RunFailed, first: Run, view: LocalTime) -> Line | None:
    """Under an alert: the other failures that it stands for."""
    since = view.minute(failed.since)
    if failed.earlier:
        counted_ = f"{failed.failures + failed.earlier} failures since {since}, with passes between"
    elif failed.failures > 1:
        counted_ = f"{failed.failures} failures in a row since {since}"
    else:
        return None
    latest = None if failed.latest == first.run_id else failed.latest
    return dotted(counted_, line("latest ", inert(latest, 64)) if latest else None)


def recovered(run: Run, over: Recovered, view: LocalTime) -> Message:
    failures = f"{counted(over.failures, 'failure')} since {view.minute(over.since)}"
    if over.was == "flapping":
        what = f" is steady again: {rules.STEADY_AFTER} passes in a row, after {failures}"
    else:
        what = f" recovered after {failures}" if over.failures else " has come again, and passed"
    return message(
        dotted(line("✅ ", runs.of_its_line(run), runs.name(run), what), runs.choices(run)),
        line("The last failure: ", _reason(over.reason, 160)) if over.reason else None,
        buttons=runs.buttons(run),
    )


def in_trouble(trouble: JobInTrouble, view: LocalTime) -> Message:
    head, since = line(f"{ICONS[trouble.health]} ", name(trouble.name)), view.minute(trouble.since)
    failures = f"{counted(trouble.failures, 'failure')} since {since}"
    reason = line("The last failure: ", _reason(trouble.reason, 120)) if trouble.reason else None
    match trouble.health:
        case "late":
            overdue = f"{worded(view.now - trouble.since)} ago"
            return message(
                line(head, f" is late: it was due at {since}, {overdue}, and has not come"),
                line("Check its crontab line, and that cron runs."),
            )
        case "flapping":
            return message(
                line(head, f" is flapping: {_share(trouble.results)}"),
                line(strip(trouble.results)),
                line(failures),
                reason,
                line(f"I will tell you when {rules.STEADY_AFTER} runs in a row agree."),
            )
        case "failing":
            return message(line(head, f" is still failing: {failures}"), reason)
    return message(line(head, " is no longer in trouble"))


def digest(headline: str, names: Sequence[str]) -> tuple[Message, int]:
    """`headline` has a place for their number."""

    def naming(count: int) -> Message:
        listed = line(*joined(", ", [*map(name, names[:count])]))
        return message(line(headline.format(counted(count, "job"))), listed, buttons=[runs.STATUS])

    return fullest(naming, len(names))


def _reason(stored: str, most: int) -> Span:
    return inert(reasons.shortened(stored), most)


def _share(results: str) -> str:
    return f"{results.count(FAILED)} of its last {len(results)} runs failed"


def _last(job: Job, view: LocalTime) -> str:
    return view.minute(job.last_result_at or view.now)
