"""Which actions a pipeline or a cycle runs."""

from collections.abc import Iterator, Mapping

from actions.catalogue.action import ROLES, Action, Proof

MOST_STEPS = 50


def steps_of(name: str, actions: Mapping[str, Action]) -> list[tuple[str, Action]]:
    """Raises ValueError, with the key and the remedy, for a pipeline that cannot be run."""
    pipeline, found = actions[name], []
    for step_name, step in _flattened([name], actions):
        _check_fits(name, pipeline, step_name, step)
        found.append((step_name, step))
        if len(found) > MOST_STEPS:
            raise ValueError(f"actions.{name}.steps: over the limit of {MOST_STEPS}: split it")
    return found


def roles_of(name: str, cycle: Action) -> list[tuple[str, Action]]:
    """A cycle's roles as agent actions. Its driver casts them, and tells them where to work."""
    shared = {"cycle": None, "prompt": cycle.cycle, "agent": cycle.agent or "codex"}
    single = {"timeout": cycle.role_timeout, "proof": Proof(), "overlap": True}
    return [
        (
            f"{name}-{role}",
            cycle.model_copy(update=shared | single | {"cycle_role": role, "access": access}),
        )
        for role, access in ROLES.items()
    ]


def cycle_of(role_name: str) -> str | None:
    """The reverse of `roles_of`."""
    cycle, _, role = role_name.rpartition("-")
    return cycle if role in ROLES else None


def _flattened(path: list[str], actions: Mapping[str, Action]) -> Iterator[tuple[str, Action]]:
    key, owner = f"actions.{path[-1]}.steps", actions[path[-1]]
    for name in owner.steps or ():
        if name not in actions:
            raise ValueError(f"{key}: {name[:60]!r} is no action: add it, or fix the name")
        if name in path:
            raise ValueError(f"{key}: {' → '.join([*path, name])} is a loop: remove a step")
        step = actions[name]
        if step.kind == "cycle":
            raise ValueError(f"{key}: {name} is a cycle, with a branch of its own: run it alone")
        if step.kind != "steps":
            has_own_folder = "cwd" in step.model_fields_set
            yield name, step if has_own_folder else step.model_copy(update={"cwd": owner.cwd})
            continue
        loses_its_worktree = step.worktree and not actions[path[0]].worktree
        has_terms = step.confirm or step.timeout or step.proof.is_asked or step.operators
        if loses_its_worktree or has_terms or step.env or step.env_file:
            raise ValueError(f"{key}: {name} has terms of its own to lose: name its steps instead")
        yield from _flattened([*path, name], actions)


def _check_fits(name: str, pipeline: Action, step_name: str, step: Action) -> None:
    for choice, values in step.choices.items():
        if choice not in pipeline.choices or not set(pipeline.choices[choice]) <= set(values):
            remedy = f"declare it here too, with values that {step_name} allows"
            raise ValueError(f"actions.{name}.choices: {step_name} needs a {choice}: {remedy}")
    if step.operators is not None and (
        pipeline.operators is None or not set(pipeline.operators) <= set(step.operators)
    ):
        raise ValueError(f"actions.{name}.operators: list only operators of its step {step_name}")
