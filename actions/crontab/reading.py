"""A crontab, read as Debian's cron or cronie reads it, and where those two differ."""

import io
import platform
import pwd
import random
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from actions.base.cron import FIELDS, is_reboot

_VARIABLE = re.compile(
    r"""("[^"=]+"|'[^'=]+'|[^\s="'][^\s=]*)\s*=\s*+("[^"]*"|'[^']*'|[^\s"'](?:.*\S)?|)\s*""",
    re.ASCII,
)
_ENTRY = re.compile(r"(-?@\S+|(?:\S+\s+){4}\S+)\s+(\S.*)", re.ASCII)
_UP_TO_THE_INPUT = re.compile(r"((?:\\.?|[^\\%])*)%?(.*)")


class Daemon(StrEnum):
    DEBIAN = "debian"
    CRONIE = "cronie"


PATHS = {Daemon.DEBIAN: "/usr/bin:/bin", Daemon.CRONIE: "/usr/bin:/bin:/usr/sbin:/sbin"}
QUIET_OPTION = re.compile(r"^-n[ \t]+")
"""cronie's option before a command: mail its output only if it fails."""

_RANDOM = re.compile(r"(\w*)~(\w*)", re.ASCII)
_UP_TO_SUNDAY = re.compile(r"(?!(?:0+|sun)-)(\w+)-(?:0+|sun)", re.ASCII)
_DAY, _WEEKDAY = 2, 4
_IN_EVERY_MONTH = 28


def unescaped(command: str, cron: Daemon) -> str:
    if cron == Daemon.DEBIAN:
        return re.sub(r"\\([%\\])", r"\1", command)
    return re.sub(r"\\(.)", lambda pair: "%" if pair[1] == "%" else pair[0], command)


def value_of(written: str, cron: Daemon) -> str:
    """A variable's value. Debian's cron drops its last blanks even in quotes, then more quotes."""
    value = unquoted(written)
    return unquoted(value.rstrip(" \t")) if cron == Daemon.DEBIAN else value


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word


def cronies_times(written: str, command: str) -> str:
    """cronie's times in the standard spelling. On one machine, a `~` always gets the same value."""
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


@dataclass(frozen=True, slots=True)
class CrontabEntry:
    """Any line that is neither a comment nor a variable. One that makes no sense has no times."""

    number: int
    text: str
    comments: Sequence[str]
    """The comments since the previous entry."""
    assigned: Mapping[str, str]
    """The variables above this line, with their values as they are written."""
    cron: Daemon
    """The cron that reads this line."""
    written_times: str = ""
    rest: str = ""
    user: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        """The line's variables, with the SHELL and the PATH that its cron gives it."""
        given = {name: value_of(value, self.cron) for name, value in self.assigned.items()}
        return {"SHELL": "/bin/sh", "PATH": PATHS[self.cron]} | given

    @property
    def times(self) -> str:
        is_cronies = self.cron == Daemon.CRONIE
        return cronies_times(self.written_times, self.rest) if is_cronies else self.written_times

    @property
    def zone(self) -> str | None:
        """The time zone of the line, if not the machine's. Debian's cron ignores `CRON_TZ`."""
        is_zoned = self.cron == Daemon.CRONIE and not is_reboot(self.times)
        return (is_zoned and self.variables.get("CRON_TZ")) or None

    @property
    def command(self) -> str:
        written = re.sub(r"(?<![\\ \t])[ \t]+$", "", self._parts[0])  # Nothing to a shell.
        if self.cron == Daemon.CRONIE:
            written = QUIET_OPTION.sub("", written)
        return unescaped(written, self.cron)

    @property
    def stdin(self) -> str:
        """What follows the first `%`, with a line break for each further one."""
        text = re.sub(r"\\%|%", lambda sign: "\n" if sign[0] == "%" else "%", self._parts[1])
        return text + "\n" if text and not text.endswith("\n") else text

    @property
    def _parts(self) -> tuple[str, ...]:
        match = _UP_TO_THE_INPUT.fullmatch(self.rest)
        assert match
        return match.groups()

    def with_its_user(self) -> "CrontabEntry":
        user, *rest = self.rest.split(maxsplit=1) or [""]
        return replace(self, user=user, rest="".join(rest))


@dataclass(frozen=True, slots=True)
class Crontab:
    entries: Sequence[CrontabEntry]
    last_comments: Sequence[str]


def read(text: str, has_users: bool | None, cron: Daemon = Daemon.DEBIAN) -> Crontab:
    """`has_users` is true of a system crontab. None leaves that to its lines."""
    entries: list[CrontabEntry] = []
    comments: list[str] = []
    variables: dict[str, str] = {}
    for number, line in _lines(text):
        if line.startswith("#"):
            comments.append(line)
        elif assigned := _VARIABLE.fullmatch(line):
            variables[unquoted(assigned[1])] = assigned[2]
        else:
            entry = CrontabEntry(number, line, comments, dict(variables), cron)
            if match := _ENTRY.fullmatch(line):
                entry = replace(entry, written_times=" ".join(match[1].split()), rest=match[2])
            entries.append(entry)
            comments = []
    if has_users or (has_users is None and any(map(_names_a_user, entries))):
        entries = [entry.with_its_user() for entry in entries]
    return Crontab(entries, comments)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield number, line.lstrip(" \t").removesuffix("\n")


def _names_a_user(entry: CrontabEntry) -> bool:
    """`mail` and `sync` are users too, but programs first."""
    split = entry.with_its_user()
    try:
        pwd.getpwnam(split.user or "")
    except (KeyError, ValueError):
        return False
    is_a_program = shutil.which(split.user or "", path=entry.variables["PATH"])
    return not is_a_program and QUIET_OPTION.sub("", split.rest)[:1] not in ("", "-", ">")
