"""What an owner can set about routing, the defaults, and which agent and model play a tier."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from actions.base.values import Argument, Positive, Table, Text, optional_table
from actions.catalogue.action import Declarations

TierName = Literal["fast", "strong", "language"]
Budget = Literal["economy", "balanced", "quality"]
Complexity = Literal["low", "medium", "high"]
Category = Literal["coding", "debugging", "architecture", "security", "korean-nlp", "content"]

DEFAULT_MODELS: Mapping[TierName, str] = {
    "fast": "glm-5-turbo",
    "strong": "gpt-5.4-codex",
    "language": "glm-5",
}
DEFAULT_TABLE: Mapping[Category, list[TierName]] = {
    "coding": ["fast", "strong", "strong"],
    "debugging": ["fast", "strong", "strong"],
    "architecture": ["strong", "strong", "strong"],
    "security": ["strong", "strong", "strong"],
    "korean-nlp": ["fast", "language", "language"],
    "content": ["fast", "language", "language"],
}
_STAND_INS: tuple[TierName, ...] = ("strong", "fast", "language")


def _has_three_tiers(row: list[TierName]) -> list[TierName]:
    if len(row) != 3:
        raise ValueError('give the low, medium and high tier, as in ["fast", "strong", "strong"]')
    return row


def _has_a_word(keyword: str) -> str:
    if not any(map(str.isalnum, keyword)):
        raise ValueError("a keyword has no letter or digit: write a word, or remove it")
    return keyword


Row = Annotated[list[TierName], AfterValidator(_has_three_tiers)]
Keyword = Annotated[Text, AfterValidator(_has_a_word)]


class Tier(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    agent: Text
    model: Annotated[Text, Field(min_length=1)] | None = None
    extra_args: list[Argument] = Field(default_factory=list)


class Roles(Table):
    """The tiers of the roles that are not routed by their task."""

    planner: TierName = "fast"
    reviewer: TierName = "fast"
    debugger: TierName = "fast"


class Routing(Table):
    budget: Budget = "balanced"
    table: dict[Category, Row] = Field(default_factory=dict, validate_default=True)
    medium_from: Positive = 5
    high_from: Positive = 10
    korean_ratio: float = 0.7
    keywords: dict[Category, list[Keyword]] = Field(default_factory=dict)
    roles: Roles = optional_table()

    @field_validator("table")
    @classmethod
    def _over_the_default(cls, rows: dict[Category, Row]) -> dict[Category, Row]:
        return {**DEFAULT_TABLE, **rows}

    @field_validator("korean_ratio")
    @classmethod
    def _is_a_share(cls, ratio: float) -> float:
        if not 0 <= ratio <= 1:
            raise ValueError("write a number from 0 to 1, as in 0.7 for 70%")
        return ratio

    @model_validator(mode="after")
    def _levels_are_in_order(self) -> Self:
        if self.high_from <= self.medium_from:
            raise ValueError(
                f"high_from ({self.high_from}) must be above medium_from ({self.medium_from})"
            )
        return self


def model_of(tier: TierName, models: Mapping[TierName, Tier]) -> str | None:
    """A tier's model. None leaves it to the agent: only OpenClaw knows the default names."""
    match models.get(tier):
        case Tier(model=str(model)):
            return model
        case Tier(agent=agent) if agent != "openclaw":
            return None
        case _:
            return DEFAULT_MODELS[tier]


@dataclass(frozen=True, slots=True)
class ModelTiers:
    routing: Routing = field(default_factory=Routing)
    models: dict[TierName, Tier] = field(default_factory=dict)

    @classmethod
    def of(cls, declared: Declarations) -> "ModelTiers":
        return declared.table(cls) or cls()

    def player(self, tier: TierName, cycle: Tier | None) -> Tier:
        """The agent and model of a tier. An unset tier falls to the cycle's, or to another."""
        if tier not in self.models and cycle:
            return cycle
        tier = next(name for name in (tier, *_STAND_INS) if name in self.models)
        return self.models[tier].model_copy(update={"model": model_of(tier, self.models)})
