"""Habits that were harmless while nobody read a line's exit status, and now distort its result."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from actions.crontab import conditions, programs, shell
from actions.crontab.reading import CrontabEntry
from actions.crontab.shell import Tokens

Pitfall = Literal[
    "percent",
    "background",
    "dash",
    "pipe",
    "list",
    "flock",
    "redirection",
    "guard",
    "test",
    "watchdog",
]

_HANDLES_ITS_STATUS = re.compile(r"\$\?|\b(set -\w*e|exit|then|do|esac)\b")
_ONLY_PREPARES = re.compile(r"(cd|\.|source|export|set|umask|ulimit|sleep|date|echo)( .*)?|\w+=\S*")
_ONLY_TELLS = re.compile(r"(\S*/)?(true|:|echo|logger|mailx?|curl|wget)( .*)?")
_GIVES_UP_AT_ONCE = re.compile(r"(\S*/)?flock( -\S+)* (-[a-z]*n[a-z]*|--nonblock|--nb) .*")
_ERRORS_TO_A_FILE = re.compile(r"[2&]>>? ?[^&> ]|>>? ?[^&> ]+ 2>&1")
_PROBES = {"ping", "ping6", "nc"}
_PASSES_WHILE_IT_RUNS = re.compile(
    r"(\bif|&&|;) (!|\[+ -z) [^;]{0,40}\b(pgrep|pidof|ps) [^;]{0,200}(; then|\|\| exit 0)"
    r"|\b(pgrep|pidof|ps) [^;]{0,200}&& exit( 0)?;"
)
_QUOTED = re.compile(r"""[\\'"`]|\$[({]""")


def of(entry: CrontabEntry) -> Iterator[Pitfall]:
    """The line's pitfalls. They are guesses, since only a shell can read a line in full."""
    if entry.stdin:
        yield "percent"
    commands, separators = _parts(shell.read(entry.command))
    bare = " ; ".join(commands)
    joints = list(zip(separators, pairwise(commands), strict=True))
    if "&" in separators and not any(command.split()[:1] == ["wait"] for command in commands):
        yield "background"
    if "&>" in bare and os.path.basename(os.path.realpath(entry.variables["SHELL"])) == "dash":
        yield "dash"
    if {"|", "|&"} & {*separators} and "pipefail" not in bare:
        yield "pipe"
    if not _HANDLES_ITS_STATUS.search(bare) and any(_hides(s, *pair) for s, pair in joints):
        yield "list"
    if any(map(_GIVES_UP_AT_ONCE.fullmatch, commands)):
        yield "flock"
    if _ERRORS_TO_A_FILE.search(bare):
        yield "redirection"


def of_its_tests(written: str, imported: str) -> Iterator[Pitfall]:
    """What a line's tests still do to its result, once its guards have been rewritten."""
    if any(
        operator == "&&" and conditions.finds_it_down(test, job)
        for test, operator, job in _last_branches(shell.read(written))
    ):
        yield "watchdog"
    tokens = shell.read(imported)
    branches = [*_last_branches(tokens)]
    if any(operator == "&&" for _, operator, _ in branches):
        yield "guard"
    jobs = [job for _, operator, job in branches if operator == "||"]
    if _PASSES_WHILE_IT_RUNS.search(imported[: shell.LONGEST_READ]):
        jobs.append(tokens)
    if not all(_is_a_remedy(job) for job in jobs):
        yield "test"


def _last_branches(tokens: Tokens) -> Iterator[tuple[Tokens, str, Tokens]]:
    """Each test whose own status can be the line's, the sign after it, and the job behind it."""
    lists, _ = shell.split(tokens, {";"})
    commands, operators = shell.split(next(filter(None, reversed(lists)), []), {"&&", "||"})
    if len(operators) > 1 and operators[-1] == "||" and conditions.only_fails(commands[-1]):
        commands, operators = commands[:-1], operators[:-1]
    job = commands[-1]
    if not conditions.is_a_test(job):
        for test, operator in zip(reversed(commands[:-1]), reversed(operators), strict=True):
            if operator != operators[-1]:
                break
            if _may_be_a_test(test):
                yield test, operator, job
    if inside := _inside(job):
        yield from _last_branches(inside)


def _may_be_a_test(tokens: Tokens) -> bool:
    """Judged by the last program, which may be behind a pipe or a wrapper."""
    words = [[], *shell.commands(tokens)][-1]
    words = words[target.position :] if (target := programs.target_of(words)) else []
    is_a_probe = bool(words) and programs.system_name_of(words[0]) in _PROBES
    return is_a_probe or bool(programs.highest_for_no(words))


def _inside(command: Tokens) -> Tokens:
    """The end of a group or an `if`, or the line for `sh -c`."""
    bare = [token for token in command if token.kind != "redirection"]
    if not (bare and shell.is_clear(bare)):
        return []
    if bare[-1].is_one_of({")", "}", "fi"}):
        return shell.split(bare[1:-1], {"then", "else"})[0][-1]
    words = shell.words(bare)
    target = programs.target_of(words) if len(words) == len(bare) else None
    if not (target and target.is_a_line):
        return []
    return shell.read(shell.unquoted(words[target.position]).replace("\\$", "$"))


def _is_a_remedy(job: Tokens) -> bool:
    """Whether the job fixes or reports what its test found, so that a true test means all well."""
    name = programs.system_name_of(next(shell.commands(job), [""])[0])
    only_tells = name in ("echo", "printf", "logger", "mail", "mailx", "true", ":", "exit")
    return only_tells or conditions.only_fails(job) or conditions.starts_a_service(job)


def _parts(tokens: Tokens) -> tuple[list[str], list[str]]:
    """A line's commands, with `_` for what is quoted, and the operators between them."""
    commands: list[list[str]] = [[]]
    separators = []
    for token in tokens:
        if token.is_one_of({*"(){}"}):
            continue
        if token.kind == "operator":
            separators.append(token.text)
            commands.append([])
        else:
            plain, *quoted = _QUOTED.split(token.text, maxsplit=1)
            commands[-1].append(f"{plain}_" if quoted else plain)
    return [*map(" ".join, commands)], separators


def _hides(separator: str, before: str, after: str) -> bool:
    if separator == "||":
        return bool(_ONLY_TELLS.fullmatch(after))
    return separator == ";" and bool(before and after) and not _ONLY_PREPARES.fullmatch(before)
