"""Which actions are steps, and whose guards a step would get round if it were run by itself."""

from collections.abc import Iterator, Mapping

from actions.catalogue.action import Action


def step_names(actions: Mapping[str, Action]) -> set[str]:
    """Of the actions that are steps, or are declared to be nothing else."""
    used = {step for action in actions.values() for step in action.uses}
    return used | {name for name, action in actions.items() if action.step_only}


def guards_of_steps(actions: Mapping[str, Action]) -> dict[str, list[str]]:
    """For each step that has any, the pipelines above it that guard their steps."""
    found: dict[str, list[str]] = {}
    for name, action in actions.items():
        for step in dict.fromkeys(_below(action, actions)) if action.guards_its_steps else ():
            found.setdefault(step, []).append(name)
    return found


def _below(action: Action, actions: Mapping[str, Action]) -> Iterator[str]:
    for step in action.uses:
        yield step
        yield from _below(actions[step], actions)
