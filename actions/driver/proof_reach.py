"""Finds out beforehand that a proof can start in a worktree, and would test that worktree.

No reading of a command is complete. This knows the usual ways back into the owner's checkout: a
path, a link, a search path, and a Python environment that has the project installed from there.
"""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from actions.base.git import listed
from actions.driver.outcome import Failure
from actions.driver.worktree import Worktree
from store.cause import Cause

_PROBE = Path(__file__).with_name("import_probe.py").read_text()
_PROBE_WITHIN, _MOST_NAMES, _LONGEST_SCRIPT = 60, 2000, 1 << 16

_WORD = re.compile(r"""[^\s"'`;&|()<>=:,@]+""")
_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_RUNS_TESTS = re.compile(r"(python|pypy|pytest|py\.test|nose2|coverage|behave|trial)[\d.-]*")
_PICKS_ITS_OWN = {"activate", "uv", "pdm", "hatch", "pipenv", "pixi", "conda", "tox", "nox"}
"""With one of these, a program's name is not looked up on the PATH that we know."""
_FINDS_ITS_FOLDER = re.compile(r"dirname|\$\{0%|BASH_SOURCE|__file__|import\.meta")
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_OWN_ENVIRONMENT = "Have setup make a .venv with pip install -e, and run the proof from that"


class Reach:
    """Tells which programs and files a command would reach from a worktree."""

    def __init__(self, tree: Worktree, cwd: Path, environment: Mapping[str, str]) -> None:
        self._tree = tree
        self._cwd = cwd
        self._environment = {**environment, "PWD": str(cwd)}

    def check_it_can_start(self, argv: Sequence[str]) -> None:
        if self._find(argv[0]):
            return
        name = os.path.basename(argv[0])
        if "/" in argv[0] and not os.path.isabs(argv[0]):
            name = argv[0]
            why = "is not in its worktree, or not executable: commit it, or have setup make it"
        else:
            why = "was not found: install it, or give its full path"
        raise Failure(Cause.SETUP, f"its proof command {name} {why}")

    def check_it_stays_inside(self, argv: Sequence[str]) -> None:
        """Raise if a proof command would reach the owner's checkout."""
        self.check_its_imports(argv)
        program = self._find(argv[0])
        script = _text_of(program) if program and self._is_project(program) else ""
        if _FINDS_ITS_FOLDER.search(script) or str(self._tree.repository) in script:
            raise _tests_the_checkout(
                f"it runs {os.path.basename(argv[0])} there", "Write its path from cwd"
            )
        entered = [word for before, word in pairwise(self._words(argv)) if before == "cd"]
        for word in (*argv[1:], *_WORD.findall(" ".join(argv[1:])), *entered):
            if (path := self._path_in(word)) and self._is_project(path):
                raise _tests_the_checkout(f"it names {path.name} there", "Write its paths from cwd")
        for entry in self._environment.get("NODE_PATH", "").split(os.pathsep):
            if entry and self._is_project(self._cwd / entry):
                raise _tests_the_checkout("NODE_PATH leads there", "Write it from cwd")
        modules = self._cwd / "node_modules"
        for link in (*modules.glob("*"), *modules.glob("@*/*")):
            if link.is_symlink() and self._is_project(link):
                raise _tests_the_checkout(
                    f"node_modules/{link.name} links there", "Have setup run npm ci"
                )

    def check_its_imports(self, argv: Sequence[str]) -> None:
        for python in dict.fromkeys(self._pythons(argv)):
            for name, place, source in self._imports_of(python):
                if self._is_project(Path(place)):
                    raise _tests_the_checkout(f"Python imports {name} from there", _OWN_ENVIRONMENT)
                if source and self._is_a_stale_copy(name, Path(place), source):
                    what = f"its proof would test an installed copy of {name}, not the worktree"
                    raise Failure(Cause.SETUP, f"{what}. {_OWN_ENVIRONMENT}")

    def shares_an_install(self, setup: Sequence[str], argv: Sequence[str]) -> bool:
        """Whether the proof's Python imports from whichever worktree was set up last."""
        words = set(self._words(setup))
        is_editable = "install" in words and not words.isdisjoint({"-e", "--editable"})
        return is_editable and not all(
            python.is_relative_to(self._tree.path) for python in self._pythons(argv)
        )

    def _is_project(self, path: Path) -> bool:
        """Whether git tracks the path in the checkout. A tool installed there is harmless."""
        path, checkout = Path(os.path.realpath(path)), self._tree.repository
        state = self._tree.owner.path.parents[1].resolve()
        if not path.is_relative_to(checkout) or (state != checkout and path.is_relative_to(state)):
            return False
        return bool(listed(checkout, "ls-files", "--", f":(literal){path}"))

    def _is_a_stale_copy(self, name: str, place: Path, source: str) -> bool:
        folder = Path(unquote(urlsplit(source).path)).resolve()
        is_ours = folder.is_relative_to(self._tree.path.resolve()) or self._is_project(folder)
        is_overruled = (self._cwd / name).is_dir() or (self._cwd / f"{name}.py").exists()
        return is_ours and not is_overruled and "site-packages" in place.parts

    def _path_in(self, word: str) -> Path | None:
        home = self._environment.get("HOME", "~")
        word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, word)
        return Path(word) if os.path.isabs(word) and os.path.exists(word) else None

    def _find(self, program: str) -> Path | None:
        """As a child's start does: what is relative, on the PATH too, begins at its folder."""
        search_path = self._environment.get("PATH", os.defpath)
        folders = [""] if "/" in program else search_path.split(os.pathsep)
        files = (self._cwd / folder / program for folder in folders)
        return next((file for file in files if shutil.which(str(file))), None)

    def _words(self, argv: Sequence[str]) -> list[str]:
        """The words of a command, and of the scripts and recipes that it names."""
        words = [*argv, *_WORD.findall(" ".join(argv))]
        recipes = [file for word in words for file in _RECIPES.get(os.path.basename(word), ())]
        named = dict.fromkeys(self._path_in(word) or self._cwd / word for word in words + recipes)
        scripts = (_text_of(file) for file in named if file.suffix not in (".py", ".js"))
        return words + [word for script in scripts for word in _WORD.findall(script)]

    def _pythons(self, argv: Sequence[str]) -> Iterator[Path]:
        words = self._words(argv)
        names = [os.path.basename(word) for word in words]
        if "poetry" in names and (active := self._environment.get("VIRTUAL_ENV")):
            yield Path(active, "bin/python")
        named = [self._path_in(word) or self._cwd / word for word in words if "bin/" in word]
        pythons = [python for file in named if (python := _python_of(file))]
        yield from pythons
        if not pythons and not _PICKS_ITS_OWN & set(names):
            bare = [argv[0], *filter(_RUNS_TESTS.fullmatch, words)]
            programs = filter(None, map(self._find, dict.fromkeys(bare)))
            for program in programs:
                if python := _python_of(program) or self._by_env(program):
                    yield python

    def _by_env(self, script: Path) -> Path | None:
        called = re.match(r"#!\s*/usr/bin/env\s+(python[\d.]*)", _text_of(script))
        return self._find(called[1]) if called else None

    def _imports_of(self, python: Path) -> list[tuple[str, str, str | None]]:
        files = sorted(listed(self._tree.path, "ls-files", "*.py"), key=lambda f: f.count("/"))
        parts = (part for file in files for part in file.removesuffix(".py").split("/"))
        if names := [*dict.fromkeys(filter(str.isidentifier, parts))][:_MOST_NAMES]:
            with suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
                said = subprocess.check_output(
                    [python, "-B", "-c", _PROBE, *names],
                    cwd=self._cwd,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    timeout=_PROBE_WITHIN,
                )
                return list(map(tuple, json.loads(said.splitlines()[-1])))
        return []


def _python_of(program: Path) -> Path | None:
    """The Python behind a program: itself, its shebang's, or that of an `activate`."""
    if _PYTHON.fullmatch(program.name) or program.name == "activate":
        python = program.with_name("python") if program.name == "activate" else program
        return python if os.path.exists(python) else None
    head = "\n".join(_text_of(program).splitlines()[:2])  # pip puts a long path on the second.
    named = re.search(r"""(?:^#!\s*|exec' ["']?)(/.*?/(?:python|pypy)[\d.]*)(?:["'\s]|$)""", head)
    return Path(named[1]) if named else None


def _text_of(file: Path) -> str:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as content:
                head = content.read(_LONGEST_SCRIPT)
            return "" if b"\0" in head else os.fsdecode(head)
    return ""


def _tests_the_checkout(how: str, remedy: str) -> Failure:
    reason = f"its proof would test your checkout, not the worktree: {how}. {remedy}"
    return Failure(Cause.SETUP, reason)
