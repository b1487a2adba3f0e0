"""Undoes the ways in which programs quote text, and maps positions back to the quoted form."""

import re
from collections.abc import Callable

Stretch = tuple[int, int]

_CONTROLS = dict(zip("abeEfnrtv", "\a\b\x1b\x1b\f\n\r\t\v", strict=True))


class Quoting:
    def __init__(self, escape: str, meaning: Callable[[re.Match[str]], str]) -> None:
        self.escape, self.meaning = escape, meaning

    def undo(self, text: str) -> str:
        return re.sub(self.escape, self.meaning, text)

    def locate(self, text: str, spans: list[Stretch]) -> list[Stretch]:
        """Where these spans of `undo(text)` are in `text`."""
        if not spans:
            return []
        starts: list[int] = []
        ends: list[int] = []
        done = 0
        for found in re.finditer(self.escape, text):
            length = len(self.meaning(found))
            starts += [*range(done, found.start()), *[found.start()] * length]
            ends += [*range(done + 1, found.start() + 1), *[found.end()] * length]
            done = found.end()
        starts += range(done, len(text))
        ends += range(done + 1, len(text) + 1)
        return [(starts[start], ends[end - 1]) for start, end in spans]


def _after_a_backslash(found: re.Match[str]) -> str:
    codes = found[0].split("\\")[1:]
    match found.lastgroup:
        case "utf16":
            return bytes.fromhex("".join(code[1:] for code in codes)).decode("utf-16-be", "replace")
        case "octal":
            return bytes(int(code, 8) for code in codes).decode(errors="replace")
        case "hex":
            return bytes.fromhex("".join(code[1:] for code in codes)).decode(errors="replace")
    return _CONTROLS.get(found[0][1], found[0][1])


def _after_a_percent_sign(found: re.Match[str]) -> str:
    return bytes.fromhex(found[0].replace("%", "")).decode(errors="replace")


QUOTINGS = (
    # A quote within a shell's single quotes: '\'' or '"'"'
    Quoting(r"""'\\''?|'"('+)"'?""", lambda found: found[1] or "'"),
    # printf %q, $'…', double quotes, JSON, and the strings of most languages
    Quoting(
        r"""(?x)
            \\(?: (?P<utf16> u[0-9a-fA-F]{4} (?:\\u[dD][c-fC-F][0-9a-fA-F]{2})? )
                | (?P<octal> [0-3][0-7]{2} (?:\\2[0-7]{2}){0,3} )
                | (?P<hex> x[0-9a-fA-F]{2} (?:\\x[89abAB][0-9a-fA-F]){0,3} )
                | . )""",
        _after_a_backslash,
    ),
    # A URL, and the spaces of a form
    Quoting(r"%[0-9a-fA-F]{2}(?:%[89abAB][0-9a-fA-F]){0,3}", _after_a_percent_sign),
    Quoting(r"\+", lambda _: " "),
)
