"""Settings that load, but were written as for a shell. These are guesses, so they only warn.

No warning quotes the value of a variable.
"""

import difflib
import os
import re
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from actions.base import owner_files
from actions.base.masking import mask
from actions.base.values import Table
from actions.catalogue.action import Action
from bot.setup.checks.context import CheckContext
from bot.setup.diagnosis import Diagnosis

_SHELL = re.compile(r"(a|ba|da|k|mk|z|c|tc|fi)?sh|su|runuser|flock|script|sg")
_BEFORE_A_SCRIPT = re.compile(r"-[a-z]*c[a-z]*|--command")
_HANDS_ALL_TO_A_SHELL = re.compile(r"ssh|autossh|watch|parallel|tmux|pwsh")
_HAS_A_LANGUAGE = re.compile(
    r"[gmn]?awk|sed|[ef]?grep|rg|[jy]q|perl|php|ruby|node|python[\d.]*|envsubst"
)
"""Programs in whose own language `$` and `*` have a meaning."""
_TAKES_OPERATORS = re.compile(r"tr|expr|test|\[")
_BEFORE_A_SEPARATOR = re.compile(
    r"(cut|paste|xargs) -d|([gmn]?awk|psql) -F|(sort|join) -t|column -[so]|[ef]?grep -\w+"
    r"|\S+ -+\S*(sep|delim)\S*"
)
_BEFORE_A_PATTERN = re.compile(
    r"-i?(l?name|path|wholename|regex)|-[degx]"
    r"|--\S*(clude|glob|pattern|filter|match|ignore|domain|origin|host|name|tag|list)\S*"
)

_OPERATOR = re.compile(
    r"(\|[|&]?|&&?|;|<{1,3}|[\d&]?>>?(&[\d-])?)$|([\d&]?>>?|<)(?= ?([/~$]|\./|[a-z][\w.-]*$))[^>]*$"
)
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)|\$\(\w[^)]*\)|^`.+`$")
_GLOB = re.compile(r"(?!-)[\w./~{}@+-]*\*[\w./{}*?-]*|/[\w./ -]*\*[\w./*?-]*")
_PLAINLY_A_PATH = re.compile(r"(--[\w-]+=)?\$\{?\w+\}?/\S*|[\w./-]*/\*[\w.*-]*")
_ESCAPE = re.compile(r"\\%|^\\[;()]$")
_HOLDS_A_COMMAND = re.compile(r"(COMMAND|CMD|^PS\d)$")
_PLACEHOLDER = re.compile(r"(?<![$%@^{])\{ ?([A-Za-z_][\w-]*) ?\}")
_SET_BY_A_SHELL = frozenset({"HOME", "PATH", "USER", "PWD", "HOSTNAME"})
_USE_A_SHELL = 'run it in a shell: ["sh", "-c", "the whole line"]'


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    actions = context.settings.actions
    for name, action in actions.items():
        for diagnosis in [*_shell_habits(name, action), *_misspelt_choices(name, actions)]:
            yield diagnosis


def _shell_habits(name: str, action: Action) -> Iterator[Diagnosis]:
    from_file: dict[str, str] = {}
    with suppress(owner_files.UnreadableFile):  # The check of the programs reports that.
        from_file = action.read_env_file()
    known = {*_SET_BY_A_SHELL, *os.environ, *from_file, *action.env}
    filled = action.with_choices(action.first_choices)
    for who, command in ((name, filled.argv), (f"{name} (proof)", filled.proof.command)):
        yield from _in_a_command(who, command or [], known)
    for choice, values in action.choices.items():
        arguments = [*action.argv, *(action.proof.command or ())]
        begins_one = any(word.startswith(f"{{{choice}}}") for word in arguments)
        if begins_one and any(value.partition("/")[0] == "~" for value in values):
            text = f"{name}: the ~ in a value of choices.{choice} is not expanded"
            yield Diagnosis(
                "warning", text, f'Write whole paths, or move it out: "~/{{{choice}}}".'
            )
    places = [("proof.files", pattern) for pattern in filled.proof.files]
    for source, variables in (("env", filled.env), ("env_file", from_file)):
        plain = (item for item in variables.items() if not _HOLDS_A_COMMAND.search(item[0]))
        places += [(f"{variable} of its {source}", value) for variable, value in plain]
    for place, value in places:
        if written := _variable_in(value, known) or ("~" if re.search("(^|:)~/", value) else None):
            text = f"{name}: {written} in {place} is not expanded"
            yield Diagnosis("warning", text, "Write the whole value, such as the full path.")


def _in_a_command(who: str, command: Sequence[str], known: Collection[str]) -> Iterator[Diagnosis]:
    program = ""  # The first word, or a shell or an interpreter further on, as after `sudo`.
    script_follows = find_executes = False
    for before, word in pairwise(["", *command]):
        if script_follows and not word.startswith("-"):
            script_follows, program = False, ""
            continue
        name = os.path.basename(word)
        if _HANDS_ALL_TO_A_SHELL.fullmatch(name) and before not in ("-e", "--rsh"):
            return
        if not before or _SHELL.fullmatch(name) or _HAS_A_LANGUAGE.fullmatch(name):
            program = name
        script_follows |= bool(_SHELL.fullmatch(program) and _BEFORE_A_SCRIPT.fullmatch(word))
        find_executes |= word in ("-exec", "-execdir")
        if sign := _OPERATOR.match(word):
            is_meant = (
                (word == ";" and find_executes)
                or _TAKES_OPERATORS.fullmatch(program)
                or _BEFORE_A_SEPARATOR.fullmatch(f"{program} {before}")
                or before.endswith("grep")
            )
            if not is_meant:
                remedy = f"To redirect or to join commands, {_USE_A_SHELL}."
                yield _passed_on(who, sign[1] or sign[3], remedy)
        elif _HAS_A_LANGUAGE.fullmatch(program) and not _PLAINLY_A_PATH.fullmatch(word):
            continue
        elif written := _variable_in(word, known, any_in_capitals=True):
            is_home = written.strip("${}") == "HOME"
            instead = "Begin the argument with ~/" if is_home else "Write the value itself"
            yield _passed_on(who, written, f"{instead}, or {_USE_A_SHELL}.")
        elif escape := _ESCAPE.search(word):
            remedy = "Remove the backslash, which only a shell or a crontab needs."
            yield _passed_on(who, escape[0], remedy)
        elif _GLOB.fullmatch(word) and not (
            _BEFORE_A_PATTERN.fullmatch(before) or _TAKES_OPERATORS.fullmatch(program)
        ):
            remedy = (
                f"Unless the program reads patterns itself, name the folder, or {_USE_A_SHELL}."
            )
            yield _passed_on(who, word, remedy)


def _variable_in(text: str, known: Collection[str], any_in_capitals: bool = False) -> str | None:
    """A password may hold a `$`, so a bare name must be a known one, or begin a path."""
    for match in _VARIABLE.finditer(text):
        if not (match[1] or match[2]):
            return "$(…)" if match[0].startswith("$") else "`…`"
        if (
            match[1]
            or match[2] in known
            or (match.start() == 0 and text.startswith("/", match.end()))
            or (any_in_capitals and match[2].isupper() and len(match[2]) > 1)
        ):
            return match[0]
    return None


def _misspelt_choices(name: str, actions: Mapping[str, Action]) -> Iterator[Diagnosis]:
    """Other braces are common, as in borg's {now}: one must look like a choice that was meant."""
    action = actions[name]
    text = "\n".join(_texts_with_choices(action))
    for choice in action.choices:
        if f"${{{choice}}}" in text:
            warning = f"{name}: in ${{{choice}}} the choice is filled in, and the $ stays before it"
            yield Diagnosis("warning", warning, f"Write {{{choice}}}.")
    unused = [choice for choice in action.choices if f"{{{choice}}}" not in text]
    of_its_pipelines = {
        choice
        for other, pipeline in actions.items()
        if pipeline.choices and name in dict(pipeline.members(other, actions))
        for choice in pipeline.choices
    }
    for match in _PLACEHOLDER.finditer(text):
        if match[0][1:-1] in action.choices:
            continue
        alike = difflib.get_close_matches(match[1].lower(), action.choices, n=1, cutoff=0.75)
        meant = alike or (unused if action.argv else [])
        if meant or match[1] in of_its_pipelines:
            yield _unknown_choice(name, match[0][1:-1], meant)


def _texts_with_choices(action: Action) -> Iterator[str]:
    """The action's texts into which choices are filled, found by filling one in."""
    for text in _texts_in(action):
        for name in {match[0][1:-1] for match in _PLACEHOLDER.finditer(text)} | {*action.choices}:
            if f"{{{name}}}" in text and text not in _texts_in(action.with_choices({name: ""})):
                yield text
                break


def _texts_in(value: object) -> list[str]:
    if isinstance(value, Table | dict | list):
        parts = vars(value) if isinstance(value, Table) else value
        values = parts.values() if isinstance(parts, dict) else parts
        return [text for part in values for text in _texts_in(part)]
    return [str(value)]


def _unknown_choice(name: str, written: str, choices: Iterable[str]) -> Diagnosis:
    declare = f"declare actions.{name}.choices.{written}"
    known = " or ".join(f"{{{choice}}}" for choice in choices)
    remedy = f"Write {known}, or {declare}." if known else f"To have it replaced, {declare}."
    return Diagnosis("warning", f"{name}: {{{written}}} is no choice, so it stays as it is", remedy)


def _passed_on(who: str, written: str, remedy: str) -> Diagnosis:
    text = f'{who}: there is no shell, so the program gets "{mask(written):.80}" as it is'
    return Diagnosis("warning", text, remedy)
