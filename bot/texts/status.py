"""Many runs at a glance: status, check, failure-test and audit."""

from collections.abc import Mapping, Sequence

from actions.base.listing import first_few
from actions.base.masking import readable
from actions.jobs.schedules import Upcoming
from actions.overview import COUNTED, Overview
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from actions.runs.service_health import Fault
from bot.texts import ledger, runs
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
from bot.texts.times import LocalTime
from store.audit import AuditEntry
from store.runs import Run

_UNSERVED = "⚠️ runvigil serve is not running: {} wait until it is"
UNSERVED = line(_UNSERVED.format("alerts and schedules"))
WORK_UNSERVED = line(_UNSERVED.format("checks, nudges and alerts"))

_PAGE = 8


def overview(seen: Overview, view: LocalTime, skip: int = 0) -> Message:
    ended = {run.number: run for run in (*seen.failed, *seen.scheduled, *seen.recent)}
    findings = sorted(seen.open, key=lambda finding: finding.suspicion is None)
    findings += [Finding(run) for run in ended.values() if not run.is_open]
    findings = findings[skip:]
    above = [summary(seen), ledger.summary(seen.work), *faults(seen.faults, view)[:1]]
    below = [next_due(seen.upcoming, view), paused(seen.upcoming)]
    entries = [runs.entry(finding, view) for finding in findings[:_PAGE]]
    listed = page(above, entries, below, out_of=len(findings))
    more = Button("More", ("more", str(skip + listed.shown), "status")) if listed.left else None
    wanted = [f.run for f in findings[: listed.shown] if f.run.is_open or f.run.state == "failed"]
    buttons = [*map(runs.status_button, wanted), more, ledger.LIST if seen.work else None]
    return message(*listed.lines, buttons=buttons)


def summary(seen: Overview) -> Line:
    overdue = sum(finding.suspicion is not None for finding in seen.open)
    running = sum(not f.suspicion and f.run.state == "started" for f in seen.open)
    waiting = sum(not f.suspicion and bool(f.run.waiting_for) for f in seen.open)
    starting = len(seen.open) - overdue - running - waiting
    counts = [
        f"{running} running",
        f"{starting} starting" if starting else None,
        f"{waiting} waiting" if waiting else None,
        f"{overdue} overdue" if overdue else None,
        f"{_capped(seen.failed_count)} failed",
        f"{_capped(seen.completed_count)} completed in 24 h",
    ]
    return line(" · ".join(filter(None, counts)))


def faults(known: Mapping[str, Fault], view: LocalTime) -> list[Line]:
    return [
        line(f"⚠️ {part} is broken since {view.minute(fault.since)}: ", inert(fault.why, 110))
        for part, fault in known.items()
    ]


def next_due(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    soon = [f"{time.action} {view.minute(time.at)}" for time in upcoming if not time.paused]
    return line("next: ", _some(soon), worth=95) if soon else None


def paused(upcoming: Sequence[Upcoming]) -> Line | None:
    names = [time.action for time in upcoming if time.paused]
    return line("⏸ paused: ", _some(names)) if names else None


def never_ran(action: str) -> Message:
    return message(
        line(f"{action} has no runs on record"), buttons=[Button("Run", ("run", action), once=True)]
    )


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


def drill(held: Drill, view: LocalTime) -> Message:
    longest = max(units(runs.alert(run, view).fitted().text) for run in held.runs)
    return message(
        line("✅ failure-test passed" if held.passed else "❌ failure-test failed"),
        *map(_planted, held.runs),
        dotted(counted(sum(held.alerts), "alert"), f"the longest is {longest} characters"),
        line(f"checked again: {counted(held.repeat_alerts, 'repeat alert')}"),
    )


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
