"""A backlog's digest: a line and a button for each task."""

from collections.abc import Collection
from dataclasses import replace

from bot.texts import progress, reasons, runs
from bot.texts.message import Button, Line, Message, and_more, dotted, how_many_fit, inert, line
from store.runs import Run
from store.steps import Step, StepRun, StepRuns

_WIDTHS = (40, 28, 20, 12)
_WHOLE = 64
_MOST_BUTTONS = 60


def digest(said: Message, run: Run, tasks: StepRuns, incomplete: Collection[int] = ()) -> Message:
    """List the tasks under the headline. If room is short, details go, then tasks that passed."""
    head, *rest = said.lines
    before = run.report.tasks_done_before
    fixed = [head, *(each for each in rest if each.worth > 85)]
    sums = dotted(f"{before} done before" if before else None, progress.usage(run), worth=86)
    layouts = [[_in_full(task, incomplete) for task in tasks]]
    layouts += [[_in_short(task, width, incomplete) for task in tasks] for width in _WIDTHS]
    entries = next((e for e in layouts if how_many_fit([*fixed, sums], e) == len(tasks)), None)
    if entries is None:
        tasks = sorted(tasks, key=lambda task: _went_well(task[1], incomplete))
        entries = [_in_short(task, _WIDTHS[-2], incomplete) for task in tasks]
    shown = how_many_fit([*fixed, sums], entries)
    repeated = (progress.usage(run), runs.artifact(run) if tasks else None)
    rest = [each for each in rest if each not in repeated]
    lines = [head, *entries[:shown], and_more(len(tasks) - shown), sums, *rest]
    buttons = [_button(step, child) for step, child in tasks if child][:_MOST_BUTTONS]
    return replace(said, lines=[*filter(None, lines)], buttons=[*buttons, *said.buttons])


def _went_well(child: Run | None, incomplete: Collection[int]) -> bool:
    return bool(child and child.state == "completed" and child.number not in incomplete)


def _in_full(task: StepRun, incomplete: Collection[int]) -> Line:
    _, child = task
    start = _in_short(task, _WHOLE, incomplete)
    if child is None or child.state == "cancelled":
        return start
    if child.state == "completed":
        return dotted(start, runs.proved(child)) or start
    return dotted(start, reasons.brief(child) or progress.phase(child)) or start


def _in_short(task: StepRun, width: int, incomplete: Collection[int]) -> Line:
    step, child = task
    if child is None:
        return line("▫️ ", inert(step.name, width), " not started")
    has_gaps = width < _WHOLE and "open gaps" in (child.artifact or "")
    remark = " cancelled" if child.state == "cancelled" else " (open gaps)" if has_gaps else None
    in_part = " ⚠️ not all done" if child.number in incomplete else None
    return line(f"{runs.ICONS[child.state]} ", inert(step.name, width), remark, in_part)


def _button(step: Step, child: Run) -> Button:
    return Button(inert(step.name, 40).text, ("status", str(child.number)))
