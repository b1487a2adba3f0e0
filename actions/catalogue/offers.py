"""The actions that a result offers as buttons, each to be asked for like any other."""

from collections.abc import Mapping
from dataclasses import dataclass

from actions.catalogue.action import Action
from store.runs import Run
from store.steps import StepRuns


@dataclass(frozen=True, slots=True)
class Offer:
    action: str
    choices: tuple[str, ...]
    """The choices that follow from the run. The rest are asked for."""


def after(run: Run, plan: StepRuns, actions: Mapping[str, Action]) -> list[Offer]:
    """A run's offers by today's settings, with those of its failed steps, which have no alert."""
    if run.is_open or run.next_attempt or run.imported or run.is_a_drill:
        return []
    if run.report.is_a_batch:
        return []  # Each step has its own, for its own branch.
    own = actions.get(run.action)
    if own and own.has_a_worktree and (run.report.is_discarded or not run.report.branch):
        return []  # They are meant for its branch, and not for its owner's checkout.
    offers = [
        _carrying_on(each, name, actions)
        for each in (run, *(child for _, child in plan if child and child.state == "failed"))
        if each.action in actions
        for name in actions[each.action].offer
        if name != each.action
    ]
    skipped = (name for name in skipped_clean_ups(run, plan) if {name, run.action} <= {*actions})
    return list(dict.fromkeys([*(_carrying_on(run, name, actions) for name in skipped), *offers]))


def skipped_clean_ups(run: Run, plan: StepRuns) -> list[str]:
    """The clean-ups that an ended run never started, as after a reboot or a lost driver."""
    left = (step for step, child in plan if step.is_a_clean_up and not (child and child.started_at))
    return [] if run.is_open else list(dict.fromkeys(step.name for step in left))


def _carrying_on(run: Run, name: str, actions: Mapping[str, Action]) -> Offer:
    """After `deploy production` comes `rollback production`, if both call that choice the same."""
    declared = actions[run.action].choices
    made = (
        dict(zip(declared, run.choices, strict=True)) if len(declared) == len(run.choices) else {}
    )
    carried = []
    for choice, values in actions[name].choices.items():
        if made.get(choice) not in values:
            break
        carried.append(made[choice])
    return Offer(name, tuple(carried))
