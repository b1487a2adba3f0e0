"""Finds the files that a proof's command names as its judges, and not as what they judge.

It follows the command through the base's scripts and recipes. Where a file could be either, as in
`python x.py`, its name, its text and what becomes of its output decide.
"""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise
from posixpath import basename, dirname, join, normpath, splitext

from actions.driver.vetting.files import Files
from actions.driver.vetting.suite import places
from actions.driver.vetting.suite.shell import Command, Makefile, commands_in

_KEYWORDS = {"if", "then", "elif", "else", "do", "while", "until", "!", "{", "export", "local"}
_WRAPPERS = {"env", "exec", "time", "timeout", "nice", "nohup", "command", "xvfb-run", "xargs"}
_WRAPPERS |= {"npx", "bunx", "uvx", "cross-env", "c8", "nyc", "uv", "poetry", "pdm", "pipenv"}
_WRAPPERS |= {"hatch", "bundle", "stdbuf"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "source", "."}
_INTERPRETERS = {"python", "pypy", "coverage", "node", "tsx", "ts-node", "ruby", "perl", "php"}
_RUNNERS = {"pytest", "py.test", "unittest", "doctest", "nose", "mocha", "tap", "tape", "rspec"}
_RUNNERS |= {"bats", "prove", "behave", "cram", "jasmine"}
_FILTERING_RUNNERS = {"jest", "vitest", "ava", "playwright"}
"""These fail on a file without tests, and do not mind one that is missing."""
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"}
_INSPECTORS = {"grep", "egrep", "rg", "test", "[", "[[", "wc", "ls", "stat"}
_LINTERS = {"ruff", "mypy", "flake8", "pylint", "black", "pyright", "eslint", "prettier", "tsc"}
_LINTERS |= {"shellcheck", "py_compile", "compileall"}
_BUILDERS = {"go", "cargo", "mvn", "mvnw", "gradle", "gradlew", "rake"}
"""Their arguments are packages and tasks, and their tests are in the usual places."""
_RECIPES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}

_LOADS_A_FILE = {"-c", "--config", "--rcfile", "--config-file", "-p", "-r", "--require", "--import"}
_LOADS_A_FILE |= {"--loader", "--test-reporter", "--env-file", "--file", "--setupFiles"}
_TAKES_A_VALUE = _LOADS_A_FILE | {"--cov", "--source", "--rootdir", "--ignore", "--deselect", "-k"}
_TAKES_A_VALUE |= {"-m", "-W", "-X", "-I", "-o", "-t", "--include", "--omit", "--project", "--with"}

_CHECKS = r"tests?|checks?|cases|specs?|expected|goldens?|want(ed)?|answers(?!\.py|\.js$)"
_RUNS_CHECKS = r"|t|ci|qa|verify|validate|accept(ance)?|regress(ion)?|smoke|suite|harness|proof"
_NAMES_A_CHECK = re.compile(rf"(?i)(^|[_./-])({_CHECKS})([_./-]|$)|(^|/)t\.\w+$")
_NAMES_A_CHECKER = re.compile(rf"(?i)(^|[_./-])({_CHECKS}{_RUNS_CHECKS}|grader?)([_./-]|$)")
_NAMES_A_PRODUCT = re.compile(r"(^|/)(app|main|__main__|cli|index|server)(\.\w+)?$")
_JUDGES = re.compile(
    r"\b(assert\w*|pytest|unittest|node:test|jest|mocha|expected|FAIL|PASS)\b|--test\b"
    r"|\b(diff|cmp|grep -q\w*|make|(npm|go|cargo) test) |\bexit\(.*[!=]="
)
_LITERAL = re.compile(r"""["']([\w./*-]+)["']|^\s*(?:from|import) ([\w.]+)""", re.MULTILINE)
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTEST_SETTING = re.compile(
    r"^(testpaths|python_files|addopts)\s*=\s*(\[[^]]*\]|.*(?:\n[ \t]+.*)*)", re.MULTILINE
)
_JS_SETTINGS = ("package.json", "@(jest|vitest|vite).config.*", ".mocharc*")
_JS_SETTING = re.compile(
    r"""\b(?:setupFiles\w*|globalSetup|require|file)["']?:\s*(\[[^]]*\]|\S+)"""
)
_VARIABLE = re.compile(r"\$\{?(\w+)(?::-([^}]*))?\}?")
_DEEPEST, _LONGEST_WORD = 12, 1 << 14


@dataclass(frozen=True)
class _Place:
    """Where a command is run."""

    folder: str
    depth: int = 0
    """0 for the command that gives the proof its status, and more the further it is from that."""


class Named:
    """What a proof's command names, by paths from the repository's top."""

    def __init__(self, base: Files, head: Files, cwd: str, command: Sequence[str]) -> None:
        self.tests: set[str] = set()
        """Scripts, tests, their data, and files whose presence would make a runner do nothing."""
        self.awaited: set[str] = set()
        """Tests that the base lacks, and without which the command would stop before the rest."""
        self.inspected: set[str] = set()
        """Files that must have their additions: those that `grep` searches, and new programs."""
        self.with_tests_inside: set[str] = set()
        """Source files that a runner is given."""
        self.runs_doctests = False
        self._base, self._head = base, head
        self._followed: set[tuple[str, ...]] = set()
        self._variables: dict[str, str] = {"PWD": "."}
        self._command(Command([*command]), _Place(cwd))

    def _script(self, text: str, place: _Place, own_folder: str = ".") -> None:
        start = place
        commands = commands_in(text, own_folder)
        for command in commands:
            command.words = [part for word in command.words for part in self._expanded(word)]
            if command.words[:1] in (["cd"], ["pushd"]):
                entered = (_path(at, command.words[-1]) for at in (place, start))
                folder = next((path for path in entered if path in self._base.folders), None)
                place = start if folder is None else replace(place, folder=folder)
            else:
                is_last = command is commands[-1]
                self._command(command, replace(place, depth=place.depth or int(not is_last)))

    def _expanded(self, word: str) -> list[str]:
        """A word with the variables that the scripts have set so far."""
        value = _VARIABLE.sub(lambda used: self._variables.get(used[1], used[2] or used[0]), word)
        value = value[:_LONGEST_WORD]
        return value.split() if _VARIABLE.fullmatch(word) else [value]

    def _command(self, command: Command, place: _Place) -> None:
        words = self._unwrapped(command.words)
        if not words or place.depth > _DEEPEST:
            return
        command = replace(command, words=words)
        program, *arguments = words
        name = program if program == "." else re.sub(r"[\d.]+$", "", basename(program))
        self.runs_doctests |= any("doctest" in word for word in words)
        if "/" in program:
            self._executed(program, command, place)
        if name in _INSPECTORS:
            self._inspector(arguments, place)
        elif name in _RUNNERS | _FILTERING_RUNNERS or (name == "node" and "--test" in arguments):
            self._runner(name, arguments, place)
        elif name in _RECIPES:
            self._make(name, arguments, place)
        elif name in _PACKAGE_MANAGERS:
            self._package_script(arguments, place)
        elif name in _SHELLS:
            self._shell(arguments, command, place)
        elif name in _INTERPRETERS:
            self._interpreter(name, arguments, command, place)
        elif name in ("diff", "cmp"):
            self._comparison(arguments, command, place)
        elif name not in _LINTERS | _BUILDERS:
            self._mentioned([*arguments, *command.inputs], place)

    def _unwrapped(self, words: list[str]) -> list[str]:
        """A command without the keywords, variables and launchers before its program."""
        for position, word in enumerate(words):
            if assigned := re.fullmatch(r"(\w+)=(.*)", word, re.DOTALL):
                self._variables[assigned[1]] = assigned[2]
            elif basename(word) in _WRAPPERS:
                rest = words[position + 1 :]
                while rest and re.fullmatch(r"-.*|[\d.]+[smh]?|run|exec", rest[0]):
                    rest = rest[2:] if rest[0] in _TAKES_A_VALUE else rest[1:]
                return self._unwrapped(rest)
            elif word not in _KEYWORDS:
                return words[position:]
        return []

    def _shell(self, arguments: list[str], command: Command, place: _Place) -> None:
        operands = list(dropwhile(re.compile(r"[-+].*|pipefail|errexit").fullmatch, arguments))
        options = arguments[: len(arguments) - len(operands)]
        if operands and any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options):
            self._script(operands[0], place)
        elif "-n" not in options:
            for script in (operands or command.inputs)[:1]:
                self._executed(script, command, place, is_shell=True)
            self._mentioned([*operands[1:], *command.inputs], place)

    def _interpreter(self, name: str, words: list[str], command: Command, place: _Place) -> None:
        if name == "node" and not {"-c", "--check"}.isdisjoint(words):
            return
        if "--run" in words:
            self._package_script(words, place)
        options, operands = _parsed(words[1:] if name == "coverage" else words, in_order=True)
        self._loaded(options, place)
        if module := dict(options).get("-m"):
            if module in _RUNNERS | _LINTERS | _INTERPRETERS | {"nose2", "tox", "nox"}:
                self._shadowed(module, place)
                self._command(replace(command, words=[module, *operands]), place)
                return
            operands = [self._module(module, place), *operands]
        if operands and not {"-c", "-e", "-p"} & {*words[: -len(operands)]}:
            self._executed(operands[0], command, place)
        self._mentioned([*operands[1:], *command.inputs], place)

    def _executed(
        self, word: str, command: Command, place: _Place, *, is_shell: bool = False
    ) -> None:
        path = _path(place, word)
        path = next((file for file in (path, f"{path}.js") if file in self._base), path)
        if self._base.is_a_link(path):
            self.tests.add(path)
            path = normpath(join(dirname(path), self._base.text(path)))
        is_a_checker = places.is_a_test(path) or _NAMES_A_CHECKER.search(normpath(word))
        if path not in self._base:
            if path in self._head and is_a_checker:
                can_be_empty = not command.is_read and word != command.words[0]
                (self.awaited if can_be_empty else self.inspected).add(path)
            return
        text = self._base.text(path)
        is_sourced = command.words[0] in (".", "source")
        is_doubtful = place.depth > 0 and not is_sourced and not _JUDGES.search(text)
        is_product = _looks_shipped(path) or (not is_a_checker and (command.is_read or is_doubtful))
        if is_product or not self._is_new(path, place.folder):
            return
        self.tests.add(path)
        inside = replace(place, depth=place.depth + 1)
        if is_shell or path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text):
            self._script(text, inside, own_folder=f"//{dirname(path)}")
            return
        self.runs_doctests |= "doctest" in text
        for literal, module in _LITERAL.findall(text):
            for at in (inside, replace(inside, folder=dirname(path))):
                self._mentioned([literal or self._module(module, at), f"{literal}.js"], at)

    def _runner(self, name: str, arguments: list[str], place: _Place) -> None:
        if name in ("pytest", "py.test"):
            arguments = [*arguments, *self._pytest_settings(place)]
        if name == "unittest":  # Its -p is a pattern, and its -c takes no value.
            arguments = [word for word in arguments if word not in ("-p", "-c")] + ["test*.py"]
        if name in ("jest", "vitest", "mocha"):
            self._loaded([("--require", file) for file in self._preloaded(place)], place)
        if name in ("pytest", "py.test", "unittest", "doctest"):
            self._shadowed_library(place)
        options, operands = _parsed(arguments)
        self._loaded(options, place)
        for operand in operands:
            word = operand.partition("::")[0]
            paths = self._matching(word, place) or self._matching(self._module(word, place), place)
            for path in paths:
                self._given(path, is_needed=name in _RUNNERS or name == "node")

    def _given(self, path: str, *, is_needed: bool) -> None:
        """Take a file or a folder that a test runner is given."""
        if path in self._base:
            is_source = places.is_code(path) and not places.is_a_test(path) and _looks_shipped(path)
            is_in_doubt = path.endswith(".py") and not _NAMES_A_CHECKER.search(path)
            (self.with_tests_inside if is_source or is_in_doubt else self.tests).add(path)
        elif path in self._base.folders:
            if self._holds_only_tests(path):
                self.tests.update(self._base.under(path), self._head.under(path))
        elif not places.in_a_product_folder(path) or places.is_a_test(path):
            added = [path] if path in self._head else self._head.under(path)
            cases = [file for file in added if places.is_a_case(file)]
            (self.awaited if is_needed else self.tests).update(cases)

    def _holds_only_tests(self, folder: str) -> bool:
        """Whether a folder is a suite, as `checks`, and not a product with tests, as `src`."""
        if not folder or places.in_a_product_folder(folder):
            return False
        if _NAMES_A_CHECKER.search(basename(folder)):
            return True
        files = self._base.under(folder)
        cases = [basename(file) for file in files if places.is_a_case(file)]
        others = {basename(f) for f in files if places.is_code(f) and not places.is_a_test(f)}
        subjects = {re.sub(r"^test[_-]|[._-](test|spec)(?=\.)", "", case) for case in cases}
        is_a_product = others & {*subjects, "__init__.py", "index.js", "index.ts"}
        return len(cases) > len(others) and not is_a_product

    def _pytest_settings(self, place: _Place) -> list[str]:
        """What the base's settings add to pytest's command."""
        words: list[str] = []
        for file in _PYTEST_SETTINGS:
            for key, value in _PYTEST_SETTING.findall(self._base.text(_path(place, file))):
                found = re.findall(r"""[^\s"',\[\]]+""", value)
                if key != "python_files":
                    words += found
                    continue
                named = (path for name in found for path in self._matching(f"**/{name}", place))
                self.tests.update(named)
        self.runs_doctests |= "--doctest-modules" in words
        return words

    def _preloaded(self, place: _Place) -> list[str]:
        """The files that the base's settings have a JavaScript runner load before the tests."""
        files = (path for name in _JS_SETTINGS for path in self._matching(name, place))
        values = (value for file in files for value in _JS_SETTING.findall(self._base.text(file)))
        return re.findall(r"[\w./-]+", " ".join(values).replace("<rootDir>", "."))

    def _loaded(self, options: list[tuple[str, str]], place: _Place) -> None:
        """Take the settings, plug-ins and preloaded files that options name."""
        for option, value in options:
            if option in _LOADS_A_FILE:
                names = (value, f"{value}.js", f"{value}.rb", self._module(value, place))
                paths = (_path(place, name) for name in names)
                self.tests.update(path for path in paths if not _looks_shipped(path))

    def _shadowed(self, module: str, place: _Place) -> None:
        """Take new files that `python -m` would run in place of an installed tool."""
        path = _path(place, module)
        if f"{path}.py" not in self._base and path not in self._base.folders:
            self.tests.update([f"{path}.py", f"{path}.pyc", *self._head.under(path)])

    def _shadowed_library(self, place: _Place) -> None:
        """Take new modules that have a standard one's name, unless the project imports them."""
        for module in sys.stdlib_module_names:
            path = _path(place, f"{module}.py")
            if path in self._head and path not in self._base:
                others = [file for file in self._head.matching("**/*.py") if file != path]
                self._head.load(others)
                imports = re.compile(rf"^\s*(from|import) {module}\b", re.MULTILINE)
                if not any(imports.search(self._head.text(file)) for file in others):
                    self.tests.add(path)

    def _make(self, name: str, arguments: list[str], place: _Place) -> None:
        files, goals = list(_RECIPES[name]), []
        words = iter(arguments)
        for word in words:
            option = re.fullmatch(r"(-C|-f|--directory|--file|--makefile|--justfile)=?(.*)", word)
            if option and option[1] in ("-C", "--directory"):
                place = replace(place, folder=_path(place, option[2] or next(words, ".")))
            elif option:
                files = [option[2] or next(words, "")]
            elif not re.search(r"^-|=|^\d+$", word):
                goals.append(word)
        if not self._is_new(name, place.folder, *files, *goals):
            return
        makefile = Makefile()
        present = [path for file in files if (path := _path(place, file)) in self._base]
        self.tests.update(_path(place, file) for file in files)
        for path in present[:1]:
            self._read(makefile, path, place, {path})
        for target, script in makefile.reached_from(goals).items():
            path = _path(place, target)
            if path not in self._base and script:  # As a file, it would be "up to date".
                self.tests.add(path)
                if path not in self._base.folders and _NAMES_A_CHECK.search(target):
                    self.tests.update(self._head.under(path))
            self._script(script, replace(place, depth=place.depth + 1))

    def _read(self, makefile: Makefile, path: str, place: _Place, seen: set[str]) -> None:
        for word in makefile.read(self._base.text(path)):
            for included in set(self._matching(word, place)) - seen:
                seen.add(included)
                self.tests.add(included)
                self._read(makefile, included, place, seen)

    def _package_script(self, arguments: list[str], place: _Place) -> None:
        for option, folder in pairwise(arguments):
            if option in ("--prefix", "-C", "--dir", "--cwd", "-w", "--workspace"):
                place = replace(place, folder=_path(place, folder))
        scripts: dict[str, object] = {}
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            manifest = self._base.text(_path(place, "package.json")).removeprefix("\ufeff")
            scripts = dict(json.loads(manifest)["scripts"])
        wanted = ["test" if word == "t" else word for word in arguments]
        patterns = [f"{when}{word}" for word in wanted for when in ("pre", "", "post")]
        called = [name for name in scripts if any(fnmatchcase(name, p) for p in patterns)]
        for name in called:
            if self._is_new("package.json", place.folder, name):
                self._script(str(scripts[name]), replace(place, depth=place.depth + 1))
        if not called:  # As in `yarn jest checks`.
            self._command(Command(["npx", *arguments]), replace(place, depth=place.depth + 1))

    def _comparison(self, arguments: list[str], command: Command, place: _Place) -> None:
        """Take the one committed file that something made during the proof is compared with."""
        operands = [word for word in arguments if not word.startswith("-")]
        self._mentioned(operands, place)
        paths = (_path(place, word) for word in operands)
        committed = [path for path in paths if path in self._base or path in self._head]
        is_given = command.after and command.after.words[0] in ("echo", "printf")
        if len(committed) == 1 and not is_given and not _looks_shipped(committed[0]):
            self.tests.update(path for path in committed if path in self._base)

    def _inspector(self, arguments: list[str], place: _Place) -> None:
        self.inspected.update(path for word in arguments for path in self._matching(word, place))
        for option, file in pairwise(arguments):
            if re.fullmatch(r"-[a-zA-Z]*f", option):
                self._mentioned([file], place)

    def _mentioned(self, words: Sequence[str], place: _Place) -> None:
        """Take the files and folders of the base whose names say that they serve a check."""
        for word in words:
            is_a_sample = word.endswith((".in", ".out", ".ok", ".exp")) and "*" in word
            if is_a_sample or _NAMES_A_CHECK.search(normpath(word)):
                for path in self._matching(word, place):
                    files = [path] if path in self._base else self._base.under(path)
                    self.tests.update(file for file in files if not _looks_shipped(file))
                    if is_a_sample:
                        twins = f"//{splitext(path)[0]}.*"
                        self.tests.update(f for f in self._matching(twins, place) if _is_data(f))

    def _matching(self, word: str, place: _Place) -> list[str]:
        """The files and folders, of either commit that a word names. A variable is a `*`."""
        path = _path(place, re.sub(r"\$\{[^}]*\}|\$\w+", "*", word))
        commits = (self._base, self._head)
        if any(path in files or path in files.folders for files in commits):
            return [path]
        if not re.search(r"[*?[]", path) or not re.search(r"\w", path.removeprefix(place.folder)):
            return []
        return [*dict.fromkeys(match for files in commits for match in files.matching(path))]

    def _module(self, name: str, place: _Place) -> str:
        """The file of a Python module. What follows it, such as a class, is dropped."""
        parts = name.split(".")
        stems = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
        files = (f"{stem}{end}" for stem in stems for end in (".py", "/__main__.py"))
        return next((f for f in files if _path(place, f) in self._base), f"{stems[0]}.py")

    def _is_new(self, *step: str) -> bool:
        """Whether a script or a recipe is met for the first time. They may call one another."""
        is_new = step not in self._followed
        self._followed.add(step)
        return is_new


def _path(place: _Place, word: str) -> str:
    """A word as a path from the repository's top, which `//` stands for."""
    path = normpath(word[2:].lstrip("/") if word.startswith("//") else join(place.folder, word))
    return "" if path == "." else path


def _parsed(
    words: Sequence[str], *, in_order: bool = False
) -> tuple[list[tuple[str, str]], list[str]]:
    """Options with their values, and operands. `in_order`, a script or module ends the options."""
    options, operands = [], []
    rest = iter(words)
    for word in rest:
        option, has_value, value = word.partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif has_value or option in _TAKES_A_VALUE:
            options.append((option, value if has_value else next(rest, "")))
        if in_order and (operands or option == "-m"):
            operands += rest
    return options, operands


def _looks_shipped(path: str) -> bool:
    is_named_so = places.in_a_product_folder(path) or _NAMES_A_PRODUCT.search(path)
    return bool(is_named_so) and not _NAMES_A_CHECK.search(dirname(path))


def _is_data(path: str) -> bool:
    return not places.is_code(path) and not path.endswith(".sh")
