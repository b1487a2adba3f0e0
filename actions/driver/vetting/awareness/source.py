"""Source files out of commits, in a form that patterns can search in any of our languages.

An agent wrote them, so every step is bounded, whatever they hold. None needs to parse.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path, PurePosixPath

from actions.driver.vetting.files import Blob, contents

LARGEST_FILE = 500_000
MOST_BYTES = 4_000_000
"""Of one call of `read`."""

_SUFFIXES = {
    "python": "py pyw pyx pth",
    "js": "js mjs cjs jsx ts mts cts tsx vue svelte",
    "go": "go",
    "rust": "rs",
    "c": "c h cc cpp cxx hpp cs java kt scala swift",
    "ruby": "rb",
    "shell": "sh bash zsh bats",
}
_LANGUAGES = {f".{end}": name for name, ends in _SUFFIXES.items() for end in ends.split()}
_INTERPRETERS = {"python": "python", "node": "js", "ruby": "ruby", "sh": "shell"}

# Each closing mark is optional, so that no match fails and is tried again further on.
_DOUBLE, _SINGLE = r'"(?:[^"\\\n]|\\.)*"?', r"'(?:[^'\\\n]|\\.)*'?"
_TRIPLE = r'""".*?(?:"""|\Z)' + r"|'''.*?(?:'''|\Z)"
_BACKTICK, _CHARACTER = r"`(?:[^`\\]|\\.)*`?", r"'(?:[^'\\\n]|\\[^\n]\w{0,8})'"
_REGEX = r"(?:(?<=[(=,:!])|(?<=[=,:&|] )|(?<=return ))/(?:[^/\\\n]|\\[^\n]){1,200}/"
_HASH, _SLASHES = r"#[^\n]*", r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_COMMENTS_AND_STRINGS = {
    "python": (_HASH, _TRIPLE, _DOUBLE, _SINGLE),
    "js": (_SLASHES, _DOUBLE, _SINGLE, _BACKTICK, _REGEX),
    "go": (_SLASHES, _DOUBLE, _CHARACTER, r"`[^`]*`?"),
    "rust": (_SLASHES, r'(?<=r#)".*?(?:"(?=#)|\Z)', r'"(?:[^"\\]|\\.)*"?', _CHARACTER),
    "c": (_SLASHES, _TRIPLE, _DOUBLE, _CHARACTER),
    "ruby": (_HASH + r"|^=begin.*?(?:^=end|\Z)", _DOUBLE, _SINGLE),
    "shell": (r"(?<!\S)" + _HASH, _DOUBLE, _SINGLE),
    "data": (r"(?<!\S)" + _HASH, _DOUBLE, _SINGLE),
}
_LEXERS = {
    language: re.compile(f"(?P<comment>{comment})|{'|'.join(strings)}", re.DOTALL | re.MULTILINE)
    for language, (comment, *strings) in _COMMENTS_AND_STRINGS.items()
}
_RUST_TESTS = re.compile(
    r"#\[cfg\((?:all\()?test\b[^\n]{0,80}?\](?:\s*#\[[^\n]{0,200})?\s*(?:pub\S{0,9} )?mod \w+\s*\{"
    r"|#\[(?:\w+::)?test\][^{;]{0,300}\{"
)
_DOCTEST = re.compile(r"^[ \t]*>>> [^\n]*\n(?:(?![ \t]*>>>)[^\n]*\n)?", re.MULTILINE)


def language_of(path: str, text: str = "") -> str:
    """The language of a file, by its suffix or its `#!` line. Anything else is "data"."""
    if suffix := PurePosixPath(path).suffix:
        return _LANGUAGES.get(suffix, "data")
    first = text[:100].partition("\n")[0] if text.startswith("#!") else ""
    return next((name for word, name in _INTERPRETERS.items() if word in first), "data")


def pattern(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern for `Source.code`.

    In it, a space is optional white space, `"` is any quote, and `…` is a short part of a line.
    """
    text = "|".join(alternatives).replace(" ", r"\s*").replace('"', "[\"'`]")
    return re.compile(text.replace("…", r"[^\n]{0,120}?"), re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @cached_property
    def language(self) -> str:
        return language_of(self.path, self.text)

    @cached_property
    def module(self) -> str:
        """The name by which other code imports this file."""
        path = PurePosixPath(self.path)
        stands_for_its_folder = path.stem in ("__init__", "index", "mod")
        return (stands_for_its_folder and path.parent.name) or path.stem

    @cached_property
    def code(self) -> str:
        """The text without comments, docstrings and empty lines. Spaces in a row become one."""
        return "".join(line for _, line in self._lines)

    @cached_property
    def bare(self) -> str:
        """`code`, with each string as `"___"` of the same length."""

        def blank(string: re.Match[str]) -> str:
            return f'"{"_" * (len(string[0]) - 2)}"'[: len(string[0])]

        return _LEXERS[self.language].sub(blank, self.code)

    def row(self, offset: int) -> int:
        """Which line of `code` holds an offset."""
        return min(bisect_right(self._ends, offset), len(self._ends) - 1)

    def line(self, offset: int) -> str:
        """The line of the text that holds an offset of `code`."""
        return self._written[self._lines[self.row(offset)][0]].strip()[:300]

    def closing(self, offset: int, reach: int = LARGEST_FILE) -> int:
        """The offset after the bracket that closes the one at `offset`."""
        depth = 0
        for bracket in re.compile(r"[][(){}]").finditer(self.bare, offset, offset + reach):
            depth += 1 if bracket[0] in "([{" else -1
            if depth <= 0:
                return bracket.end()
        return min(offset + reach, len(self.bare))

    def split(self) -> tuple["Source", "Source"]:
        """The product's part of this file, and its own tests: Rust's, or doctests."""
        if self.language == "python":
            examples = "".join(_DOCTEST.findall(self.text))
            return self, Source(self.path, examples)
        product, tests = self._written.copy(), [""] * len(self._written)
        end = 0
        while self.language == "rust" and (start := _RUST_TESTS.search(self.bare, end)):
            end = self.closing(start.end() - 1)
            first, last = (self._lines[self.row(at)][0] for at in (start.start(), end - 1))
            for number in range(first, last + 1):
                product[number], tests[number] = "", self._written[number]
        if not end:
            return self, Source(self.path, "")
        return Source(self.path, "\n".join(product)), Source(self.path, "\n".join(tests))

    @cached_property
    def _written(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _lines(self) -> list[tuple[int, str]]:
        code = _LEXERS[self.language].sub(self._without_prose, self.text)
        lines = re.sub(r"[^\S\n]+", " ", code).split("\n")
        return [(number, f"{line.rstrip()}\n") for number, line in enumerate(lines) if line.strip()]

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(line) for _, line in self._lines))

    def _without_prose(self, token: re.Match[str]) -> str:
        is_prose = token["comment"] is not None
        if self.language == "python" and token[0].startswith(('"""', "'''")):
            before = self.text[max(token.start() - 200, 0) : token.start()].rstrip("r")
            starts_a_line = not before.rpartition("\n")[2].strip()
            is_prose = starts_a_line and not before.rstrip().endswith(("(", ",", "[", "\\"))
        return "\n" * token[0].count("\n") if is_prose else token[0]


def read(repository: Path, wanted: Iterable[Blob]) -> Iterator[Source]:
    """Read as many files as `MOST_BYTES` allows, in order, but none that is binary or minified."""
    chosen, room = [], MOST_BYTES
    for blob in wanted:
        if blob.mode.startswith("100") and blob.size <= min(room, LARGEST_FILE):
            chosen.append(blob)
            room -= blob.size
    for blob, content in zip(chosen, contents(repository, chosen), strict=True):
        is_minified = blob.size > 5000 + 300 * content.count(b"\n")
        if b"\0" not in content and not is_minified:
            yield Source(blob.path, content.decode("utf-8-sig", errors="replace"))
