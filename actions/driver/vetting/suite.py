"""Finds the owner's tests among the files that a branch changed, for a second proof with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from actions.driver.vetting.suite_files import Files
from actions.driver.vetting.suite_places import is_a_test

__all__ = ["Restored", "Suite", "is_a_test", "touched"]


@dataclass(frozen=True)
class Restored:
    path: str
    content: bytes | None = None
    after_setup: bool = False


@dataclass(frozen=True)
class Suite:
    restored: list[Restored]

    def excuses(self, output: str) -> bool:
        return False


def touched(
    repository: Path, base: str, head: str, cwd: str, command: Sequence[str], globs: Sequence[str]
) -> Suite:
    old, new = Files(repository, base), Files(repository, head)
    changed = [p for p in old.entries | new.entries if old.entries.get(p) != new.entries.get(p)]
    return Suite([Restored(path) for path in changed if is_a_test(path)])
