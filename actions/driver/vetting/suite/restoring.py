"""Finds the owner's tests among the files that a branch changed, for a second proof with them.

Added tests are taken away too, since one can patch the others or end the run. What cannot be put
back is not seen: Rust's doctests, and the inline tests of a source file that was deleted or moved.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname, relpath

from actions.base.globs import guarded
from actions.driver.vetting.files import Files
from actions.driver.vetting.suite import inline, manifests, places, support
from actions.driver.vetting.suite.command import Named
from actions.driver.vetting.suite.places import is_a_test

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_A_TEST_FAILED = re.compile(
    r"""\b[1-9]\d*\ (failed|failing|errors?|failures?)\b | ^\s*not\ ok\b | ^[#ℹ]\ fail\ [1-9]
    | ^(FAILED|ERROR|FAIL:|---\ FAIL:)\ (?!Required) | AssertionError
    | (Failures|Errors):\ [1-9]""",
    re.MULTILINE | re.VERBOSE,
)
_NOTHING_TO_RUN = re.compile(
    r"""no\ tests\ ran | ^=*\ ?\d+\ deselected\ in | no\ test(s|\ files)\ (were\ )?(found|executed)
    | no\ tests\ (to\ run|matching) | no\ test\ (specified|target\ named) | missing\ script:
    | no\ rule\ to\ make\ target\ [^,\n]*$ | no\ makefile\ found | could\ not\ read\ package\.json
    | ^could\ not\ find\ '""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
_TOO_LITTLE_COVERAGE = re.compile(
    r"coverage failure: total|required test coverage.* not reached|coverage.* (does )?not me+t"
    r"|below the expected minimum coverage",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(r"no such file|not found|can(no|')t (open|find)", re.IGNORECASE)

_CHANGES_WITH_A_NEW_TEST = re.compile(r"\s*$|\s*(import|from|use|\.PHONY)\b|.*\brequire\(")
_WEAKENS = re.compile(
    r"skip|xfail|deselect|ignore|omit|exclude|fail.under|threshold|\.only|todo|exit\(|exit 0"
    r"|def pytest_(collect|runtest|pyfunc|session)|no.cov|\[(run|report)\]|coverage/"
    r"|^\s*(if .*)?return\W*$",
    re.IGNORECASE,
)
_DEFINES_A_TEST = re.compile(r"^\s*(async )?(def test|class Test|class .*TestCase)|^assert ", re.M)


@dataclass(frozen=True)
class Restored:
    path: str
    """From the repository's top."""
    content: bytes | None = None
    """None for exactly what the base has, which may be nothing."""
    after_setup: bool = False
    """Set-up needs the branch's version, for its dependencies."""


@dataclass(frozen=True)
class Suite:
    restored: list[Restored]
    """The most telling first. Empty if the branch touches no test."""
    weakens_nothing: bool = False
    """Whether the branch only adds to the owner's tests, or there were none."""
    added: Sequence[str] = ()

    def excuses(self, output: str) -> bool:
        """Whether the second proof failed only for want of the tests that the branch added."""
        output = _COLOUR.sub("", output)
        if not self.weakens_nothing or _A_TEST_FAILED.search(output):
            return False
        if _NOTHING_TO_RUN.search(output) or _TOO_LITTLE_COVERAGE.search(output):
            return True
        missed = "\n".join(filter(_NOT_FOUND.search, output.splitlines()))
        return any(basename(path) in missed for path in self.added)


def touched(
    repository: Path, base: str, head: str, cwd: str, command: Sequence[str], globs: Sequence[str]
) -> Suite:
    """What to put back for the second proof. `cwd` is from the top, and `globs` from `cwd`."""
    return _Branch(Files(repository, base), Files(repository, head), cwd, command, globs).suite()


class _Branch:
    def __init__(
        self, base: Files, head: Files, cwd: str, command: Sequence[str], globs: Sequence[str]
    ) -> None:
        self._base, self._head = base, head
        self._cwd = cwd = "" if cwd == "." else cwd
        paths = sorted(base.entries.keys() | head.entries.keys())
        self._changed = [path for path in paths if base.entries.get(path) != head.entries.get(path)]
        self._named = Named(base, head, cwd, command)
        self._support = support.among(self._changed, base)
        from_cwd = {relpath(f"/{path}", f"/{cwd}"): path for path in self._changed if globs}
        self._listed = {from_cwd[path] for path in guarded(from_cwd, globs)}
        exceptions = [glob[1:] for glob in globs if glob.startswith("!")]
        self._excepted = {from_cwd[path] for path in guarded(from_cwd, exceptions)}

    def suite(self) -> Suite:
        for files in (self._base, self._head):
            files.load(filter(self._may_be_read, self._changed))
        restored = [found for path in self._changed if (found := self._restored(path))]
        restored.sort(key=lambda found: (found.path not in self._base, self._only_adds(found.path)))
        had_tests = any(map(places.is_a_case, self._base.entries)) or any(
            found.path in self._base and not _sets_up(found.path) for found in restored
        )
        return Suite(
            restored,
            not had_tests or all(self._only_adds(found.path) for found in restored),
            [found.path for found in restored if found.path not in self._base],
        )

    def _may_be_read(self, path: str) -> bool:
        return self._may_hold_tests(path) or _sets_up(path) or self._looks_like_a_test(path)

    def _restored(self, path: str) -> Restored | None:
        if path in self._listed:
            return Restored(path)
        if path in self._excepted or (path in self._named.inspected and self._only_adds(path)):
            return None
        if path in self._named.awaited:
            return Restored(path, b"")
        if manifests.is_a_manifest(basename(path)) and not places.in_a_test_folder(path):
            return self._manifest(path)
        if path in self._support or (self._looks_like_a_test(path) and not self._is_product(path)):
            return Restored(path)
        return self._source(path) if self._may_hold_tests(path) else None

    def _manifest(self, path: str) -> Restored | None:
        old, new, name = self._base.text(path), self._head.text(path), basename(path)
        is_late = name == "setup.py" and path in self._head  # Any line may name a dependency.
        if not self._can_be_spliced(path):
            return Restored(path, after_setup=is_late)
        if (text := manifests.restored(name, old, new)) == new:
            return None
        return Restored(path, None if text == old else os.fsencode(text), is_late)

    def _source(self, path: str) -> Restored | None:
        if not self._can_be_spliced(path):
            return Restored(path) if path in self._named.with_tests_inside else None
        old, new = self._base.text(path), self._head.text(path)
        if path.endswith(".rs"):
            text = inline.rust_restored(old, new)
        else:
            is_given = path in self._named.with_tests_inside
            text = inline.python_restored(old, new) if is_given else new
            text = inline.doctests_restored(old, text) if self._named.runs_doctests else text
        return None if text == new else Restored(path, None if text == old else os.fsencode(text))

    def _can_be_spliced(self, path: str) -> bool:
        commits = (self._base, self._head)
        is_odd = any(files.is_a_link(path) or files.is_too_long(path) for files in commits)
        return path in self._head and not is_odd

    def _may_hold_tests(self, path: str) -> bool:
        is_run = self._named.runs_doctests or path in self._named.with_tests_inside
        return path.endswith(".rs") or (path.endswith(".py") and is_run)

    def _looks_like_a_test(self, path: str) -> bool:
        from_cwd = path.removeprefix(f"{self._cwd}/")
        is_usual = is_a_test(path) or (from_cwd != path and is_a_test(from_cwd))
        return is_usual or path in self._named.tests or path in self._listed

    def _is_product(self, path: str) -> bool:
        """Whether a file only has a test's name, as a package's own tools for testing do."""
        if path in self._named.tests:
            return False
        if path.endswith(".pth"):  # PyTorch names its models so.
            return "\0" in self._head.text(path) or self._head.is_too_long(path)
        if not path.endswith(".py") or path not in self._base or places.is_a_setting(path):
            return False
        package, found, _ = path.partition("/test/")
        if found and f"{package}/__init__.py" in self._base:
            return not any(map(places.is_a_case, self._base.under(f"{package}/test")))
        is_in_a_package = f"{dirname(path)}/__init__.py" in self._base
        is_named_so = places.is_a_case(path) and not places.in_a_test_folder(path)
        return is_named_so and is_in_a_package and not _DEFINES_A_TEST.search(self._base.text(path))

    def _only_adds(self, path: str) -> bool:
        """Whether a file keeps all its lines but imports, and gains none that turns a test off."""
        if path not in self._base and not _sets_up(path):
            return True
        if not self._can_be_spliced(path):
            return False
        old, new = self._lines(self._base, path), self._lines(self._head, path)
        rest = iter(new)
        is_kept = all(line in rest for line in old if not _CHANGES_WITH_A_NEW_TEST.match(line))
        return is_kept and not any(map(_WEAKENS.search, {*new} - {*old}))

    @staticmethod
    def _lines(files: Files, path: str) -> list[str]:
        if manifests.is_a_manifest(name := basename(path)):
            return sorted(manifests.rules(name, files.text(path)))
        return files.text(path).splitlines()


def _sets_up(path: str) -> bool:
    return places.is_a_setting(path) or manifests.is_a_manifest(basename(path))
