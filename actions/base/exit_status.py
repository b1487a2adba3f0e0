"""An exit status in words."""

import signal


def status_reason(status: int | None) -> str:
    if status is None or status >= 0:
        return f"exit {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"


def failure_reason(status: int | None) -> str:
    """Of a worker whose status does not mean success."""
    return "exit 0, which ok_exit_codes does not list" if status == 0 else status_reason(status)
