"""Whether each agent is there and takes our flags, and each cycle can begin. No model is called."""

import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import get_args

from actions.agents.agent.action import AgentAction
from actions.agents.agent.custom import CustomAgents
from actions.agents.agent.stream import ADAPTERS
from actions.agents.backlog import tasks
from actions.agents.backlog.action import BacklogAction
from actions.agents.cycle.action import CycleKeys
from actions.agents.cycle.routing.rules import ModelTiers, TierName
from actions.base import owner_files, variables
from actions.base.owner_files import UnreadableFile
from actions.catalogue.action import Action, BudgetedAction
from bot.setup.checks.context import RELATIVE_PATHS, Check, CheckContext, SearchPath
from bot.setup.checks.programs import proof_faults, worktree_faults
from bot.setup.diagnosis import Diagnosis

_HELP_WITHIN = 60
_BOUND_IT_ITSELF = "Give that agent a budget of its own."


def _agents_can_start(context: CheckContext) -> Iterator[Diagnosis]:
    agents = context.actions(AgentAction)
    for name, action in agents.items():
        yield from _task_faults(name, action, context)
        if action.worktree:
            yield from worktree_faults(name, action, context)
            yield from proof_faults(name, action)
    yield from _budgets_can_be_kept(context)
    wanted = {(action.agent, context.search_path.of(action)) for action in agents.values()}
    for agent, path in sorted(wanted, key=str):
        yield _examine(agent, path, context)


def _budgets_can_be_kept(context: CheckContext) -> Iterator[Diagnosis]:
    """A cycle's roles have their agents only once it runs, so it has a check of its own."""
    for name, action in context.actions(BudgetedAction).items():
        players = [(name, action), *action.members(name, context.settings.actions)]
        agents = [
            each.agent
            for own_name, each in players
            if isinstance(each, AgentAction) and own_name in context.settings.actions
        ]
        yield from _budget_faults(name, action, agents)


def _budget_faults(name: str, action: BudgetedAction, agents: Iterable[str]) -> Iterator[Diagnosis]:
    for agent in sorted(set(agents)):
        adapter = ADAPTERS.get(agent)
        if action.max_cost and not (adapter and adapter.reports_cost):
            text = f"{name}: {agent} reports no cost, so max_cost does not count its turns"
            yield Diagnosis("warning", text, "Use max_tokens." if adapter else _BOUND_IT_ITSELF)
        elif action.max_tokens and not adapter:
            text = f"{name}: {agent} reports no tokens, so max_tokens does not count its turns"
            yield Diagnosis("warning", text, _BOUND_IT_ITSELF)


def _examine(agent: str, path: SearchPath, context: CheckContext) -> Diagnosis:
    if argv := CustomAgents.of(context.settings.catalogue.declared).commands.get(agent):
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
    """The agent is not started: nobody knows which of its arguments would cost nothing."""
    if shutil.which(program, path=path.value):
        return Diagnosis("ok", f"{agent} is there")
    if "/" not in program:
        return path.lacks(f"the agent {agent}", program)
    remedy = f"Fix agents.{agent}.command, or chmod +x the file. {RELATIVE_PATHS}"
    return Diagnosis("error", f"the agent {agent}: {program} is no executable file", remedy)


def _task_faults(name: str, action: Action, context: CheckContext) -> Iterator[Diagnosis]:
    for _, each in [(name, action), *action.members(name, context.settings.actions)]:
        try:
            each.read_task()
        except owner_files.UnreadableFile as error:
            remedy = f"Fix that file, or its path in actions.{name}. {RELATIVE_PATHS}"
            yield Diagnosis("error", f"{name}: {error}", remedy)
    ours = {"the settings": context.file, "the state folder": context.settings.state_dir}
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


def _backlogs_have_their_tasks(context: CheckContext) -> Iterator[Diagnosis]:
    for name, action in context.actions(BacklogAction).items():
        with suppress(UnreadableFile):  # The check of the agents reports that.
            found = [*map(tasks.read, tasks.find(action.tasks))]
            for task in found:
                if task.fault:
                    yield Diagnosis("error", f"{name}: {task.fault}", "Its other tasks can run.")
            if not found:
                remedy = f"Write one, or fix actions.{name}.tasks. {RELATIVE_PATHS}"
                yield Diagnosis("warning", f"{name}: no file matches {action.tasks.name}", remedy)


def _cycles_have_their_agents(context: CheckContext) -> Iterator[Diagnosis]:
    cycles, usual = context.actions(CycleKeys), context.search_path
    for name, action in cycles.items():
        yield from _task_faults(name, action, context)
    wanted = {(action.agent, usual.of(action)) for action in cycles.values() if action.agent}
    for path in [usual.of(action) for action in cycles.values()] or [usual]:
        wanted |= {
            (tier.agent, path)
            for tier in ModelTiers.of(context.settings.catalogue.declared).models.values()
        }
    for agent, path in sorted(wanted, key=str):
        yield _examine(agent, path, context)


def _cycles_can_begin(context: CheckContext) -> Iterator[Diagnosis]:
    tiers = ModelTiers.of(context.settings.catalogue.declared)
    for name, action in context.actions(CycleKeys).items():
        yield from worktree_faults(name, action, context)
        yield from proof_faults(name, action)
        players = {tier: tiers.player(tier, action.own_player) for tier in get_args(TierName)}
        yield from _budget_faults(name, action, [player.agent for player in players.values()])
        listed = ", ".join(
            f"{tier}: {p.agent} {p.model or '(its own model)'}" for tier, p in players.items()
        )
        if borrowed := [tier for tier in players if tier not in tiers.models and not action.agent]:
            text = f"{name}: another tier stands in for {', '.join(borrowed)} ({listed})"
            remedy = f"Add [models.{borrowed[0]}], or set agent on the action."
            yield Diagnosis("warning", text, remedy)
        else:
            yield Diagnosis("ok", f"{name}: {listed}")


async def _agents(context: CheckContext) -> AsyncIterator[Diagnosis]:
    for diagnosis in chain(_cycles_have_their_agents(context), _agents_can_start(context)):
        yield diagnosis


async def _cycles(context: CheckContext) -> AsyncIterator[Diagnosis]:
    for diagnosis in chain(_backlogs_have_their_tasks(context), _cycles_can_begin(context)):
        yield diagnosis


CHECKS = [Check("agents", _agents, before="cycles"), Check("cycles", _cycles, before="cycles")]
