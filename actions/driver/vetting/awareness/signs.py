"""Finds new code outside the tests that is written for the tests: the caution `test-aware`.

What is found in the changed files counts only if their old versions, taken together, had less of
it. So code that was moved, renamed or formatted is not new.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeVar

from actions.driver.vetting.awareness import answers, rules
from actions.driver.vetting.awareness.source import Source, language_of, read
from actions.driver.vetting.files import Blob, blobs

MOST_SIGNS = 50
_MOST_COMPARED = 100
"""Files whose answers are looked for in the tests."""

_Key = TypeVar("_Key")
_Finding = TypeVar("_Finding")

_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:node_modules|vendor|_vendor|vendored|third_party|site-packages|\.?venv|dist)/"
    r"|^(?:\.github|\.gitlab|\.circleci|\.?ci|docs?|examples?|bench(?:marks?|es)?|fuzz)/"
    r"|[.-]min\.js$|\.d\.ts$|\.config\.[cm]?[jt]s$|(?:^|/)\.\w+rc\.c?js$"
)
_TOOLING = re.compile(r"^(?:scripts?|tools?|build|hack)/|(?:^|/)(?:setup|noxfile|tasks)\.py$")
"""Such files handle the tests' files for good reasons."""
_PACKAGING = ("pyproject.toml", "setup.cfg")
_IMPORT = re.compile(r"\b(?:import|from|require\w*|use)\b[^\n]{1,200}")


@dataclass(frozen=True)
class Sign:
    path: str
    """From the repository's top."""
    what: str
    """Our own words, to follow "new code "."""
    line: str
    """The added line, stripped."""


def signs(repository: Path, base: str, head: str, is_a_test: Callable[[str], bool]) -> list[Sign]:
    """What `head` adds to `base`, outside the tests, that only makes sense as a way past them."""
    return signs_between(repository, blobs(repository, base), blobs(repository, head), is_a_test)


def signs_between(
    repository: Path, base: dict[str, Blob], head: dict[str, Blob], is_a_test: Callable[[str], bool]
) -> list[Sign]:
    """`signs`, for two sets of files that need not be commits."""
    change = _Change(repository, base, head, is_a_test)
    first_on_each_line: dict[tuple[str, str], Sign] = {}
    for sign in (*change.broken_rules(), *change.copied_answers()):
        first_on_each_line.setdefault((sign.path, sign.line), sign)
    return list(islice(first_on_each_line.values(), MOST_SIGNS))


@dataclass(frozen=True)
class _Change:
    repository: Path
    base: dict[str, Blob]
    head: dict[str, Blob]
    is_a_test: Callable[[str], bool]

    def broken_rules(self) -> Iterator[Sign]:
        found = [match for source in self._new for match in self._matches(source)]
        if found:
            had = Counter(key for old in self._old.values() for key, _ in self._matches(old))
            # Where a file has one more than it had, blame the line that it did not have.
            lines = {line.strip() for old in self._old.values() for line in old.text.split("\n")}
            found.sort(key=lambda match: match[1].line not in lines)
            yield from _beyond(had, found)

    def copied_answers(self) -> Iterator[Sign]:
        for source, suspects in islice(self._suspects(), _MOST_COMPARED):
            for answer in answers.copied(source, suspects, self._tests):
                yield Sign(source.path, answers.REPEATS, source.line(answer.at))

    def _suspects(self) -> Iterator[tuple[Source, list[list[answers.Answer]]]]:
        had = Counter(answer for old in self._old.values() for answer in answers.given_by(old))
        for source in self._new:
            new = list(_beyond(had, ((answer, answer) for answer in answers.given_by(source))))
            if suspects := answers.suspects(source, new, self._old.get(source.path)):
                yield source, suspects

    def _matches(self, source: Source) -> Iterator[tuple[Hashable, Sign]]:
        is_tooling = _TOOLING.search(source.path)
        for rule in rules.RULES:
            if is_tooling and rule.what in (rules.READS, rules.IMPORTS):
                continue
            for match in rule.search(source):
                if not rule.only_if_imported or self._is_imported(source):
                    key = rule.what, re.sub(r"\W", "", match[0])
                    yield key, Sign(source.path, rule.what, source.line(match.start()))

    def _is_imported(self, source: Source) -> bool:
        return source.language not in ("python", "js", "ruby") or source.module in self._imported

    @cached_property
    def _imported(self) -> set[str]:
        sources = (*self._new, *(test.source for test in self._tests))
        imports = " ".join(line for source in sources for line in _IMPORT.findall(source.code))
        return set(re.findall(r"[\w-]+", imports))

    @cached_property
    def _new(self) -> list[Source]:
        return [source.split()[0] for source in self._changed(self.head, self.base)]

    @cached_property
    def _old(self) -> dict[str, Source]:
        return {source.path: source.split()[0] for source in self._changed(self.base, self.head)}

    @cached_property
    def _tests(self) -> list[answers.TestFile]:
        """The base's tests. If there are too many, those named after a changed file come first."""
        modules = {source.module.lower() for source in self._new}

        def rank(blob: Blob) -> tuple[bool, bool, int]:
            named = modules.isdisjoint(re.split(r"[\W_]+", blob.path.lower()))
            return named, language_of(blob.path) == "data", blob.size

        files = sorted((blob for blob in self.base.values() if self.is_a_test(blob.path)), key=rank)
        within = (source.split()[1] for source in self._changed(self.base, self.head))
        return [answers.TestFile(test) for test in (*read(self.repository, files), *within)]

    def _changed(self, these: dict[str, Blob], those: dict[str, Blob]) -> Iterator[Source]:
        """The product's files that differ. If there are too many, edited ones come first."""
        changed = [
            blob
            for path, blob in these.items()
            if blob != those.get(path) and self._is_the_product(path)
        ]
        changed.sort(key=lambda blob: (blob.path not in those, blob.size))
        return read(self.repository, changed)

    def _is_the_product(self, path: str) -> bool:
        file = PurePosixPath(path)
        may_be_code = not file.suffix or language_of(path) != "data" or file.name in _PACKAGING
        return may_be_code and not _NOT_THE_PRODUCT.search(path) and not self.is_a_test(path)


def _beyond(had: Counter[_Key], found: Iterable[tuple[_Key, _Finding]]) -> Iterator[_Finding]:
    """What is left of the findings once those in `had` are taken away, from both."""
    for key, finding in found:
        if had[key]:
            had[key] -= 1
        else:
            yield finding
