"""Habits that did no harm while nobody read a line's exit status, and that now bend its result."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from actions.crontab import shell
from actions.crontab.reading import CrontabEntry
from actions.crontab.shell import Tokens

Pitfall = Literal["percent", "background", "dash", "pipe", "list", "flock", "redirection"]

_MINDS_ITS_STATUS = re.compile(r"\$\?|\b(set -\w*e|exit|then|do|esac)\b")
_ONLY_PREPARES = re.compile(r"(cd|\.|source|export|set|umask|ulimit|sleep|date|echo)( .*)?|\w+=\S*")
_ONLY_TELLS = re.compile(r"(\S*/)?(true|:|echo|logger|mailx?|curl|wget)( .*)?")
_GIVES_UP_AT_ONCE = re.compile(r"(\S*/)?flock( -\S+)* (-[a-z]*n[a-z]*|--nonblock|--nb) .*")
_ERRORS_TO_A_FILE = re.compile(r"[2&]>>? ?[^&> ]|>>? ?[^&> ]+ 2>&1")
_QUOTED = re.compile(r"""[\\'"`]|\$[({]""")


def of(entry: CrontabEntry) -> Iterator[Pitfall]:
    """Guesses, since only a shell can read a line in full."""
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
    if not _MINDS_ITS_STATUS.search(bare) and any(_hides(s, *pair) for s, pair in joints):
        yield "list"
    if any(map(_GIVES_UP_AT_ONCE.fullmatch, commands)):
        yield "flock"
    if _ERRORS_TO_A_FILE.search(bare):
        yield "redirection"


def _parts(tokens: Tokens) -> tuple[list[str], list[str]]:
    """Its commands, with `_` for what is quoted, and the signs between them."""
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
