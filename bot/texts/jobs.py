"""Jobs: a line for each, and the list of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from actions.jobs.listing import JobStatus
from bot.texts import cautions, problems
from bot.texts.message import Button, Line, Message, counted, dotted, line, message
from bot.texts.paging import page_at
from bot.texts.problems import name
from bot.texts.times import LocalTime
from store.problems import JOB_KINDS

PAGE = 10


def entry(status: JobStatus, view: LocalTime) -> Line:
    """That of a job with problems is the worst one's, and names the others."""
    job, last = status.job, view.minute(status.job.last_result_at or view.now)
    paused = "paused" if status.paused else None
    if status.problems:
        worst, *others = status.problems
        also = f"also {', '.join(dict.fromkeys(p.kind for p in others))}" if others else None
        return line(dotted(problems.entry(worst, view), also, paused))
    if status.is_wrong:  # On a machine that reports no problems.
        said = line(
            f"{problems.style_of(status.health).icon} ", name(job.name), f" {status.health}"
        )
    elif job.failures:  # It no longer counts, and is no success either.
        said = line("▫️ ", name(job.name), f" failed {last}, and is set aside")
    elif status.health == "ok":
        icon = "❔" if status.last_seen_at else cautions.ICON if job.last_cautions else "✅"
        kinds = cautions.in_brackets(job.last_cautions)
        said = line(f"{icon} ", name(job.name), f" passed {last}", kinds)
    else:
        said = line("❔ " if status.last_seen_at else "▫️ ", name(job.name), " has no result yet")
    muted = f"🔕 until {view.minute(status.muted_until)}" if status.muted_until else None
    as_of = f"as of {view.minute(status.last_seen_at)}" if status.last_seen_at else None
    return line(dotted(said, paused, muted, as_of))


def with_its_job(said: Message, status: JobStatus | None, view: LocalTime) -> Message:
    if status is None:
        return said
    is_the_run_itself = status.job.kind == "one-off"
    said = said if is_the_run_itself else said.with_lines(entry(status, view))
    history = [] if is_the_run_itself else [button_for("History", "history", status.name)]
    own = problems.buttons(status.problems, status.job, is_muted=bool(status.muted_until))
    return replace(said, buttons=[*said.buttons, *history, *own])


def listing(
    known: Sequence[JobStatus], view: LocalTime, skip: int, others: Counter[str] | None = None
) -> Message:
    """`others` counts, by health, jobs that come after these and after this page."""
    if not known:
        return message(line("There are no jobs yet. Add an action to the settings."))
    worded_entry = partial(entry, view=view)
    head, beyond = tally(known, others), others.total() if others else 0
    listed = page_at(skip, known, worded_entry, ["jobs"], most=PAGE, above=[head], beyond=beyond)
    buttons = [*(problems.status_button(each.name) for each in listed.shown), *listed.turns]
    return message(*listed.lines, buttons=buttons)


def tally(known: Sequence[JobStatus], others: Counter[str] | None = None) -> Line:
    healths = Counter(map(_standing, known))
    healths.update(others)
    calm = "unknown", "ok", "new"
    order = (*JOB_KINDS, *sorted(healths.keys() - {*JOB_KINDS, *calm}), *calm)
    counts = ", ".join(f"{healths[health]} {health}" for health in order if health in healths)
    return line(f"{counted(healths.total(), 'job')}: {counts}" if known else "No jobs")


def _standing(status: JobStatus) -> str:
    if status.problems:
        return status.problems[0].kind
    return status.health if status.is_wrong or not status.last_seen_at else "unknown"


def button_for(label: str, command: str, job: str) -> Button:
    """A name that a button's 64 bytes cannot carry as words is kept behind a key."""
    fits = len(f"{command} {job}".encode()) <= 64 and job.split() == job.split(" ")
    return Button(label, (command, job), once=not fits)
