"""The values of the keys that say what a worker's process may use, and how it ends."""

import signal
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator

from actions.base.values import parse_size, unless_stored

_LEAST_MEMORY = 10**6
STOP_SIGNALS = ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "ALRM", "ABRT", "WINCH", "KILL")


def _signal_name(value: object) -> str:
    """A signal is stored by name, since the numbers differ between systems."""
    name = str(value).strip().upper()
    with suppress(ValueError):
        name = signal.Signals(int(name)).name
    if (name := name.removeprefix("SIG")) not in STOP_SIGNALS:
        raise ValueError(f"not a signal to stop with: write one of {', '.join(STOP_SIGNALS)}")
    return name


def _exit_codes(value: object) -> object:
    if not isinstance(value, list) or not value:
        raise ValueError("list every exit code that means success, as in [0, 24]")
    return _in_range(value, "[0, 24]")


def _skip_codes(value: object) -> object:
    if not isinstance(value, list):
        raise ValueError("list the exit codes that mean there was nothing to do, as in [75]")
    return _in_range(value, "[75]")


def _in_range(codes: list[object], example: str) -> object:
    if not all(type(code) is int and 0 <= code <= 255 for code in codes):
        remedy = f"write them as in {example}"
        raise ValueError(f"an exit code is a whole number from 0 to 255: {remedy}")
    return codes


def _memory_limit(value: object) -> int:
    if (size := parse_size(value)) < _LEAST_MEMORY:
        raise ValueError('nothing runs in less than 1 MB: write it with its unit, as in "500 MB"')
    return size


def _nice(value: object) -> int:
    with suppress(ValueError):
        if -20 <= (nice := int(str(value))) <= 19:
            return nice
    raise ValueError("write a whole number from -20 to 19, such as 10 for work that can wait")


MemoryLimit = Annotated[int, BeforeValidator(unless_stored(_memory_limit))]
Nice = Annotated[int, BeforeValidator(unless_stored(_nice))]
StopSignal = Annotated[str, BeforeValidator(unless_stored(_signal_name))]
ExitCodes = Annotated[list[int], BeforeValidator(unless_stored(_exit_codes))]
SkipCodes = Annotated[list[int], BeforeValidator(unless_stored(_skip_codes))]
