"""The values of the keys that say how a worker's process ends."""

import signal
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator

from actions.base.values import unless_stored

_STOP_SIGNALS = ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "ALRM", "ABRT", "WINCH", "KILL")


def _signal_name(value: object) -> str:
    """It is stored by name, since the numbers differ between systems."""
    name = str(value).strip().upper()
    with suppress(ValueError):
        name = signal.Signals(int(name)).name
    if (name := name.removeprefix("SIG")) not in _STOP_SIGNALS:
        raise ValueError(f"not a signal to stop with: write one of {', '.join(_STOP_SIGNALS)}")
    return name


def _exit_codes(value: object) -> object:
    if not isinstance(value, list) or not value:
        raise ValueError("list every exit code that means success, as in [0, 24]")
    if not all(type(code) is int and 0 <= code <= 255 for code in value):
        raise ValueError("an exit code is a whole number from 0 to 255: write them as in [0, 24]")
    return value


StopSignal = Annotated[str, BeforeValidator(unless_stored(_signal_name))]
ExitCodes = Annotated[list[int], BeforeValidator(unless_stored(_exit_codes))]
