"""Where Debian's cron and cronie read the same line differently."""

import platform
import random
import re
from enum import StrEnum

from actions.base.cron import FIELDS


class Daemon(StrEnum):
    DEBIAN = "debian"
    CRONIE = "cronie"


PATHS = {Daemon.DEBIAN: "/usr/bin:/bin", Daemon.CRONIE: "/usr/bin:/bin:/usr/sbin:/sbin"}
QUIET_OPTION = re.compile(r"^-n[ \t]+")
"""cronie's, before a command: mail its output only if it fails."""

_RANDOM = re.compile(r"(\w*)~(\w*)", re.ASCII)
_UP_TO_SUNDAY = re.compile(r"(?!(?:0+|sun)-)(\w+)-(?:0+|sun)", re.ASCII)
_DAY, _WEEKDAY = 2, 4
_IN_EVERY_MONTH = 28


def unescaped(command: str, cron: Daemon) -> str:
    if cron == Daemon.DEBIAN:
        return re.sub(r"\\([%\\])", r"\1", command)
    return re.sub(r"\\(.)", lambda pair: "%" if pair[1] == "%" else pair[0], command)


def value_of(written: str, cron: Daemon) -> str:
    """Of a variable. Debian's cron drops its last blanks even in quotes, and then more quotes."""
    value = unquoted(written)
    return unquoted(value.rstrip(" \t")) if cron == Daemon.DEBIAN else value


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word


def cronies_times(written: str, command: str) -> str:
    """In the spelling that both take. A `~` gets the same value at each import on one machine."""
    times = written.removeprefix("-")  # It only keeps the job out of the system's log.
    if len(fields := times.split()) != len(FIELDS):
        return times
    dice = random.Random(ascii((platform.node(), times, command)))
    return " ".join(
        ",".join(_term(term, place, dice) for term in field.split(","))
        for place, field in enumerate(fields)
    )


def _term(term: str, place: int, dice: random.Random) -> str:
    values, names = FIELDS[place]

    def number(word: str) -> int:
        return int(word) if re.fullmatch("[0-9]{1,4}", word) else names.get(word, -1)

    if place == _WEEKDAY and (match := _UP_TO_SUNDAY.fullmatch(term.lower())):
        return f"{number(match[1])}-7" if number(match[1]) > 0 else term
    if match := _RANDOM.fullmatch(term.lower()):
        last = 7 if place == _WEEKDAY else values[-1]
        low, high = number(match[1] or str(values[0])), number(match[2] or str(last))
        if values[0] <= low <= high <= last:
            is_a_day = place == _DAY and low <= _IN_EVERY_MONTH
            return str(dice.randint(low, min(high, _IN_EVERY_MONTH) if is_a_day else high))
    return term
