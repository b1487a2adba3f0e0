"""The value types of the settings, such as durations, sizes and paths, and their checks."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC
from datetime import time as TimeOfDay
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any

import pytimeparse2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from actions.base.cron import Expression, is_reboot
from actions.base.durations import DAY
from actions.base.masking import mask
from actions.base.refusal import Refusal

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
"""A run id: safe as a file name, in a button and as a word in chat."""

_SHORTEST, _LONGEST = 0.01, 36500 * DAY
_MOST_SCHEDULES = 100
_MISREAD = re.compile(r"^[^:]*:[^:]*$|\d ?M(?![A-Za-z])|\.\d*\.|\.\D")
"""Durations that pytimeparse2 guesses at: 1:30 and 1M are ambiguous, and it reads 1.2.3m as 0."""
_SIZE = re.compile(r"\d{1,18}(\.\d+)? ?([kmgt]i?b?|b)?", re.IGNORECASE | re.ASCII)
"""Checked first, since pydantic ignores trailing text: it reads "1,5 MB" as one byte."""
_base: ContextVar[Path] = ContextVar("base")
_is_stored = ContextVar("is_stored", default=False)
HOURS = re.compile(r"\s*(\d\d?):(\d\d)\s*[-–—]\s*(\d\d?):(\d\d)\s*")


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def optional_table() -> Any:
    """A field for a table that is read as empty if it is left out.

    Using the table's class as the factory would build a second validator.
    """
    return Field(default_factory=dict, validate_default=True)


@contextmanager
def paths_from(folder: Path) -> Iterator[None]:
    """Within the block, a relative `LocalPath` starts at `folder`."""
    token = _base.set(folder)
    try:
        yield
    finally:
        _base.reset(token)


def is_stored() -> bool:
    """Whether a table is being read back from a spec. No check may change or refuse it then."""
    return _is_stored.get()


def unless_stored(check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: value if is_stored() else check(value)


def _read_back(stored: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate stored settings by type alone, and drop the keys that are unknown."""
    token = _is_stored.set(True)
    try:
        return validate(stored)
    except ValidationError as error:
        for fault in reversed(error.errors()):  # What is under a key goes before the key.
            if fault["type"] == "extra_forbidden" or "[key]" in fault["loc"]:
                *tables, key = (part for part in fault["loc"] if part != "[key]")
                reduce(getitem, tables, stored).pop(key, None)
        return validate(stored)
    finally:
        _is_stored.reset(token)


def parse_duration(value: object) -> float:
    text = " ".join(str(value).split())
    seconds = None if len(text) > 60 or _MISREAD.search(text) else pytimeparse2.parse(text)
    if not isinstance(seconds, int | float) or not _SHORTEST <= seconds <= _LONGEST:
        raise ValueError(
            f'{_shown(text)} is not a clear duration above zero: write "90s", "15m" or "1h30m"'
        )
    return float(seconds)


def parse_duration_or_never(value: object) -> float | None:
    if value is None or str(value).strip().lower() == "never":
        return None
    try:
        return parse_duration(value)
    except ValueError as error:
        raise ValueError(f'{error}, or "never" for no limit') from None


def parse_size(value: object) -> int:
    text = " ".join(str(value).split())
    if _SIZE.fullmatch(text):
        whole = f"{text}B" if text[-1] in "iI" else text
        if 0 < (size := int(TypeAdapter(ByteSize).validate_python(whole))) < 2**63:
            return size
    raise ValueError(f'{_shown(text)} is not a size above zero: write "500 kB", "1 MB" or "2 GiB"')


def usable_id(word: str, what: str) -> str:
    """Check an id that the user chose. Digits alone would be taken for a number."""
    if not NAME.fullmatch(word) or word.isdigit():
        remedy = "Use up to 64 letters, digits, dots, dashes or underscores, not digits alone."
        raise Refusal(f"Not a usable {what}", remedy, word)
    return word


def as_number(word: str) -> int | None:
    """The number of a run or an entry, if the word is one that the store could hold."""
    return int(word) if word.isascii() and word.isdigit() and len(word) < 18 else None


def expand_home(text: str) -> str:
    return os.path.expanduser(text) if text.partition("/")[0] == "~" else text


def _shown(text: str) -> str:
    return repr(mask(text)[:40])


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a whole number")
    return value


def _as_written(value: object) -> object:
    if isinstance(value, float):
        raise ValueError('write it in quotes, as in "1.10", so that it keeps its digits')
    if isinstance(value, str) and "\0" in value:
        raise ValueError("it holds a NUL character: remove it")
    return value


def _is_a_lock(value: object) -> object:
    if value is False or value is None:
        return None
    if not (isinstance(value, str) and 0 < len(value.strip()) <= 64 and value.isprintable()):
        raise ValueError('write a name of up to 64 characters, as in "restic", or false for none')
    return value


def _is_a_count_of_retries(value: object) -> object:
    if not (str(value).isascii() and str(value).isdigit() and len(str(value)) < 3):
        raise ValueError("write how often to try again, as a whole number from 0 to 99")
    return value


def _is_a_place(value: object) -> object:
    if value == "":
        raise ValueError("it is empty: write a path, or remove the key")
    if isinstance(value, str) and os.path.expanduser(value.partition("\0")[0]).startswith(
        ("$", "~")
    ):
        raise ValueError("only ~ and a known ~user are expanded: write ~/… or the whole path")
    return _as_written(value)


def anchor(path: Path | str) -> Path:
    return Path(os.path.abspath(_base.get(Path()) / os.path.expanduser(path)))


def check_cron(expression: str) -> str:
    if is_reboot(expression):
        raise ValueError(
            'only an action\'s schedule can be @reboot: write a time such as "0 2 * * *"'
        )
    try:
        next(Expression.parse(expression).times(UTC, time.time()))
    except (ValueError, StopIteration) as error:
        why = str(error) or "it never comes"
        raise ValueError(
            f'{_shown(expression)} is not a cron schedule ({why}): write one such as "0 2 * * *"'
        ) from None
    return expression


def check_schedule(written: object) -> object:
    expressions: list[Any] = written if isinstance(written, list) else [written]
    if not expressions or not all(isinstance(each, str) for each in expressions):
        raise ValueError('write one such as "0 2 * * *", or a list such as ["@reboot", "@daily"]')
    if len(expressions) > _MOST_SCHEDULES:
        raise ValueError(f'it has over {_MOST_SCHEDULES} entries: join them, as in "0 2,14 * * *"')
    for expression in expressions:
        if not is_reboot(expression):
            check_cron(expression)
    return written


def _check_pattern(pattern: str) -> str:
    if not pattern:
        raise ValueError("it is empty, and so proves nothing: write a pattern, or remove the key")
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"not a regular expression ({error}): escape what is literal") from None
    return pattern


Duration = Annotated[float, BeforeValidator(unless_stored(parse_duration))]
DurationOrNever = Annotated[float | None, BeforeValidator(unless_stored(parse_duration_or_never))]
Size = Annotated[int, BeforeValidator(unless_stored(parse_size))]
Whole = Annotated[int, Field(gt=-(2**63), lt=2**63), BeforeValidator(_not_a_switch)]
Positive = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_not_a_switch)]
Text = Annotated[str, BeforeValidator(unless_stored(_as_written))]
LocalPath = Annotated[
    Path, BeforeValidator(unless_stored(_is_a_place)), AfterValidator(unless_stored(anchor))
]
Argument = Annotated[Text, AfterValidator(unless_stored(expand_home))]
LockName = Annotated[str | None, BeforeValidator(unless_stored(_is_a_lock))]
Retries = Annotated[int, BeforeValidator(unless_stored(_is_a_count_of_retries))]
Cron = Annotated[str, AfterValidator(unless_stored(check_cron))]
Schedule = Annotated[str | list[str], BeforeValidator(unless_stored(check_schedule))]
Pattern = Annotated[str, AfterValidator(unless_stored(_check_pattern))]
AS_STORED = WrapValidator(_read_back)
"""Marks settings that are read from a spec. They were checked when they were first loaded."""


@dataclass(frozen=True, slots=True)
class Hours:
    """A stretch of each day, such as 23:00-07:00."""

    start: TimeOfDay
    end: TimeOfDay

    @classmethod
    def parse(cls, written: object) -> "Hours":
        if found := HOURS.fullmatch(str(written)):
            hour, minute, end_hour, end_minute = map(int, found.groups())
            end_hour = 0 if (end_hour, end_minute) == (24, 0) else end_hour
            if max(hour, end_hour) < 24 and max(minute, end_minute) < 60:
                hours = cls(TimeOfDay(hour, minute), TimeOfDay(end_hour, end_minute))
                if hours.start != hours.end or found[3] == "24":
                    return hours
        raise ValueError('not a range of two different times: write one such as "23:00-07:00"')

    def __contains__(self, moment: TimeOfDay) -> bool:
        if self.start < self.end:
            return self.start <= moment < self.end
        return moment >= self.start or moment < self.end
