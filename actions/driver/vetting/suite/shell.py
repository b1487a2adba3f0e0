"""Reads shell scripts and Makefiles far enough to tell which commands they would start.

Nothing is run, and no text is refused: what cannot be understood is passed over.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""\#.*
    | (?P<redirection> &?\d*(?:>&|>>?|<<<|<<-?|<) )
    | (?P<end> \|\||&&|[|;&()\n] )
    | (?P<word> (?: "(?:\\.|[^"\\])*" | '[^']*' | \\. | [^\s"';&|()<>\\] )+ )""",
    re.VERBOSE,
)
_QUOTING = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)""")
_OWN_FOLDER = re.compile(r"\$\(dirname [^()]*(?:\$\{?0|BASH_SOURCE)[^()]*\)|\$\{0%/\*\}")
_WHERE_IT_IS = re.compile(r"""\$\(cd (?:-- )?"?([^\s"()]+)"?[^()]*pwd[^()]*\)""")
_SUBSTITUTION = re.compile(r"[$<]\(((?:[^()]|\([^()]*\))*)\)|`([^`]*)`")
_SHOWS_ITS_INPUT = {"tee", "tail", "head", "cat"}

_MAKE_VARIABLE = re.compile(r"(?:export |override )?([\w.-]+)\s*([:?+]*)=\s*(.*)")
_MAKE_REFERENCE = re.compile(r"(?<!\$)\$[({]([\w.-]+)[)}]")
_MAKE_RULE = re.compile(r"([^\s:#=][^:#=]*)::?([^;#=]*)(?:;(.*)|#.*)?")
_LONGEST_LINE = 1 << 14


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """The files after `<`."""
    is_read: bool = False
    """Whether its output is taken up by a file or another command, which then does the judging."""
    after: "Command | None" = None
    """The command whose output is piped into it."""


def commands_in(script: str, own_folder: str = ".") -> list[Command]:
    """The simple commands of a shell script, without their quotes."""
    script = _OWN_FOLDER.sub(lambda _: own_folder, _joined(script))
    script = _WHERE_IT_IS.sub(r"\1", script)
    commands = list(_simple_commands(_SUBSTITUTION.sub("$_", script)))
    for inner in _SUBSTITUTION.findall(script):
        for command in _simple_commands("".join(inner)):
            command.is_read = True
            commands.append(command)
    return commands


def _simple_commands(script: str) -> Iterator[Command]:
    command, redirection = Command(), ""
    for token in _TOKEN.finditer(f"{script}\n"):
        if token["word"]:
            word = _QUOTING.sub(lambda quoted: "".join(quoted.groups("")), token["word"])
            if not redirection:
                command.words.append(word)
            elif redirection == "<":
                command.inputs.append(word)
            elif redirection in (">", ">>", "1>", "&>") and word != "/dev/null":
                command.is_read = True
            redirection = ""
        elif token["redirection"]:
            redirection = token["redirection"]
        elif token["end"] and command.words:
            if command.after and command.words[0] not in _SHOWS_ITS_INPUT:
                command.after.is_read = True
            yield command
            command = Command(after=command if token["end"] == "|" else None)


def _joined(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\\\n", " ")


@dataclass
class Rule:
    needs: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class Makefile:
    """The rules of a Makefile. A justfile is near enough to be read as one."""

    def __init__(self) -> None:
        self.rules: dict[str, Rule] = {}
        self._variables = {"MAKE": "make", "CURDIR": ".", "PWD": ".", "CC": "cc", "CXX": "c++"}

    def read(self, text: str) -> Iterator[str]:
        """Take in a file, and yield each that it includes, for the caller to read at that point."""
        open_rules: list[Rule] = []
        for line in _joined(text).splitlines():
            if line[:1].isspace() and open_rules:
                for rule in open_rules:
                    rule.recipe.append(line.lstrip(" \t@+-"))
            elif variable := _MAKE_VARIABLE.fullmatch(line.strip()):
                name, how, value = variable.groups()
                before = self._variables.get(name, "") if how == "+" else ""
                self._variables[name] = f"{before} {value}".strip()
            elif included := re.match(r"[-s]?include\s+(.*)", line):
                yield from self._expanded(included[1]).split()
            elif found := _MAKE_RULE.fullmatch(self._expanded(line)):
                open_rules = [self.rules.setdefault(name, Rule()) for name in found[1].split()]
                for rule in open_rules:
                    rule.needs += found[2].split()
                    rule.recipe += [found[3].lstrip(" @+-")] if found[3] else []

    def reached_from(self, goals: Sequence[str]) -> dict[str, str]:
        """The targets that making the goals involves, each with its recipe as a shell script."""
        waiting = [*goals] or [name for name in self.rules if not name.startswith(".")][:1]
        scripts: dict[str, str] = {}
        while waiting:
            if (rule := self.rules.get(name := waiting.pop())) and name not in scripts:
                waiting += rule.needs
                script = self._expanded("\n".join(rule.recipe))
                script = script.replace("$^", " ".join(rule.needs)).replace("$@", name)
                scripts[name] = script.replace("$<", "".join(rule.needs[:1])).replace("$$", "$")
        return scripts

    def _expanded(self, text: str) -> str:
        for _ in range(5):  # A variable may refer to itself.
            if len(text) < _LONGEST_LINE:
                text = _MAKE_REFERENCE.sub(lambda used: self._variables.get(used[1], ""), text)
        return text
