"""What a task is about and how hard it looks, each with the reasons."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

from actions.base.listing import first_few
from actions.kinds.cycle.routing import vocabulary
from actions.kinds.cycle.routing.rules import Category
from actions.kinds.cycle.routing.words import Words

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


def category_of(words: Words, own: Mapping[Category, Sequence[str]]) -> tuple[Category, str]:
    found = {category: _evidence(words, category, own) for category in vocabulary.TELLING}
    best = max(found, key=lambda category: sum(found[category].values()))
    if not found[best]:
        return "coding", "coding, since no word points to a category"
    return best, f"{best}, by the words: {_listed(list(found[best]))}"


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
        yield points * len(found), f"{name}: {_listed(found)}"


def _listed(terms: Sequence[str]) -> str:
    return first_few(terms, 6)
