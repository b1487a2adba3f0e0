"""From a task's text to what it is about and how hard it looks, and so to a tier and its model."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from actions.agents.cycle.routing import vocabulary
from actions.agents.cycle.routing.rules import (
    Budget,
    Category,
    Complexity,
    Routing,
    Tier,
    TierName,
    model_of,
)
from actions.base.owner_files import SIZE_LIMIT
from actions.base.phrases import first_few
from actions.base.refusal import Refusal

_LEVELS: tuple[Complexity, ...] = get_args(Complexity)
_COLUMNS: Mapping[Budget, tuple[int, int, int]] = {
    "economy": (0, 0, 1),
    "balanced": (0, 1, 2),
    "quality": (1, 2, 2),
}
"""The column of the table that a budget reads for each level."""
_HANGUL = "\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3"
_KOREAN = re.compile(f"[{_HANGUL}]+")
_WORD = re.compile(rf"[{_HANGUL}]+|[^\W_{_HANGUL}]+(?:\+\+|#)?")
"""A change of script ends a word, since Korean hangs its particles on English words too."""
_OWN, _TELLING, _HINTING = 5, 3, 1
_LENGTHS = (10, 16, 22, 28, 40, 80, 160)
_BREAK = re.compile(r"[,;.?!]\s|\n|\sand\s|(?:하고|하며|그리고|및)\s", re.IGNORECASE)
_SIGNS = (
    ("more than an edit", vocabulary.SUBSTANTIAL, 2, 1),
    ("wide reach", vocabulary.BROAD, 2, 3),
    ("hard subject", vocabulary.HARD, 2, 3),
    ("slight work", vocabulary.SMALL, -2, 1),
)
"""Each with the points for a term, and how many terms count."""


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


class Words:
    """A task's text as words, in which terms can be looked up."""

    def __init__(self, text: str) -> None:
        words = _split(text)
        self.count = len(words)
        self._line = f" {' '.join(words)} "

    @property
    def korean_ratio(self) -> float:
        """The share of the letters that are Hangul, a syllable being one letter."""
        letters = "".join(filter(str.isalpha, self._line))
        return sum(map(len, _KOREAN.findall(letters))) / len(letters) if letters else 0.0

    def among(self, terms: Iterable[str]) -> list[str]:
        """The terms that occur, each once however often it does."""
        return [
            term
            for term in dict.fromkeys(terms)
            if any(spelling in self._line for spelling in _spellings(term))
        ]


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


def _split(text: str) -> list[str]:
    # macOS may save a syllable as its parts. Composing comes last, when the accents are gone:
    # it takes quadratic time on a long run of them.
    return unicodedata.normalize("NFC", " ".join(_WORD.findall(text.casefold()))).split()


def _spellings(term: str) -> set[str]:
    phrase = " ".join(_split(term))
    if _KOREAN.search(phrase):  # Korean joins its words freely, and adds endings.
        return {phrase, phrase.replace(" ", "")}
    return {f" {phrase}"} if term.endswith("*") else {f" {phrase} ", f" {phrase}s "}


def category_of(words: Words, own: Mapping[Category, Sequence[str]]) -> tuple[Category, str]:
    found = {category: _evidence(words, category, own) for category in vocabulary.TELLING}
    best = max(found, key=lambda category: sum(found[category].values()))
    if not found[best]:
        return "coding", "coding, since no word points to a category"
    return best, f"{best}, by the words: {first_few(list(found[best]), 6)}"


def complexity_of(text: str, words: Words) -> tuple[int, list[str]]:
    scored = [(points, why) for points, why in _scores(text, words) if points]
    total = max(0, sum(points for points, _ in scored))
    return total, [f"{points:+} {why}" for points, why in scored]


def _evidence(
    words: Words, category: Category, own: Mapping[Category, Sequence[str]]
) -> dict[str, int]:
    found: dict[str, int] = {}
    for terms, points in (
        (own, _OWN),
        (vocabulary.TELLING, _TELLING),
        (vocabulary.HINTING, _HINTING),
    ):
        for term in words.among(terms.get(category, ())):
            found.setdefault(term, points)
    return found


def _scores(text: str, words: Words) -> Iterator[tuple[int, str]]:
    yield bisect_right(_LENGTHS, words.count), f"length: {words.count} words"
    clauses = sum(any(map(str.isalpha, part)) for part in _BREAK.split(text))
    yield min(clauses // 2, 4), f"clauses: {clauses}"
    for name, terms, points, most in _SIGNS:
        found = words.among(terms)[:most]
        yield points * len(found), f"{name}: {first_few(found, 6)}"
