"""Whether each configured agent is there and still takes our flags. No model is called."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator

from actions.agents.agent.action import AgentAction
from actions.agents.agent.custom import CustomAgents
from actions.agents.agent.stream import ADAPTERS
from actions.base import owner_files, variables
from actions.catalogue.action import Action
from actions.catalogue.budget import BudgetedAction
from actions.catalogue.checks import RELATIVE_PATHS, Diagnosis, Installation, SearchPath
from actions.driver.worktree_checks import proof_faults, worktree_faults

_HELP_WITHIN = 60
_BOUND_IT_ITSELF = "Give that agent a budget of its own."


def _can_start(installation: Installation) -> Iterator[Diagnosis]:
    agents = installation.actions(AgentAction)
    for name, action in agents.items():
        yield from task_faults(name, action, installation)
        if action.worktree:
            yield from worktree_faults(name, action, installation)
            yield from proof_faults(name, action)
    yield from _keep_their_budgets(installation)
    wanted = {(action.agent, installation.search_path.of(action)) for action in agents.values()}
    for agent, path in sorted(wanted, key=str):
        yield examine(agent, path, installation)


def _keep_their_budgets(installation: Installation) -> Iterator[Diagnosis]:
    """A cycle's roles have their agents only once it runs, so it has a check of its own."""
    for name, action in installation.actions(BudgetedAction).items():
        players = [(name, action), *action.members(name, installation.declared.actions)]
        agents = [
            each.agent
            for own_name, each in players
            if isinstance(each, AgentAction) and own_name in installation.declared.actions
        ]
        yield from budget_faults(name, action, agents)


def budget_faults(name: str, action: BudgetedAction, agents: Iterable[str]) -> Iterator[Diagnosis]:
    for agent in sorted(set(agents)):
        adapter = ADAPTERS.get(agent)
        if action.max_cost and not (adapter and adapter.reports_cost):
            text = f"{name}: {agent} reports no cost, so max_cost does not count its turns"
            yield Diagnosis("warning", text, "Use max_tokens." if adapter else _BOUND_IT_ITSELF)
        elif action.max_tokens and not adapter:
            text = f"{name}: {agent} reports no tokens, so max_tokens does not count its turns"
            yield Diagnosis("warning", text, _BOUND_IT_ITSELF)


def examine(agent: str, path: SearchPath, installation: Installation) -> Diagnosis:
    if argv := CustomAgents.of(installation.declared).commands.get(agent):
        return _examine_custom(agent, argv[0], path)
    adapter = ADAPTERS[agent]
    if (program := shutil.which(agent, path=path.value)) is None:
        return path.lacks(f"the agent {agent}", agent)
    # One of them exits 0 whatever flags come before --help, so the text is what counts.
    try:
        known = set(re.findall(r"[\w-]+", _help([program, *adapter.help_arguments], path.value)))
    except (OSError, subprocess.SubprocessError):
        command = " ".join([agent, *adapter.help_arguments])
        return Diagnosis("error", f"`{command}` failed", "Run it yourself to see why.")
    if dropped := [word for word in adapter.relies_on if word not in known]:
        remedy = (
            f"Upgrade runvigil, or install the version of {agent} that docs/guides/agents.md names."
        )
        return Diagnosis("error", f"{agent} no longer lists {', '.join(dropped)}", remedy)
    return Diagnosis("ok", f"{agent} is there, and its help lists every flag that we pass")


def _examine_custom(agent: str, program: str, path: SearchPath) -> Diagnosis:
    """It is not started: nobody knows which of its arguments would cost nothing."""
    if shutil.which(program, path=path.value):
        return Diagnosis("ok", f"{agent} is there")
    if "/" not in program:
        return path.lacks(f"the agent {agent}", program)
    remedy = f"Fix agents.{agent}.command, or chmod +x the file. {RELATIVE_PATHS}"
    return Diagnosis("error", f"the agent {agent}: {program} is no executable file", remedy)


def task_faults(name: str, action: Action, installation: Installation) -> Iterator[Diagnosis]:
    for _, each in [(name, action), *action.members(name, installation.declared.actions)]:
        try:
            each.read_task()
        except owner_files.UnreadableFile as error:
            remedy = f"Fix that file, or its path in actions.{name}. {RELATIVE_PATHS}"
            yield Diagnosis("error", f"{name}: {error}", remedy)
    ours = {"the settings": installation.settings_file, "the state folder": installation.state_dir}
    folder = action.cwd.resolve()
    if held := [what for what, path in ours.items() if path.resolve().is_relative_to(folder)]:
        text = f"{name}: its cwd holds {' and '.join(held)}, which its agent could read or change"
        yield Diagnosis("warning", text, "Give it a cwd that holds only the project.")


def _help(argv: list[str], path: str) -> str:
    return subprocess.check_output(
        argv,
        env=variables.without_ours() | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=_HELP_WITHIN,
    )


CHECKS = {"agents": _can_start}
