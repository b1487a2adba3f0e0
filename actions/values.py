"""The kinds of value that settings are made of."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import pytimeparse2
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from actions.clock import DAY

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
"""A run id: safe as a file name, in a button and as a word in chat."""

_SHORTEST, _LONGEST = 0.01, 36500 * DAY
_base: ContextVar[Path] = ContextVar("base")


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


@contextmanager
def paths_from(folder: Path) -> Iterator[None]:
    """While this holds, a relative `LocalPath` starts at `folder`."""
    token = _base.set(folder)
    try:
        yield
    finally:
        _base.reset(token)


def parse_duration(value: object) -> float:
    seconds = None if isinstance(value, bool) else pytimeparse2.parse(str(value))
    if not isinstance(seconds, int | float) or not _SHORTEST <= seconds <= _LONGEST:
        raise ValueError(
            f'{str(value)[:40]!r} is not a duration above zero: write "90s", "15m" or "1h30m"'
        )
    return float(seconds)


def expand_home(text: str) -> str:
    return os.path.expanduser(text) if text.partition("/")[0] == "~" else text


def _anchor(path: Path) -> Path:
    return Path(os.path.abspath(_base.get(Path()) / os.path.expanduser(path)))


def _check_cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        why = str(error).lower() or "it never comes"
        raise ValueError(
            f'{expression[:40]!r} is not a cron schedule ({why}): write one such as "0 2 * * *"'
        ) from None
    return expression


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}): escape what is literal") from None
    return pattern


Duration = Annotated[float, BeforeValidator(parse_duration)]
LocalPath = Annotated[Path, AfterValidator(_anchor)]
Argument = Annotated[str, AfterValidator(expand_home)]
Cron = Annotated[str, AfterValidator(_check_cron)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
