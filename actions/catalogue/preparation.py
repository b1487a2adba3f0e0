"""Reads what a launch needs from the machine at its trigger: its environment and its prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from actions.base import masking
from actions.base.branch import branch_of
from actions.base.owner_files import UnreadableFile, read_prompt, read_variables
from actions.catalogue.action import Action, fill
from actions.catalogue.launch import Launch
from actions.kinds.agent.roles import packaged_prompt

_FILE_OF = {"cycle": "task", "relay": "message"}


def outline(
    name: str,
    declared: Action,
    picked: Mapping[str, str],
    inherited: Mapping[str, str],
    own_secrets: Sequence[str],
) -> Launch:
    """As much of a launch as follows from the settings alone."""
    chosen = {choice: picked[choice] for choice in declared.choices}
    action = declared.with_choices(chosen)
    secrets = _secrets_in({**inherited, **action.env}, own_secrets)
    return Launch(name, action, dict(inherited), secrets, [*chosen.values()])


def with_inputs(launch: Launch, inherited: Mapping[str, str], own_secrets: Sequence[str]) -> Launch:
    action = launch.action
    environment = {**inherited, "PWD": str(action.cwd)}
    prompt = launch_error = None
    try:
        environment |= read_variables(action.env_file) if action.env_file else {}
    except UnreadableFile as error:
        launch_error = f"env_file: {error}"
    try:
        prompt = fill(prompt_of(action), dict(zip(action.choices, launch.choices, strict=True)))
    except UnreadableFile as error:
        launch_error = f"{_FILE_OF.get(action.kind, 'prompt')}: {error}"
    environment |= action.env
    return replace(
        launch,
        environment=environment,
        secrets=_secrets_in(environment, own_secrets),
        launch_error=launch_error,
        prompt=prompt or None,
        stdin=prompt.encode() if prompt and action.command else launch.stdin,
        branch=branch_of(action.cwd),
    )


def _secrets_in(environment: Mapping[str, str], own: Sequence[str]) -> list[masking.Fingerprint]:
    return masking.fingerprints([*masking.secret_values(environment), *own])


def prompt_of(action: Action) -> str:
    """Raises UnreadableFile."""
    file = action.task_file
    task = read_prompt(file) if file else ""
    if (role := action.cycle_role) is None:
        return task
    part = read_prompt(action.prompts.get(role) or packaged_prompt(role))
    return f"{part}\n## The task\n\n{task}" if task else part
