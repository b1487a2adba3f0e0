"""What a task is about and how hard it looks, each with the reasons."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from actions.base.listing import first_few
from actions.kinds.cycle.routing import vocabulary
from actions.kinds.cycle.routing.rules import Category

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
