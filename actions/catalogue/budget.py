"""What an action that runs agents may spend."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from actions.base.values import Positive
from actions.catalogue.action import Action
from store.report import Report


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write an amount in US dollars, as in 2.50")
    return value


Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_switch)]


class BudgetedAction(Action):
    max_cost: Dollars | None = None
    max_tokens: Positive | None = None

    def overspent(self, used: Report) -> str | None:
        """Which budget is used up, if any, so that nothing more may be started."""
        if self.max_cost and (cost := used.cost_usd or 0) >= self.max_cost:
            return f"max_cost is reached, with {cost:.2f} USD spent"
        if self.max_tokens and used.tokens >= self.max_tokens:
            return f"max_tokens is reached, with {used.tokens:,} tokens used"
        return None

    def within(self, parent: "BudgetedAction", used: Report) -> Self:
        """A copy whose budgets are no more than its parent has left."""
        cost = _least(self.max_cost, parent.max_cost, used.cost_usd or 0)
        tokens = _least(self.max_tokens, parent.max_tokens, used.tokens)
        return self.model_copy(update={"max_cost": cost, "max_tokens": tokens})


def _least(own: float | None, shared: float | None, used: float) -> float | None:
    """A clean-up still starts when nothing is left, and then has only its own budget."""
    return own if shared is None or shared <= used else min(own or shared, shared - used)
