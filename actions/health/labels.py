"""The label of a cron line that has no name: its program's base name. It goes to the chat."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

_SHELL = re.compile(r"(ba|da|z|k|a)?sh")
_BEFORE_A_SCRIPT = re.compile(r"-[a-z]*c[a-z]*")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_A_NAME = re.compile(r"[^\W\d][\w.+-]{0,39}|\d[\w.+-]{0,38}[^\W\d]")
_SEPARATOR = re.compile(r"[;&|\n]+")
_LEADS_TO_THE_PROGRAM = {"exec", "command", "time", "!"}
_ONLY_PREPARES = {"cd", "set", "export", "umask", "ulimit", "source", ".", "sleep", "test", "["}
_MAY_HIDE_A_SEPARATOR = re.compile(r"\$\(|`|<<|\$\{[^}]*[\s;&|]|\\[;&|]|['\"][;&|\n]+['\"]")


def label_of(argv: Sequence[str]) -> str:
    """Never an argument or a variable, which may be a secret. In doubt, it is the shell's name."""
    program = os.path.basename(argv[0]) if argv else ""
    if not _A_NAME.fullmatch(program):
        return "line"
    flags = next((n for n, word in enumerate(argv) if _BEFORE_A_SCRIPT.fullmatch(word)), len(argv))
    is_a_script = all(word.startswith("-") or word == "pipefail" for word in argv[1:flags])
    if _SHELL.fullmatch(program) and is_a_script and argv[flags + 1 :]:
        with suppress(ValueError):
            return _program_in(argv[flags + 1]) or program
    return program


def _program_in(script: str) -> str | None:
    first = None
    for words in _commands(script):
        while words and (_ASSIGNMENT.fullmatch(words[0]) or words[0] in _LEADS_TO_THE_PROGRAM):
            del words[0]
        name = os.path.basename(words[0]) if words else None
        if name in _ONLY_PREPARES:
            first = first or (name if name in ("sleep", "test") else None)
        elif name:
            is_a_keyword = name in ("if", "for", "while", "until", "case", "exit")
            return name if _A_NAME.fullmatch(name) and not is_a_keyword else first
    return first


def _commands(script: str) -> Iterator[list[str]]:
    """Up to where only a shell could tell a command from an argument."""
    if unclear := _MAY_HIDE_A_SEPARATOR.search(script):
        script = re.sub(r"""(["'][^"']*|\S*)$""", "", script[: unclear.start()], count=1)
    words = shlex.shlex(script, posix=True, punctuation_chars=";&|\n")
    words.whitespace, words.whitespace_split = " \t\r", True
    command: list[str] = []
    for word in words:
        if not _SEPARATOR.fullmatch(word):
            command.append(word)
        elif not (command and command[-1].endswith((">", "<"))):  # As in 2>&1.
            yield command
            command = []
    yield command
