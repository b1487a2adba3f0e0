"""A crontab, read as Debian's cron reads it."""

import io
import pwd
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

DEFAULT_VARIABLES = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}

_VARIABLE = re.compile(
    r"""("[^"=]+"|'[^'=]+'|[^\s="'][^\s=]*)\s*=\s*+("[^"]*"|'[^']*'|[^\s"'](?:.*\S)?|)\s*""",
    re.ASCII,
)
_ENTRY = re.compile(r"(@\S+|(?:\S+\s+){4}\S+)\s+(\S.*)", re.ASCII)
_UP_TO_THE_INPUT = re.compile(r"((?:\\.?|[^\\%])*)%?(.*)")


@dataclass(frozen=True, slots=True)
class CrontabEntry:
    """Any line that is neither a comment nor a variable. One that makes no sense has no times."""

    number: int
    text: str
    comments: Sequence[str]
    """All since the entry before it."""
    variables: Mapping[str, str]
    """As they stand at this line."""
    times: str = ""
    rest: str = ""
    user: str | None = None

    @property
    def command(self) -> str:
        written = re.sub(r"(?<![\\ \t])[ \t]+$", "", self._parts[0])  # Nothing to a shell.
        return re.sub(r"\\([%\\])", r"\1", written)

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


def read(text: str, has_users: bool | None) -> Crontab:
    """`has_users` is true of a system crontab. None leaves that to its lines."""
    entries: list[CrontabEntry] = []
    comments: list[str] = []
    variables = DEFAULT_VARIABLES
    for number, line in _lines(text):
        if line.startswith("#"):
            comments.append(line)
        elif assigned := _VARIABLE.fullmatch(line):
            variables = variables | {_unquoted(assigned[1]): _unquoted(_unquoted(assigned[2]))}
        else:
            entry = CrontabEntry(number, line, comments, variables)
            if match := _ENTRY.fullmatch(line):
                entry = replace(entry, times=" ".join(match[1].split()), rest=match[2])
            entries.append(entry)
            comments = []
    if has_users or (has_users is None and any(map(_names_a_user, entries))):
        entries = [entry.with_its_user() for entry in entries]
    return Crontab(entries, comments)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield number, line.lstrip(" \t").removesuffix("\n")


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word


def _names_a_user(entry: CrontabEntry) -> bool:
    """`mail` and `sync` are users too, but programs first."""
    split = entry.with_its_user()
    is_a_user = any(user.pw_name == split.user for user in pwd.getpwall())
    is_a_program = shutil.which(split.user or "", path=entry.variables["PATH"])
    return is_a_user and not is_a_program and split.rest[:1] not in ("", "-", ">")
