"""A crontab, read as Debian's cron or cronie reads it."""

import io
import pwd
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from actions.base.cron import is_reboot
from actions.crontab import crons
from actions.crontab.crons import Daemon

_VARIABLE = re.compile(
    r"""("[^"=]+"|'[^'=]+'|[^\s="'][^\s=]*)\s*=\s*+("[^"]*"|'[^']*'|[^\s"'](?:.*\S)?|)\s*""",
    re.ASCII,
)
_ENTRY = re.compile(r"(-?@\S+|(?:\S+\s+){4}\S+)\s+(\S.*)", re.ASCII)
_UP_TO_THE_INPUT = re.compile(r"((?:\\.?|[^\\%])*)%?(.*)")


@dataclass(frozen=True, slots=True)
class CrontabEntry:
    """Any line that is neither a comment nor a variable. One that makes no sense has no times."""

    number: int
    text: str
    comments: Sequence[str]
    """All since the entry before it."""
    assigned: Mapping[str, str]
    """The variables above this line, with their values as they are written."""
    cron: Daemon
    """The one that reads it."""
    written_times: str = ""
    rest: str = ""
    user: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        """With the shell and the PATH that its cron gives it."""
        given = {name: crons.value_of(value, self.cron) for name, value in self.assigned.items()}
        return {"SHELL": "/bin/sh", "PATH": crons.PATHS[self.cron]} | given

    @property
    def times(self) -> str:
        is_cronies = self.cron == Daemon.CRONIE
        return (
            crons.cronies_times(self.written_times, self.rest) if is_cronies else self.written_times
        )

    @property
    def zone(self) -> str | None:
        """That of its times, if not the machine's. Debian's cron ignores `CRON_TZ`."""
        is_zoned = self.cron == Daemon.CRONIE and not is_reboot(self.times)
        return (is_zoned and self.variables.get("CRON_TZ")) or None

    @property
    def command(self) -> str:
        written = re.sub(r"(?<![\\ \t])[ \t]+$", "", self._parts[0])  # Nothing to a shell.
        if self.cron == Daemon.CRONIE:
            written = crons.QUIET_OPTION.sub("", written)
        return crons.unescaped(written, self.cron)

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
            variables[crons.unquoted(assigned[1])] = assigned[2]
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
    return not is_a_program and crons.QUIET_OPTION.sub("", split.rest)[:1] not in ("", "-", ">")
