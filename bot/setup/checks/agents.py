"""Whether each configured agent is there and still takes our flags. No model is called."""

import asyncio
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from actions.base import owner_files, variables
from actions.catalogue.action import Action
from actions.catalogue.preparation import prompt_of
from actions.kinds.agent.stream import ADAPTERS
from bot.setup.checks.context import CheckContext, SearchPath
from bot.setup.checks.programs import path_of
from bot.texts import doctor as texts
from bot.texts import doctor_agents
from bot.texts.diagnosis import Diagnosis

_HELP_WITHIN = 60


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    settings = context.settings
    actions = {name: a for name, a in settings.actions.items() if a.agent or a.cycle}
    for name, action in actions.items():
        for diagnosis in dict.fromkeys(_faults(name, action, context)):
            yield diagnosis
    for agent, path in sorted(set(_programs(context)), key=str):
        yield await _examine(agent, path)


def _programs(context: CheckContext) -> Iterator[tuple[str, SearchPath]]:
    """Each agent, and where it is looked for. A tier's agent is started by cycles."""
    usual, actions = context.search_path, context.settings.actions.values()
    yield from ((action.agent, path_of(action, usual)) for action in actions if action.agent)
    for path in [path_of(action, usual) for action in actions if action.cycle] or [usual]:
        yield from ((tier.agent, path) for tier in context.settings.models.values() if tier.agent)


async def _examine(agent: str, path: SearchPath) -> Diagnosis:
    adapter = ADAPTERS[agent]
    if (program := shutil.which(agent, path=path.value)) is None:
        return texts.not_on_path(f"the agent {agent}", agent, path.owner)
    # One of them exits 0 whatever flags come before --help, so the text is what counts.
    try:
        shown = await asyncio.to_thread(_help, [program, *adapter.help_arguments], path.value)
    except (OSError, subprocess.SubprocessError):
        return doctor_agents.gives_no_help(agent, adapter.help_arguments)
    known = set(re.findall(r"[\w-]+", shown))
    dropped = [word for word in adapter.relies_on if word not in known]
    return doctor_agents.dropped(agent, dropped) if dropped else doctor_agents.takes_flags(agent)


def _help(argv: list[str], path: str) -> str:
    return subprocess.check_output(
        argv,
        env=variables.without_ours() | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=_HELP_WITHIN,
    )


def _faults(name: str, action: Action, context: CheckContext) -> Iterator[Diagnosis]:
    for _, each in [(name, action), *context.settings.catalogue.members(name, action)]:
        try:
            prompt_of(each)
        except owner_files.UnreadableFile as error:
            yield doctor_agents.prompt_unreadable(name, str(error))
    ours = {"the settings": context.file, "the state folder": context.settings.state_dir}
    if held := [what for what, path in ours.items() if _holds(action.cwd, path)]:
        yield doctor_agents.works_beside(name, held)


def _holds(folder: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
