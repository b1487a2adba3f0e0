"""What the programs in cron lines are for: to run another, to test a condition, or to prepare."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from actions.crontab import shell

SHELLS = re.compile(r"(ba|da|z|k|mk|a)?sh")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
PREPARE = {"cd", ".", "source", "export", "unset", "set", "umask", "ulimit", "sleep"}
LOOK = {"acpi", "cal", "cat", "date", "df", "echo", "lsblk", "mount", "netstat", "ps", "ss", "who"}
"""Read-only programs that may feed a test, as in `mount | grep -q /mnt`."""
LIST = {"ls", "stat"}
"""Programs that count as tests only where nobody wants what they print."""
NOT_FOUND = 127

_HIGHEST_FOR_NO = {
    **dict.fromkeys(("test", "[", "[[", "((", "expr", "cmp", "grep", "which"), 1),
    **dict.fromkeys(("pgrep", "pidof", "findmnt", "on_ac_power", "stat", "diff"), 1),
    "ls": 2,
    **dict.fromkeys(("systemctl is-active", "systemctl is-enabled"), 4),
    "mountpoint": 32,
    **dict.fromkeys(("command -v", "command -V", "type", "hash"), NOT_FOUND),
}
_EXPECTS_NO_FILE = re.compile(r"-[EFGPhilnqvwx]*s[EFGPhilnqvwx]*|--no-messages")
_ACTS_ON_A_FIND = re.compile(r"-(delete|exec|ok|fls|fprint).*")
_COMPARISON = re.compile(r"\(\(.*([=!<>]=|%).*\)\)")
_SYSTEM_FOLDERS = {"", "/bin", "/sbin", "/usr/bin", "/usr/sbin"}


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A program that runs another, which is named after its own options and operands."""

    options: str = ""
    """The options that take the next word as their value."""
    operands: int = 0
    runs_a_line: bool = False
    """Its `-c` is followed by a line for a shell."""
    code_option: str = "-"
    """A pattern for the options with which it runs code that is in no script."""


_WRAPPERS = {
    **dict.fromkeys(("chronic", "cronic", "command", "nocache", "nohup", "setsid"), Wrapper()),
    **dict.fromkeys(("run-one", "run-this-one", "npx", "busybox"), Wrapper()),
    **dict.fromkeys(("bundle exec", "pipenv run", "poetry run"), Wrapper()),
    **dict.fromkeys(("chrt", "envdir", "setlock", "taskset"), Wrapper(operands=1)),
    "doas": Wrapper("-u -C"),
    "env": Wrapper("-u --unset -C --chdir -S --split-string"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w --wait --timeout -E --conflict-exit-code", 1, runs_a_line=True),
    "ionice": Wrapper("-c --class -n --classdata"),
    "nice": Wrapper("-n --adjustment"),
    "runuser": Wrapper("-s --shell -g --group", 1, runs_a_line=True),
    "stdbuf": Wrapper("-i -o -e"),
    "su": Wrapper("-s --shell -g --group", 1, runs_a_line=True),
    "sudo": Wrapper("-u --user -g --group -p --prompt -h --host -C -D --chdir -R -T -U -r -t"),
    "systemd-cat": Wrapper("-t --identifier -p --priority"),
    "systemd-inhibit": Wrapper("--what --who --why --mode"),
    "time": Wrapper("-f --format -o --output"),
    "timeout": Wrapper("-k --kill-after -s --signal", 1),
    "uv run": Wrapper("--directory --project --env-file --with --python -p"),
    "xvfb-run": Wrapper("-n -s -e -f -w -p"),
}
_INTERPRETERS = {
    SHELLS: Wrapper("-o -O --rcfile", runs_a_line=True, code_option="-[a-z]*s[a-z]*|-"),
    re.compile(r"(python|pypy)[\d.]*"): Wrapper("-W -X", code_option="-[A-Za-z]*c|-"),
    re.compile(r"php[\d.]*"): Wrapper("-c -d", code_option="-r"),
    re.compile(r"(perl|ruby|node|nodejs|Rscript)[\d.]*"): Wrapper(
        "-I -r --require", code_option=r"-\w*[eE]|--eval|-p|-"
    ),
    re.compile("java"): Wrapper("-cp -classpath"),
}
_BEFORE_A_LINE = re.compile(r"-[a-z]*c[a-z]*|--command")


@dataclass(frozen=True, slots=True)
class Target:
    """What a command comes to run, behind its variables, wrappers and interpreter."""

    position: int
    """The index among the command's words."""
    is_a_line: bool = False
    """That word is a whole line for a shell, as after `sh -c`."""
    is_given_code: bool = False
    """That word is an interpreter with no script, as in `perl -e`."""


def name_of(word: str) -> str:
    return "((" if _COMPARISON.fullmatch(word) else os.path.basename(shell.unquoted(word))


def system_name_of(word: str) -> str:
    """A system program's name. Empty for the owner's script, which may be called `./test`."""
    is_the_systems = os.path.dirname(shell.unquoted(word)) in _SYSTEM_FOLDERS
    return name_of(word) if is_the_systems else ""


def highest_for_no(words: Sequence[str]) -> int | None:
    """For a test, the highest exit code that means "no", and not that the test itself broke."""
    if (first := _past_the_variables(words, 0)) == len(words):
        return None
    name, arguments = system_name_of(words[first]), words[first + 1 :]
    if name == "grep" and any(map(_EXPECTS_NO_FILE.fullmatch, arguments)):
        return 2
    said = [word for word in arguments if word not in ("-q", "--quiet", "--user")][:1]
    return _HIGHEST_FOR_NO.get(name) or _HIGHEST_FOR_NO.get(" ".join([name, *said]))


def only_looks(words: Sequence[str]) -> bool:
    """Whether the command changes nothing, and so may feed a test."""
    name = system_name_of(words[0])
    if name == "find":
        return not any(_ACTS_ON_A_FIND.fullmatch(shell.unquoted(word)) for word in words)
    return name in LOOK or bool(highest_for_no(words))


def target_of(words: Sequence[str]) -> Target | None:
    """None for a command that only sets variables."""
    target, at = None, 0
    while (at := _past_the_variables(words, at)) < len(words):
        target, name = Target(at), name_of(words[at])
        if (with_its_verb := " ".join([name, *words[at + 1 : at + 2]])) in _WRAPPERS:
            name, at = with_its_verb, at + 1
        interpreter = next(
            (each for names, each in _INTERPRETERS.items() if names.fullmatch(name)), None
        )
        if not (wrapper := interpreter or _WRAPPERS.get(name)):
            break
        first, at = at + 1, _past_the_options(words, at + 1, wrapper)
        options = words[first:at]
        if wrapper.runs_a_line and any(map(_BEFORE_A_LINE.fullmatch, options)) and words[at:]:
            return Target(at, is_a_line=True)
        if interpreter:
            has_code = any(re.fullmatch(interpreter.code_option, word) for word in options)
            return (
                Target(target.position, is_given_code=True)
                if has_code or not words[at:]
                else Target(at)
            )
    return target


def _past_the_variables(words: Sequence[str], at: int) -> int:
    while at < len(words) and ASSIGNMENT.fullmatch(shell.unquoted(words[at])):
        at += 1
    return at


def _past_the_options(words: Sequence[str], at: int, wrapper: Wrapper) -> int:
    operands, with_a_value = wrapper.operands, wrapper.options.split()
    while at < len(words):
        word = words[at]
        if word.startswith("-"):
            at += _takes_the_next_word(word, with_a_value)
        elif operands and not (wrapper.runs_a_line and _BEFORE_A_LINE.fullmatch(words[at - 1])):
            operands -= 1
        else:
            break
        at += 1
    return min(at, len(words))


def _takes_the_next_word(option: str, with_a_value: Sequence[str]) -> bool:
    """`-u` does, and so does `-iu`. In `-uroot`, the value has come already."""
    takers = [at for at, letter in enumerate(option) if f"-{letter}" in with_a_value]
    return option in with_a_value or (option[:2] != "--" and takers[:1] == [len(option) - 1])
