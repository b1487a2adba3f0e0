"""Splits a shell line into its commands, without running or expanding any of it."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

LONGEST_READ = 10_000
_DEEPEST = 20

_BLANKS_AND_COMMENT = re.compile(r"[ \t]*(#.*)?", re.DOTALL)
_REDIRECTION = re.compile(r"(&>>?|\d*(<<<|>>|>&|<&|>\||<>|[<>](?!\()))[ \t]*")
_OPERATOR = re.compile(r"&&|\|\||\|&?|[;&)]|\((?!\()")
_QUOTES = "'\""
_EXPANSIONS = {"$(": ")", "${": "}", "$[": "]"}
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done"}
_KEYWORDS = {*_CLOSERS, *_CLOSERS.values(), "then", "elif", "else", "do", "case", "esac", "!"}


@dataclass(frozen=True, slots=True)
class Token:
    kind: Literal["word", "keyword", "operator", "redirection", "unclear"]
    """A redirection includes its target. Nothing follows what is unclear, such as an open quote."""
    text: str
    blanks: str = ""
    """The blanks before this token."""

    def is_one_of(self, signs: Collection[str]) -> bool:
        return self.kind in ("keyword", "operator") and self.text in signs


Tokens = Sequence[Token]


def read(line: str) -> list[Token]:
    tokens: list[Token] = []
    at, is_in_a_test = 0, False
    while (gap := _BLANKS_AND_COMMENT.match(line, at)) and (at := gap.end()) < len(line):
        begins_a_command = not tokens or tokens[-1].kind in ("keyword", "operator")
        operator, redirection = _OPERATOR.match(line, at), _REDIRECTION.match(line, at)
        if operator and not redirection:
            token = Token("word" if is_in_a_test else "operator", operator[0], gap[0])
        elif end := _end_of_the_word(line, redirection.end() if redirection else at):
            text = line[at:end]
            token = Token("redirection" if redirection else "word", text, gap[0])
            if begins_a_command and text in _KEYWORDS:
                token = Token("keyword", text, gap[0])
            is_in_a_test = text != "]]" if is_in_a_test else begins_a_command and text == "[["
        else:
            return [*tokens, Token("unclear", line[at:], gap[0])]
        tokens.append(token)
        at += len(token.text)
    return tokens


def _end_of_the_word(line: str, start: int) -> int | None:
    """None if no word begins there, or it does not end within what is read of a line."""
    at, awaited = start, list[str]()
    if line.startswith(("((", "<(", ">("), at):
        at, awaited = line.index("(", at) + 1, [")"]
    while at < min(len(line), LONGEST_READ):
        sign, closer = line[at], awaited[-1] if awaited else None
        if sign == "\\" and closer != "'":
            at += 1
        elif sign == closer:
            awaited.pop()
        elif closer in ("'", "`"):
            pass
        elif expansion := _EXPANSIONS.get(line[at : at + 2]):
            awaited.append(expansion)
            at += 1
        elif sign == "`" or (sign in _QUOTES and closer != '"'):
            awaited.append(sign)
        elif (sign, closer) == ("(", ")"):
            awaited.append(")")
        elif closer is None and sign in " \t;&|<>()":
            return at if at > start else None
        at += 1
    return at if start < at == len(line) and not awaited else None


def is_clear(tokens: Tokens) -> bool:
    """Whether all that opens is closed, so that `split` finds what a shell would."""
    awaited: list[str] = []
    for token in tokens:
        if token.kind == "unclear" or token.is_one_of({"case"}) or len(awaited) > _DEEPEST:
            return False
        if token.is_one_of(_CLOSERS):
            awaited.append(_CLOSERS[token.text])
        elif token.is_one_of(_CLOSERS.values()) and (not awaited or awaited.pop() != token.text):
            return False
    return not awaited


def split(tokens: Tokens, signs: Collection[str]) -> tuple[list[list[Token]], list[str]]:
    """Split at each of these signs outside all brackets. Return the parts, and the signs."""
    parts: list[list[Token]] = [[]]
    found, depth = [], 0
    for token in tokens:
        if depth == 0 and token.is_one_of(signs):
            parts.append([])
            found.append(token.text)
        else:
            parts[-1].append(token)
            depth += token.is_one_of(_CLOSERS) - token.is_one_of(_CLOSERS.values())
    return parts, found


def commands(tokens: Tokens) -> Iterator[list[str]]:
    """The words of each simple command, however deep it lies, as they are written."""
    before: list[Token] = []
    for is_syntax, alike in groupby(tokens, lambda token: token.kind in ("keyword", "operator")):
        if is_syntax:
            before = [*alike]
        elif not (before and before[-1].is_one_of({"for", "case"})) and (found := words([*alike])):
            yield found


def words(tokens: Tokens) -> list[str]:
    return [token.text for token in tokens if token.kind == "word"]


def text_of(tokens: Tokens) -> str:
    return "".join(token.blanks + token.text for token in tokens).lstrip(" \t")


def unquoted(word: str) -> str:
    with suppress(ValueError):
        if len(parts := shlex.split(word)) == 1:
            return parts[0]
    return word
