"""Reads what a job needs from the machine at its trigger: its environment and its prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from actions import masking
from actions.action import Action, fill
from actions.cycles.roles import packaged_prompt
from actions.job import Job
from actions.owner_files import UnreadableFile, read_prompt, read_variables

_FILE_OF = {"cycle": "task", "relay": "message"}


def prepare(
    name: str,
    declared: Action,
    picked: Mapping[str, str],
    inherited: Mapping[str, str],
    own_secrets: Sequence[str],
) -> Job:
    chosen = {choice: picked[choice] for choice in declared.choices}
    action = declared.with_choices(chosen)
    environment = {**inherited, "PWD": str(action.cwd)}
    prompt = obstacle = None
    try:
        environment |= read_variables(action.env_file) if action.env_file else {}
    except UnreadableFile as error:
        obstacle = f"env_file: {error}"
    try:
        prompt = fill(prompt_of(action), chosen) or None
    except UnreadableFile as error:
        obstacle = f"{_FILE_OF.get(action.kind, 'prompt')}: {error}"
    environment |= action.env
    secrets = masking.fingerprints([*masking.secret_values(environment), *own_secrets])
    job = Job(name, action, environment, secrets, [*chosen.values()], obstacle, prompt=prompt)
    return replace(job, stdin=prompt.encode()) if prompt and action.command else job


def prompt_of(action: Action) -> str:
    """Raises UnreadableFile."""
    file = action.task_file
    task = read_prompt(file) if file else ""
    if (role := action.cycle_role) is None:
        return task
    part = read_prompt(action.prompts.get(role) or packaged_prompt(role))
    return f"{part}\n## The task\n\n{task}" if task else part
