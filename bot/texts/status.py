"""Many runs at a glance: status, check, failure-test and audit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from actions.base.listing import as_many_as_fit
from actions.base.masking import readable
from actions.fleet.view import SET_ASIDE, stage_of
from actions.health.rules import WRONG
from actions.jobs.schedules import Upcoming
from actions.overview import COUNTED, Overview
from actions.runs.drill import Drill
from actions.runs.reconciler import Finding
from actions.runs.service_health import Fault
from bot.texts import channels, fleet, jobs, ledger, runs
from bot.texts.channels import DrillReceipt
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
_TWO_LINES = 80
"""Characters, on a phone."""


def never_served(state_dir: Path) -> str:
    return (
        f"⚠️ No service reads {state_dir}, so this failure reaches nobody: runvigil serve is not"
        " running there, and never has. Start it, or run this as the user who does."
    )


def overview(seen: Overview, view: LocalTime, skip: int = 0) -> Message:
    """What is wrong now, then what runs, then one line for the rest."""
    above = [verdict(seen), *_in_brief(seen.faults, view), ledger.summary(seen.work)]
    below = [the_rest(seen), next_due(seen.upcoming, view), paused(seen.upcoming, view)]
    listed = page_at(
        skip, entries(seen, view), itemgetter(0), ["status"], most=_PAGE, above=above, below=below
    )
    buttons = [*(button for _, button in listed.shown), *listed.turns]
    lists = [
        Button("Jobs", ("jobs",)) if seen.jobs or seen.fleet else None,
        ledger.LIST if seen.work else None,
    ]
    lists += (
        [fleet.MACHINES] if seen.fleet and seen.fleet.size and fleet.MACHINES not in buttons else []
    )
    return message(*listed.lines, buttons=[*buttons, *lists])


def at_the_terminal(seen: Overview, ended: Sequence[Finding], view: LocalTime) -> Message:
    return message(
        verdict(seen),
        ledger.summary(seen.work),
        *(entry for entry, _ in (fleet.entries(seen.fleet, view) if seen.fleet else ())),
        *(jobs.entry(status, view) for status in seen.wrong),
        *(runs.entry(finding, view) for finding in seen.open),
        *(fleet.run_entry(run, view)[0] for run in (seen.fleet.runs if seen.fleet else ())),
        the_rest(seen),
        next_due(seen.upcoming, view),
        paused(seen.upcoming, view),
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
    wrong = [(jobs.entry(status, view), jobs.status_button(status)) for status in seen.wrong]
    if seen.fleet is None:
        return [*wrong, *going]
    elsewhere = (fleet.run_entry(run, view) for run in seen.fleet.runs)
    return [*fleet.entries(seen.fleet, view), *wrong, *going, *elsewhere]


def verdict(seen: Overview) -> Line:
    """The first line, which is all that a locked phone shows."""
    stages = Counter(_stage(f) for f in seen.open if f.suspicion or f.run.parent is None)
    stages.update(run.stage for run in (seen.fleet.runs if seen.fleet else ()))
    wrong = [status.health for status in seen.wrong]
    counts = {health: wrong.count(health) for health in WRONG} | {"overdue": stages["overdue"]}
    counts["silent"] = len(seen.fleet.silent) if seen.fleet else 0
    troubles = [f"{count} {what}" for what, count in counts.items() if count]
    has_other_trouble = seen.faults or any(standing.stall for standing in seen.work)
    is_warned = any(finding.run.warnings for finding in seen.open)
    is_warned |= bool(seen.fleet and (seen.fleet.faults or seen.fleet.awake_and_unseen))
    icon = (
        "❌" if "failing" in wrong else "⚠️" if troubles or has_other_trouble or is_warned else "✅"
    )
    others = (
        f"{stages[what]} {what}" for what in ("starting", "waiting", "unknown") if stages[what]
    )
    parts = [*troubles, f"{stages['running']} running", *others]
    return line(f"{icon} ", "Nothing is wrong · " if icon == "✅" else None, " · ".join(parts))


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
    if seen.fleet:
        passing += seen.fleet.calm.get("ok", 0)
        counts |= {what: counts[what] + seen.fleet.calm.get(what, 0) for what in ("new", SET_ASIDE)}
    labels = {"new": "with no result yet"}
    tallied = [(n, labels.get(what, what)) for what, n in ({"ok": passing} | counts).items() if n]
    parts = [
        fleet.summary(seen.fleet) if seen.fleet else None,
        *(f"{counted(count, 'job')} {what}" for count, what in tallied[:1]),
        *(f"{count} {what}" for count, what in tallied[1:]),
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
    return [
        *faults(known, view)[:1],
        line("⚠️ broken too: ", as_many_as_fit(others, _TWO_LINES)) if others else None,
    ]


def next_due(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    soon = [
        f"{time.action} {view.minute(time.at) if time.at else 'at boot'}"
        for time in upcoming
        if not time.paused
    ]
    return line("next run: ", as_many_as_fit(soon, _TWO_LINES), worth=95) if soon else None


def paused(upcoming: Sequence[Upcoming], view: LocalTime) -> Line | None:
    names = [
        time.action + (f" until {view.minute(time.paused_until)}" if time.paused_until else "")
        for time in upcoming
        if time.paused
    ]
    return line("⏸ paused: ", as_many_as_fit(names, _TWO_LINES)) if names else None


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
    idle = None if checked else line("No run is open, so none can be overdue.")
    listed = page([head, idle, work], [runs.entry(finding, view) for finding in troubled])
    mark = Button("Mark failed", ("check", "--mark-failed"), once=True) if overdue else None
    return message(*listed.lines, buttons=[mark, runs.MORE if listed.left else None])


def drill(held: Drill, view: LocalTime, taken: Mapping[str, DrillReceipt]) -> Message:
    longest = max(units(runs.alert(run, view).fitted().text) for run in held.runs)
    return message(
        line("✅ failure-test passed" if has_passed(held, taken) else "❌ failure-test failed"),
        *map(_planted, held.runs),
        dotted(counted(sum(held.alerts), "alert"), f"the longest is {longest} characters"),
        line(f"checked again: {counted(held.repeat_alerts, 'repeat alert')}"),
        *channels.of_a_drill(taken),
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
    return f"{count}+ runs" if count >= COUNTED else counted(count, "run")
