"""What the bot says unasked: warnings, digests, and news of the service itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

from actions.base import sizes
from actions.base.durations import worded
from actions.jobs.schedules import MissedTimes
from actions.jobs.timetable import MISSED_COUNTED
from actions.runs.judge import EXTEND_STEP
from bot.texts import reasons, runs
from bot.texts.message import (
    ROOM,
    Button,
    Line,
    Message,
    code,
    counted,
    dotted,
    fullest,
    inert,
    joined,
    line,
    message,
    page,
    units,
)
from bot.texts.times import LocalTime
from store.runs import Run

POSSIBLE_REPEAT = line("↻ possible repeat: you may have it")


def digest(failed: Sequence[Run]) -> tuple[Message, int]:
    """Name as many of the runs as one message holds, and return how many that is."""
    return fullest(lambda count: _digest(failed[:count]), len(failed))


def _digest(failed: Sequence[Run]) -> Message:
    def reason(run: Run) -> str:
        brief = reasons.brief(run)
        return ("drill, " if run.origin == "drill" else "") + (brief.text if brief else "failed")

    def named(run: Run) -> Line:
        return line(runs.name(run), run.line and line(" (", inert(run.line, 48), ")"))

    groups = groupby(sorted(failed, key=reason), key=reason)
    return message(
        line(f"❌ {counted(len(failed), 'run')} failed"),
        *(line(inert(why), ": ", *joined(", ", [*map(named, same)])) for why, same in groups),
        buttons=[runs.STATUS],
    )


def headlines(said: Sequence[Message]) -> Message:
    """One that comes several times is given once, with its count."""
    counts = Counter(each.lines[0] for each in said)
    lines = (line(head, f" ({n} times)" if n > 1 else None) for head, n in counts.items())
    return message(*lines, buttons=[runs.STATUS])


def fit_in_one(said: Sequence[Message]) -> bool:
    return units(headlines(said).text) <= ROOM


def quiet(run: Run, uses_cpu: bool, view: LocalTime) -> Message:
    silence = view.now - (run.output_at or run.started_at or view.now)
    cpu = "its processes still use CPU" if uses_cpu else "its processes use no CPU"
    return _warning(run, view, f" is quiet: no output for {worded(silence)}, and {cpu}")


def spoke(run: Run) -> Message:
    return message(line("✅ all clear: ", runs.name(run), " has output again"))


def near_deadline(run: Run, view: LocalTime) -> Message:
    left = worded((run.deadline_at or view.now) - view.now)
    return _warning(run, view, f" will be stopped at its deadline in {left}")


def slow(run: Run, view: LocalTime) -> Message:
    used, usual = worded(view.now - (run.started_at or view.now)), worded(run.usual_seconds or 0)
    return _warning(run, view, f" is slow: {used} so far, and it usually takes {usual}")


def shrank(run: Run) -> Message:
    size, usual = sizes.worded(run.proof_bytes or 0), sizes.worded(run.usual_bytes or 0)
    what = f" passed, but its proof files are small: {size}, usually {usual}"
    return message(
        dotted(line("⚠️ ", runs.of_its_line(run), runs.name(run), what), runs.choices(run)),
        runs.artifact(run),
        line("Check that they are whole. I will not warn again while they stay small."),
        buttons=runs.buttons(run),
    )


def output_lost(run: Run, why: str) -> Message:
    return message(
        line("⚠️ ", runs.name(run), " could not write its transcript: ", inert(why)),
        line("The run and its deadline are unaffected. Free some disk space."),
        buttons=runs.buttons(run),
    )


def _warning(run: Run, view: LocalTime, what: str) -> Message:
    extend = Button(f"Extend {worded(EXTEND_STEP)}", ("extend", str(run.number)), once=True)
    return message(
        line("⚠️ ", runs.of_its_line(run), runs.name(run), what),
        runs.card(run, view).lines[1],
        buttons=[*runs.buttons(run), extend if run.deadline_at else None],
    )


def missed(schedules: Mapping[str, MissedTimes], view: LocalTime) -> Message:
    head = line(
        "⏰ Scheduled runs were missed while runvigil was down or held up, or the machine slept"
    )
    entries = [
        line(
            f"{name}: {counted(due.times, 'time')}",
            " or more" if due.times >= MISSED_COUNTED - 1 else None,
            f", from {view.minute(due.first)}",
        )
        for name, due in schedules.items()
    ]
    listed = page([head], entries)
    run_now = [Button(f"Run {name}", ("run", name), once=True) for name in schedules]
    more = runs.MORE if listed.left else None
    return message(*listed.lines, buttons=[*run_now[: listed.shown], more])


def overlapped(run: Run, due: float, view: LocalTime) -> Message:
    skipped = f"⏰ {run.action} was skipped at {view.minute(due)}: "
    still = " was still waiting for its turn" if run.waiting_for else " was still running"
    return message(line(skipped, runs.name(run), still), buttons=runs.buttons(run))


def not_started(action: str, cause: str) -> Message:
    return message(line("❌ ", inert(action, 60), " was due and did not start: ", inert(cause)))


def outage(since: float, until: float, why: str, view: LocalTime) -> Message:
    span = f"for {worded(until - since)}, from {view.minute(since)}"
    return message(line(f"📡 Delivery is back. It was out {span}"), line(inert(why, 200), worth=50))


def deaf(why: str) -> Message:
    return message(line("⚠️ Commands are not reaching runvigil: ", inert(why, 250)))


SlipOutcome = Literal["not reloaded", "started", "in part"]

_OF_A_SLIP: dict[SlipOutcome, str] = {
    "not reloaded": "The settings were not reloaded, and the last good ones stay in force",
    "started": "The settings file is broken, so runvigil has started on the last good settings",
    "in part": "A part of the settings was not reloaded, and the rest is in force",
}


def settings_broken(problem: str, outcome: SlipOutcome = "not reloaded") -> Message:
    return message(
        line(f"⚠️ {_OF_A_SLIP[outcome]}:"),
        line(code(problem, 300)),
        line("Schedules and exec lines go on. An all-clear will follow once it is fixed."),
    )


def unread_by_exec(file: str, problem: str) -> Message:
    return message(
        line("⚠️ An exec line could not read all of its settings, ", code(file, 40), ":"),
        line(code(problem, 250)),
        line("It may lack its env. Such a line runs, unless it uses a variable that is not set."),
    )


def settings_changed(changes: Mapping[str, Sequence[str]]) -> Message:
    return _with_changes(line("⚙️ Settings reloaded"), changes)


def settings_fixed(changes: Mapping[str, Sequence[str]]) -> Message:
    return _with_changes(line("✅ Settings reloaded: all clear, the file is good again"), changes)


def _with_changes(head: Line, changes: Mapping[str, Sequence[str]]) -> Message:
    entries = [line(f"{what}: ", inert(", ".join(names), 80)) for what, names in changes.items()]
    return message(*page([head], entries).lines)


def bare(run: Run | None, kind: str) -> Message:
    """What is left to say when the full message cannot be worded, or Telegram will not take it."""
    trouble = line(f"⚠️ A message ({kind}) could not be sent. See the service's log.")
    if run is None:
        return message(trouble)
    state = line(f"{runs.ICONS[run.state]} ", runs.name(run), f" {run.state}")
    return message(
        dotted(state, run.cause if run.state == "failed" else None),
        trouble,
        buttons=[runs.status_button(run)],
    )


def silently(said: Message) -> Message:
    return replace(said, silent=True)
