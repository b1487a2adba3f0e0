"""Finds new code outside the tests that is written for the tests: the caution `test-aware`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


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
    return []
