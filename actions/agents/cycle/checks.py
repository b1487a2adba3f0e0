"""Whether each cycle has its task, its prompts, a repository and an agent for each tier."""

from collections.abc import Iterator
from typing import get_args

from actions.agents.agent.checks import budget_faults, examine, task_faults
from actions.agents.cycle.action import CycleKeys
from actions.agents.cycle.routing.rules import ModelTiers, TierName
from actions.catalogue.checks import Diagnosis, Installation
from actions.driver.worktree_checks import proof_faults, worktree_faults


def _have_their_agents(installation: Installation) -> Iterator[Diagnosis]:
    cycles, usual = installation.actions(CycleKeys), installation.search_path
    for name, action in cycles.items():
        yield from task_faults(name, action, installation)
    wanted = {(action.agent, usual.of(action)) for action in cycles.values() if action.agent}
    for path in [usual.of(action) for action in cycles.values()] or [usual]:
        wanted |= {
            (tier.agent, path) for tier in ModelTiers.of(installation.declared).models.values()
        }
    for agent, path in sorted(wanted, key=str):
        yield examine(agent, path, installation)


def _can_begin(installation: Installation) -> Iterator[Diagnosis]:
    tiers = ModelTiers.of(installation.declared)
    for name, action in installation.actions(CycleKeys).items():
        yield from worktree_faults(name, action, installation)
        yield from proof_faults(name, action)
        players = {tier: tiers.player(tier, action.own_player) for tier in get_args(TierName)}
        yield from budget_faults(name, action, [player.agent for player in players.values()])
        listed = ", ".join(
            f"{tier}: {p.agent} {p.model or '(its own model)'}" for tier, p in players.items()
        )
        if borrowed := [tier for tier in players if tier not in tiers.models and not action.agent]:
            text = f"{name}: another tier stands in for {', '.join(borrowed)} ({listed})"
            remedy = f"Add [models.{borrowed[0]}], or set agent on the action."
            yield Diagnosis("warning", text, remedy)
        else:
            yield Diagnosis("ok", f"{name}: {listed}")


CHECKS = {"agents": _have_their_agents, "cycles": _can_begin}
