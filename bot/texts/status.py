"""Many runs at a glance: status, check, failure-test and audit."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

from actions.base.listing import first_few
from actions.base.masking import readable
from actions.health.rules import WRONG
from actions.jobs.schedules import Upcoming
from actions.overview import COUNTED, Overview
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from actions.runs.service_health import Fault
from bot.texts import channels, jobs, ledger, runs
from bot.texts.channels import Taken
from bot.texts.message import (
    Button,
    Line,
    Message,
    counted,
    dotted,
    inert,
    line,
    message,
    page,
    units,
)
from bot.texts.paging import page_at
from bot.texts.times import LocalTime
from store.audit import AuditEntry
from store.runs import Run

_UNSERVED = "⚠️ runvigil serve is not running: {} wait until it is"
UNSERVED = line(_UNSERVED.format("alerts and schedules"))
WORK_UNSERVED = line(_UNSERVED.format("checks, nudges and alerts"))

_PAGE = 8


def overview(seen: Overview, view: LocalTime, skip: int = 0) -> Message:
    """What is wrong now, then what runs, then one line for the rest."""
    above = [verdict(seen), *_in_brief(seen.faults, view), ledger.summary(seen.work)]
    below = [the_rest(seen), next_due(seen.upcoming, view), paused(seen.upcoming, view)]
    listed = page_at(
        skip, entries(seen, view), itemgetter(0), ["status"], most=_PAGE, above=above, below=below
    )
    buttons = [*(button for _, button in listed.shown), *listed.turns]
    lists = [Button("Jobs", ("jobs",)) if seen.jobs else None, ledger.LIST if seen.work else None]
    return message(*listed.lines, buttons=[*buttons, *lists])


def at_the_terminal(seen: Overview, ended: Sequence[Finding], view: LocalTime) -> Message:
    return message(
        verdict(seen),
        ledger.summary(seen.work),
        *(jobs.entry(status, view) for status in seen.wrong),
        *(runs.entry(finding, view) for finding in seen.open),
        the_rest(seen),
        next_due(seen.upcoming, view),
        line("\nLatest results:") if ended else None,
        *(runs.entry(finding, view) for finding in ended),
    )


def entries(seen: Overview, view: LocalTime) -> list[tuple[Line, Button]]:
    """A step is shown by its pipeline, whose phase names it, unless it is the one in doubt."""
    shown = [f for f in seen.open if f.run.parent is None or f.suspicion or f.run.warnings]
    going = [
        (runs.entry(finding, view), runs.status_button(finding.run))
        for finding in sorted(shown, key=lambda finding: finding.suspicion is None)
    ]
    return [*((jobs.entry(s, view), jobs.status_button(s)) for s in seen.wrong), *going]


def verdict(seen: Overview) -> Line:
    """The first line, which is all that a locked phone shows."""
    wrong = [status.health for status in seen.wrong]
    overdue = sum(finding.suspicion is not None for finding in seen.open)
    going = [f.run for f in seen.open if not f.suspicion and f.run.parent is None]
    running = sum(run.state == "started" for run in going)
    waiting = sum(bool(run.waiting_for) for run in going)
    counts = {health: wrong.count(health) for health in WRONG} | {"overdue": overdue}
    troubles = [f"{count} {what}" for what, count in counts.items() if count]
    has_other_trouble = seen.faults or any(standing.stall for standing in seen.work)
    is_warned = any(finding.run.warnings for finding in seen.open)
    icon = (
        "❌" if "failing" in wrong else "⚠️" if troubles or has_other_trouble or is_warned else "✅"
    )
    others = {"starting": len(going) - running - waiting, "waiting": waiting}
    parts = [*troubles, f"{running} running", *(f"{n} {what}" for what, n in others.items() if n)]
    return line(f"{icon} ", "Nothing is wrong · " if icon == "✅" else None, " · ".join(parts))


def the_rest(seen: Overview) -> Line | None:
    calm = [status for status in seen.jobs if not status.is_wrong]
    passing = sum(status.health == "ok" and not status.job.failures for status in calm)
    counts = {
        "new": sum(status.health == "new" and not status.job.failures for status in calm),
        "set aside": sum(bool(status.job.failures) for status in calm),
        "muted": 0 if seen.is_muted else sum(bool(status.muted_until) for status in seen.jobs),
    }
    parts = [
        f"{counted(passing, 'job')} ok" if passing else None,
        *(f"{count} {what}" for what, count in counts.items() if count),
        "🔕 everything is muted" if seen.is_muted else None,
        f"{_capped(seen.failed_count)} failed in 24 h" if seen.failed_count else None,
    ]
    return dotted(*parts)


def faults(known: Mapping[str, Fault], view: LocalTime) -> list[Line]:
    return [
        line(f"⚠️ {part} is broken since {view.minute(fault.since)}: ", inert(fault.why, 110))
        for part, fault in known.items()
    ]


def _in_brief(known: Mapping[str, Fault], view: LocalTime) -> list[Line | None]:
    others = [*known][1:]
    return [*faults(known, view)[:1], line("⚠️ broken too: ", _some(others)) if others else None]


def next_due(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    soon = [
        f"{time.action} {view.minute(time.at) if time.at else 'at boot'}"
        for time in upcoming
        if not time.paused
    ]
    return line("next run: ", _some(soon), worth=95) if soon else None


def paused(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    names = [
        time.action + (f" until {view.minute(time.paused_until)}" if time.paused_until else "")
        for time in upcoming
        if time.paused
    ]
    return line("⏸ paused: ", _some(names)) if names else None


def never_ran(job: str, can_be_run: bool = True) -> Message:
    run = Button("Run", ("run", *job.split()), once=True) if can_be_run else None
    return message(line(jobs.name(job), " has no runs on record"), buttons=[run])


def check_summary(checked: int, failed: int, overdue: int) -> Line:
    alerts = counted(failed, "alert")
    text = f"{counted(checked, 'record')} checked · {failed} newly failed · {alerts}"
    icon = "❌" if failed else "⚠️" if overdue else "✅"
    return line(f"{icon} {text}", f" · {overdue} overdue" if overdue else None)


def check(
    checked: int, troubled: Sequence[Finding], view: LocalTime, work: Line | None = None
) -> Message:
    overdue = sum(finding.suspicion is not None for finding in troubled)
    head = check_summary(checked, len(troubled) - overdue, overdue)
    listed = page([head, work], [runs.entry(finding, view) for finding in troubled])
    mark = Button("Mark failed", ("check", "--mark-failed"), once=True) if overdue else None
    return message(*listed.lines, buttons=[mark, runs.MORE if listed.left else None])


def drill(held: Drill, view: LocalTime, taken: Mapping[str, Taken]) -> Message:
    longest = max(units(runs.alert(run, view).fitted().text) for run in held.runs)
    return message(
        line("✅ failure-test passed" if has_passed(held, taken) else "❌ failure-test failed"),
        *map(_planted, held.runs),
        dotted(counted(sum(held.alerts), "alert"), f"the longest is {longest} characters"),
        line(f"checked again: {counted(held.repeat_alerts, 'repeat alert')}"),
        *channels.of_a_drill(taken),
    )


def has_passed(held: Drill, taken: Mapping[str, Taken]) -> bool:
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
    return f"{count}+" if count >= COUNTED else str(count)


def _some(names: Sequence[str]) -> str:
    """As many as fit on about two lines of a phone."""
    shown = max(n for n in range(1, len(names) + 1) if n == 1 or len(", ".join(names[:n])) <= 80)
    return first_few(names, shown)
