"""A pipeline's steps, and the question that it asks before one."""

from dataclasses import replace
from itertools import takewhile

from actions.base.phrases import first_few
from actions.catalogue.offers import skipped_clean_ups
from bot.texts import progress, runs
from bot.texts.message import Line, Message, and_more, dotted, how_many_fit, line, message
from bot.texts.times import LocalTime
from store.report import Question
from store.runs import Run
from store.steps import Step, StepRuns

_WORTH = 88


def with_steps(said: Message, run: Run, steps: StepRuns) -> Message:
    """List the steps under the headline. Where room is short, files give way to links."""
    if not steps:
        return said
    said = _with_what_was_skipped(said, run, steps)
    own_artifact = runs.artifact(run)
    repeats = any(child and child.artifact == run.artifact for _, child in steps)
    head, *rest = (each for each in said.lines if not (repeats and each == own_artifact))
    fixed = [head, *(each for each in rest if each.worth >= _WORTH)]
    entries = [_entry(step, child, with_files=True) for step, child in steps]
    if how_many_fit(fixed, entries) < len(entries):
        entries = [_entry(step, child, with_files=False) for step, child in steps]
    # The last step that ran is the one that matters: it has the failure, or the link.
    last = max((place for place, (_, child) in enumerate(steps) if child), default=0)
    count = how_many_fit(fixed, entries[last::-1] + entries[last + 1 :])
    first = max(0, last + 1 - count)
    left = len(entries) - count
    more = [runs.MORE] if left else []
    lead = [*takewhile(lambda each: each.worth > _WORTH and run.state == "completed", rest)]
    lines = [head, *lead, *entries[first : first + count], and_more(left), *rest[len(lead) :]]
    return replace(said, lines=list(filter(None, lines)), buttons=[*said.buttons, *more])


def _with_what_was_skipped(said: Message, run: Run, steps: StepRuns) -> Message:
    if not (skipped := skipped_clean_ups(run, steps)):
        return said
    head, *rest = said.lines
    warning = line(f"⚠️ its clean-up did not run: {first_few(skipped, 3)}", worth=96)
    return replace(said, lines=[head, warning, *rest])


def confirm_step(run: Run, question: Question, steps: StepRuns, time: LocalTime) -> Message:
    asked = message(
        line("❓ ", runs.name(run), f" is ready for its step {question.action}. Run it?"),
        progress.answer_by(question, time),
        buttons=progress.answer_buttons(run),
    )
    return with_steps(asked, run, [(step, child) for step, child in steps if child])


def _entry(step: Step, child: Run | None, with_files: bool) -> Line:
    if child is None:
        return line(f"▫️ {step.name} not started", worth=_WORTH)
    is_a_role = step.name != child.action
    part = f"{step.name}: " if is_a_role and step.name not in child.action else None
    word = "skipped" if child.was_skipped else child.state
    state = line(f"{runs.ICONS[child.state]} ", part, runs.name(child), f" {word}")
    proved = (
        runs.proved(child) if (with_files and not is_a_role) or child.artifact_matched else None
    )
    return dotted(state, proved, worth=_WORTH) or state
