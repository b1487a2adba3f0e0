"""A task's text as words, in which terms can be looked up."""

import re
import unicodedata
from collections.abc import Iterable

_HANGUL = "\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3"
_KOREAN = re.compile(f"[{_HANGUL}]+")
_WORD = re.compile(rf"[{_HANGUL}]+|[^\W_{_HANGUL}]+(?:\+\+|#)?")
"""A change of script ends a word, since Korean hangs its particles on English words too."""


class Words:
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
