"""Which agent and model play a role."""

from dataclasses import dataclass, field

from actions.catalogue.action import Declarations
from actions.kinds.cycle.routing.rules import Routing, Tier, TierName, model_of

_STAND_INS: tuple[TierName, ...] = ("strong", "fast", "language")


@dataclass(frozen=True, slots=True)
class ModelTiers:
    routing: Routing = field(default_factory=Routing)
    models: dict[TierName, Tier] = field(default_factory=dict)

    @classmethod
    def of(cls, declared: Declarations) -> "ModelTiers":
        return declared.table(cls) or cls()

    def player(self, tier: TierName, cycle: Tier | None) -> Tier:
        """A tier that is not set falls to the cycle's own agent, or else to one that is."""
        if tier not in self.models and cycle:
            return cycle
        tier = next(name for name in (tier, *_STAND_INS) if name in self.models)
        return self.models[tier].model_copy(update={"model": model_of(tier, self.models)})
