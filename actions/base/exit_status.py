"""An exit status in words."""

import signal


def status_reason(status: int | None) -> str:
    if status is None or status >= 0:
        return f"exit {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
