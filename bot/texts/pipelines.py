"""A pipeline's steps, and the question that it asks before one."""

from dataclasses import replace
from itertools import takewhile

from actions.base.phrases import first_few
from actions.catalogue.offers import skipped_clean_ups
from bot.texts import cautions, progress, reasons, runs
from bot.texts.message import Line, Message, and_more, dotted, how_many_fit, line, message
from bot.texts.times import LocalTime
from store.cause import Cause
from store.report import Question
from store.runs import Run
from store.steps import Step, StepRuns

_WORTH = 88


def with_steps(said: Message, run: Run, steps: StepRuns, *, in_full: bool = False) -> Message:
    """List the steps under the headline. Where room is short, files give way to links.

    `in_full` is for a terminal, which has room for all.
    """
    if not steps:
        return said
    said = _with_what_was_skipped(said, run, steps)
    own_artifact = runs.artifact(run)
    repeats = any(child and child.artifact == run.artifact for _, child in steps)
    top, rest = said.top_and_rest()
    rest = [each for each in rest if not (repeats and each == own_artifact)]
    fixed = [each for each in (*top, *rest) if each.worth >= _WORTH]
    entries = [_entry(run, step, child, with_files=True) for step, child in steps]
    if in_full:
        return replace(said, lines=[*top, *entries, *rest])
    if how_many_fit(fixed, entries) < len(entries):
        entries = [_entry(run, step, child, with_files=False) for step, child in steps]
    # The last step that ran is the one that matters: it has the failure, or the link.
    ran = [place for place, (_, child) in enumerate(steps) if child]
    lost = [place for place in ran if _is_a_lost_part(run, *steps[place])]
    last = max(lost or ran, default=0)
    count = how_many_fit(fixed, entries[last::-1] + entries[last + 1 :])
    first = max(0, last + 1 - count)
    left = len(entries) - count
    more = [runs.MORE] if left else []
    lead = [*takewhile(lambda each: each.worth > _WORTH and run.state == "completed", rest)]
    lines = [*top, *lead, *entries[first : first + count], and_more(left), *rest[len(lead) :]]
    return replace(said, lines=list(filter(None, lines)), buttons=[*said.buttons, *more])


def _with_what_was_skipped(said: Message, run: Run, steps: StepRuns) -> Message:
    if not (skipped := skipped_clean_ups(run, steps)):
        return said
    top, rest = said.top_and_rest()
    warning = line(f"⚠️ its clean-up did not run: {first_few(skipped, 3)}", worth=96)
    return replace(said, lines=[*top, warning, *rest])


def confirm_step(run: Run, question: Question, steps: StepRuns, time: LocalTime) -> Message:
    """Before a step with `confirm`, or one that would build on work with a caution."""
    what = f" is ready for its step {question.action}. Run it?"
    if question.kind == progress.PAST_A_CAUTION:
        what = f" has a caution. Go on to its step {question.action} all the same?"
    asked = message(
        line("❓ ", runs.name(run), what),
        *runs.caution_lines(run),
        progress.answer_by(question, time),
        buttons=progress.answer_buttons(run),
    )
    return with_steps(asked, run, [(step, child) for step, child in steps if child])


def step_mark(parent: Run, name: str, child: Run | None) -> tuple[str, list[str]]:
    """The icon of a step that has completed, and the kinds of its cautions.

    Under a parent with cautions no step is green: what it passed may be the very thing in doubt.
    """
    names = {name, child and child.run_id} - {None}
    given = (each.kind for each in parent.report.cautions or [] if each.step in names)
    kinds = [*dict.fromkeys([*(child.caution_kinds if child else ()), *given])]
    plain = "▪️" if parent.report.cautions else runs.ICONS["completed"]
    return cautions.ICON if kinds else plain, kinds


def _is_a_lost_part(run: Run, step: Step, child: Run | None) -> bool:
    """Whether the step has failed its parent, whose own reason only counts such steps."""
    has_failed = bool(child and child.state == "failed")
    return run.cause == Cause.PARTS and (has_failed or _is_unmerged(run, step))


def _is_unmerged(run: Run, step: Step) -> bool:
    return step.position in (run.report.unmerged_steps or ())


def _entry(run: Run, step: Step, child: Run | None, with_files: bool) -> Line:
    if child is None:
        return line(f"▫️ {step.name} not started", worth=_WORTH)
    is_a_role = step.name != child.action
    part = f"{step.name}: " if is_a_role and step.name not in child.action else None
    icon, how = _outcome(run, step, child)
    state = line(f"{icon} ", part, runs.name(child), how)
    proved = (
        runs.proved(child) if (with_files and not is_a_role) or child.artifact_matched else None
    )
    return dotted(state, proved, worth=_WORTH) or state


def _outcome(run: Run, step: Step, child: Run) -> tuple[str, Line]:
    """A step's icon, and what follows its name."""
    if child.state == "completed" and _is_unmerged(run, step):
        return runs.ICONS["failed"], line(" was not merged")
    if child.state == "completed":
        icon, kinds = step_mark(run, step.name, child)
        return icon, line(" completed", cautions.in_brackets(kinds))
    is_told = (child.own_reason or "") in (run.own_reason or "")
    why = reasons.within(child, 80) if _is_a_lost_part(run, step, child) and not is_told else None
    word = "skipped" if child.was_skipped else child.state
    return runs.icon(child), line(f" {word}", why and ": ", why)
