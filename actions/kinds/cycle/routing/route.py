"""From a task's text to a tier and its model."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from actions.base.owner_files import SIZE_LIMIT
from actions.base.refusal import Refusal
from actions.kinds.cycle.routing.classify import Words, category_of, complexity_of
from actions.kinds.cycle.routing.rules import (
    Budget,
    Category,
    Complexity,
    Routing,
    Tier,
    TierName,
    model_of,
)

_LEVELS: tuple[Complexity, ...] = get_args(Complexity)
_COLUMNS: Mapping[Budget, tuple[int, int, int]] = {
    "economy": (0, 0, 1),
    "balanced": (0, 1, 2),
    "quality": (1, 2, 2),
}
"""The column of the table that a budget reads for each level."""


@dataclass(frozen=True)
class RoutedTask:
    category: Category
    complexity: int
    level: Complexity
    korean_ratio: float
    tier: TierName
    model: str | None
    """None for the agent's own default."""
    reasons: tuple[str, ...]


def route(
    text: str,
    routing: Routing,
    models: Mapping[TierName, Tier],
    *,
    category: Category | None = None,
    complexity: int | None = None,
    budget: Budget | None = None,
) -> RoutedTask:
    """What is given by keyword is taken in place of what the text or the settings would say."""
    _check(text, complexity)
    words = Words(text)
    ratio = words.korean_ratio

    if category:
        why = f"{category}, as given"
    elif ratio > routing.korean_ratio:
        category = "korean-nlp"
        why = f"{category}, since {ratio:.1%} of the letters are Korean"
        why += f" (over {routing.korean_ratio * 100:g}%)"
    else:
        category, why = category_of(words, routing.keywords)
    reasons = [f"category {why}"]

    if complexity is None:
        complexity, scores = complexity_of(text, words)
        reasons += [f"complexity {score}" for score in scores]
    else:
        reasons.append(f"complexity {complexity}, as given")
    rank = bisect_right((routing.medium_from, routing.high_from), complexity)
    reasons.append(
        f"level {_LEVELS[rank]}, at complexity {complexity}"
        f" (medium from {routing.medium_from}, high from {routing.high_from})"
    )

    budget = budget or routing.budget
    column = _COLUMNS[budget][rank]
    tier = routing.table[category][column]
    reasons.append(
        f"tier {tier}, from the {category} row and the {_LEVELS[column]} column ({budget} budget)"
    )
    model = model_of(tier, models)
    return RoutedTask(category, complexity, _LEVELS[rank], ratio, tier, model, tuple(reasons))


def _check(text: str, complexity: int | None) -> None:
    if len(text.encode(errors="replace")) > SIZE_LIMIT:
        raise Refusal(f"The task is over the limit of {SIZE_LIMIT // 10**6} MB", "Shorten it.")
    if not text.strip():
        raise Refusal("The task is empty", "Say what is to be done.")
    if complexity is not None and complexity < 0:
        raise Refusal("The complexity is below zero", "Give 0 or more.", str(complexity))
