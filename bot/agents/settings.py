"""The `[agents]`, `[routing]` and `[models]` tables."""

from typing import Self

from pydantic import Field, model_validator

from actions.agents.agent.custom import CustomAgent, CustomAgents, CustomName
from actions.agents.cycle.routing.rules import ModelTiers, Routing, Tier, TierName
from bot.settings.model import Settings


class AgentSettings(Settings):
    agents: dict[CustomName, CustomAgent] = Field(default_factory=dict)
    routing: Routing = Field(default_factory=Routing)
    models: dict[TierName, Tier] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _tiers_have_their_agents(self) -> Self:
        for name, tier in self.models.items():
            CustomAgents(self.agents).check(f"models.{name}", tier.agent, tier.model)
        return self

    @property
    def tables_for_kinds(self) -> list[object]:
        tiers = ModelTiers(self.routing, self.models)
        return [*super().tables_for_kinds, tiers, CustomAgents(self.agents)]


SETTINGS = AgentSettings
