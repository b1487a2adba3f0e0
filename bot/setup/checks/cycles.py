"""Whether each cycle has its task, its prompts, a repository and someone to play each tier."""

from collections.abc import AsyncIterator
from typing import get_args

from actions.driver.context import Failure
from actions.driver.worktree import repository_of
from actions.kinds.cycle.routing.rules import TierName
from bot.setup.checks.context import CheckContext
from bot.texts import doctor_agents
from bot.texts.diagnosis import Diagnosis


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    settings = context.settings
    for name, action in settings.actions.items():
        if action.cycle or action.worktree:
            try:
                repository_of(action.with_choices(action.first_choices).cwd)
            except Failure as failure:
                yield doctor_agents.no_repository(name, failure.reason or "")
        if action.cycle:
            players = {
                tier: settings.catalogue.tiers.player(tier, action) for tier in get_args(TierName)
            }
            borrowed = [
                tier for tier in players if tier not in settings.models and not action.agent
            ]
            yield doctor_agents.tiers(name, players, borrowed)
