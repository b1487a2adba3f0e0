"""Many runs at a glance: status, check, failure-test and audit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from actions.base.masking import readable
from actions.base.phrases import as_many_as_fit, first_few
from actions.jobs.schedules import Upcoming
from actions.overview import stage_of
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from bot.texts import cautions, problems, runs
from bot.texts.message import (
    Button,
    Line,
    Message,
    counted,
    dotted,
    how_many_fit,
    inert,
    line,
    message,
    page,
    units,
)
from bot.texts.overview import MOST_COUNTED, Overview, Section
from bot.texts.paging import page_at
from bot.texts.times import LocalTime
from store.audit import AuditEntry
from store.problems import Problem
from store.runs import Run

UNSERVED = line("⚠️ runvigil serve is not running: alerts and schedules wait until it is")

JOBS = Button("Jobs", ("jobs",))

_ALL_IS_WELL = "✅ Nothing is wrong"
_NOUNS = "clean-up", "fault"
_PAGE = 8
_TWO_LINES = 80
"""Characters, on a phone."""


def never_served(state_dir: Path) -> str:
    return (
        f"⚠️ No service reads {state_dir}, so this failure reaches nobody: runvigil serve is not"
        " running there, and never has. Start it, or run this as the user who does."
    )


def overview(seen: Overview, view: LocalTime, skip: int = 0) -> Message:
    """What is wrong now, then what runs, then the rest as far as the problems leave room."""
    above, listed = [verdict(seen)], entries(seen, view)
    below = [*(each.summary for each in seen.sections), the_rest(seen), _latest(seen, view)]
    below.append(paused(seen.upcoming, view, seen.sections))
    soon = next_due(seen.upcoming, view)
    wrong = [entry for entry, _ in listed[: len(seen.problems)]]
    if how_many_fit([*above, *below, soon], wrong) == len(wrong):
        below.insert(-1, soon)
    shown = page_at(skip, listed, itemgetter(0), ["status"], most=_PAGE, above=above, below=below)
    buttons = [*{b.label: b for _, b in shown.shown if b}.values(), *shown.turns]
    theirs = (button for section in seen.sections for button in section.buttons)
    lists = dict.fromkeys([JOBS if seen.jobs else None, *theirs])
    return message(*shown.lines, buttons=[*buttons, *(b for b in lists if b not in buttons)])


def at_the_terminal(seen: Overview, ended: Sequence[Finding], view: LocalTime) -> Message:
    return message(
        verdict(seen),
        *(section.summary for section in seen.sections),
        *(problems.entry(problem, view) for problem in seen.problems),
        *(runs.entry(finding, view) for finding in seen.open if not finding.suspicion),
        *(run.line for run in seen.outside_runs),
        the_rest(seen),
        None if ended else _latest(seen, view),
        next_due(seen.upcoming, view),
        paused(seen.upcoming, view, seen.sections),
        line("\nLatest results:") if ended else None,
        *(runs.entry(finding, view) for finding in ended),
    )


def entries(seen: Overview, view: LocalTime) -> list[tuple[Line, Button | None]]:
    """A step is shown by its pipeline, whose phase names it, unless it has a warning."""
    found = problems.listed(seen.problems, view)
    going = (f for f in seen.open if not f.suspicion and (f.run.parent is None or f.run.warnings))
    found += [(runs.entry(finding, view), runs.status_button(finding.run)) for finding in going]
    return [*found, *((run.line, run.button) for run in seen.outside_runs if not run.is_overdue)]


def verdict(seen: Overview) -> Line:
    """The first line, which is all that a locked phone shows. What is not fresh is not green."""
    stages = Counter(_stage(f) for f in seen.open if f.run.parent is None)
    stages.update(run.stage for run in seen.outside_runs)
    others = (
        f"{stages[what]} {what}" for what in ("starting", "waiting", "unknown") if stages[what]
    )
    parts = [*tally(seen.problems), f"{stages['running']} running", *others]
    if seen.problems:
        return line(f"{_icon(seen.problems)} ", " · ".join(parts))
    unseen = [section.unseen for section in seen.sections if section.unseen]
    calm = f"💤 {', '.join(unseen)}, no known problem" if unseen else _ALL_IS_WELL
    return line(" · ".join([calm, *parts]))


def tally(found: Sequence[Problem]) -> list[str]:
    in_order = sorted(found, key=lambda problem: problem.rank)
    counts = Counter("overdue" if p.facts.get("is_overdue") else p.kind for p in in_order)
    return [counted(n, what) if what in _NOUNS else f"{n} {what}" for what, n in counts.items()]


def _icon(found: Sequence[Problem]) -> str:
    return "❌" if any(problem.kind == "failing" for problem in found) else "⚠️"


def _latest(seen: Overview, view: LocalTime) -> Line | None:
    """The evidence under a status that has no problem to name a run."""
    ended = [each for each in (seen.latest, *(s.latest for s in seen.sections)) if each]
    if not ended or seen.problems:
        return None
    run = max(ended, key=lambda each: each.completed_at or 0)
    name = runs.name(run) if isinstance(run, Run) else inert(run.run_id, 100)
    beat = f"heartbeat {view.second(run.heartbeat_at)}" if run.heartbeat_at else "no heartbeat"
    kinds = cautions.in_brackets(run.passed_with)
    icon = f"{cautions.ICON} " if kinds else None
    return dotted(line("latest: ", icon, name, f" {run.state}", kinds), beat)


def _stage(finding: Finding) -> str:
    return stage_of(finding.run.state, finding.run.waiting_for, finding.suspicion is not None)


def the_rest(seen: Overview) -> Line | None:
    calm = [status for status in seen.jobs if not status.is_wrong]
    passing = sum(status.health == "ok" and not status.job.failures for status in calm)
    counts = {
        "new": sum(status.health == "new" and not status.job.failures for status in calm),
        "set aside": sum(bool(status.job.failures) for status in calm),
        "muted": 0 if seen.is_muted else sum(bool(status.muted_until) for status in seen.jobs),
    }
    for theirs in (section.calm_jobs for section in seen.sections):
        passing += theirs.get("ok", 0)
        counts |= {what: counts[what] + theirs.get(what, 0) for what in ("new", "set aside")}
    muted = [name for section in seen.sections for name in section.muted]
    labels = {"new": "with no result yet"}
    tallied = [(n, labels.get(what, what)) for what, n in ({"ok": passing} | counts).items() if n]
    parts = [
        *(section.reach for section in seen.sections),
        *(f"{counted(count, 'job')} {what}" for count, what in tallied[:1]),
        *(f"{count} {what}" for count, what in tallied[1:]),
        "🔕 everything is muted" if seen.is_muted else None,
        line("🔕 muted: ", inert(first_few(muted, 2), 90)) if muted else None,
        f"{_capped(seen.failed_count)} failed in 24 h" if seen.failed_count else None,
    ]
    return dotted(*parts, worth=97)


def next_due(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    soon = [
        f"{time.action} {view.minute(time.at) if time.at else 'at boot'}"
        for time in upcoming
        if not time.paused
    ]
    return line("next run: ", as_many_as_fit(soon, _TWO_LINES), worth=95) if soon else None


def paused(
    upcoming: Sequence[Upcoming], view: LocalTime, sections: Sequence[Section] = ()
) -> Line | None:
    held = [(time.action, time.paused_until) for time in upcoming if time.paused]
    held += (pause for section in sections for pause in section.paused.items())
    names = [name + (f" until {view.minute(end)}" if end else "") for name, end in held]
    listed = inert(as_many_as_fit(names, _TWO_LINES), 200)
    return line("⏸ paused: ", listed, worth=96) if names else None


def never_ran(job: str, can_be_run: bool = True) -> Message:
    run = Button("Run", ("run", *job.split()), once=True) if can_be_run else None
    return message(line(problems.name(job), " has no runs on record"), buttons=[run])


def check(
    checked: int, troubled: Sequence[Finding], seen: Overview, view: LocalTime, *notes: Line | None
) -> Message:
    head, *listed = checked_lines(checked, troubled, seen, view)
    idle = None if checked else line("No run is open, so none can be overdue.", worth=50)
    shown, has_overdue = page([head, idle, *notes], listed), any(f.suspicion for f in troubled)
    mark = Button("Mark failed", ("check", "--mark-failed"), once=True) if has_overdue else None
    return message(*shown.lines, buttons=[mark, runs.MORE if shown.left else None])


def checked_lines(
    checked: int, troubled: Sequence[Finding], seen: Overview, view: LocalTime
) -> list[Line]:
    """A summary, the runs that are overdue or have newly failed, and the other problems."""
    failed, found = sum(finding.suspicion is None for finding in troubled), seen.problems
    counts = counted(checked, "record"), failed, counted(failed, "alert")
    calm = "💤" if any(section.unseen for section in seen.sections) else "✅"
    icon = "❌" if failed else _icon(found) if found or troubled else calm
    head = dotted("{} {} checked · {} newly failed · {}".format(icon, *counts), *tally(found))
    named = {finding.run.number for finding in troubled}
    others = (problems.entry(each, view) for each in found if each.run not in named)
    return [line(head), *(runs.entry(each, view) for each in troubled), *others]


@dataclass(frozen=True, slots=True)
class DrillReceipt:
    """What a channel has made of a drill's alerts."""

    took_it: bool | None
    """None if it could not be tried."""
    why: str | None = None


def drill(held: Drill, view: LocalTime, taken: Mapping[str, DrillReceipt]) -> Message:
    longest = max(units(runs.alert(run, view).fitted().text) for run in held.runs)
    return message(
        line("✅ failure-test passed" if has_passed(held, taken) else "❌ failure-test failed"),
        *map(_planted, held.runs),
        dotted(counted(sum(held.alerts), "alert"), f"the longest is {longest} characters"),
        line(f"checked again: {counted(held.repeat_alerts, 'repeat alert')}"),
        *_receipts(taken),
    )


def has_passed(held: Drill, taken: Mapping[str, DrillReceipt]) -> bool:
    return held.passed and not any(each.took_it is False for each in taken.values())


def audit(entries: Sequence[AuditEntry], view: LocalTime) -> str:
    return "\n".join(_audited(entry, view) for entry in entries) or "Nothing has been asked yet."


def _audited(entry: AuditEntry, view: LocalTime) -> str:
    times = f" ({entry.times} times)" if entry.times > 1 else ""
    what = f"{entry.asked} → {entry.outcome}" if entry.asked else entry.outcome
    return readable(f"{view.second(entry.at)}  {entry.who} in {entry.place}: {what}{times}")


def _planted(run: Run) -> Line:
    return line(runs.name(run), f" {run.state}: ", inert(run.failure_reason or "not noticed"))


def _capped(count: int) -> str:
    return f"{count}+ runs" if count >= MOST_COUNTED else counted(count, "run")


def _receipts(taken: Mapping[str, DrillReceipt]) -> list[Line]:
    took = ", ".join(name for name, each in taken.items() if each.took_it)
    others = [
        line(
            f"❌ {name} did not take it: " if each.took_it is False else f"{name} waits: ",
            inert(each.why or "", 70),
        )
        for name, each in taken.items()
        if not each.took_it
    ]
    return [*([line(f"taken by: {took}")] if took else []), *others]
