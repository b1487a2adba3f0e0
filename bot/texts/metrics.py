"""What is said of the port that serves the metrics."""

import errno

UNSERVED = "Metrics are not served, and all else goes on"

_REMEDIES: dict[int | None, str] = {
    errno.EADDRINUSE: "Choose another port, or stop the program that has this one.",
    errno.EACCES: "Choose a port above 1023.",
}
_NOT_OURS = 'Name an address of this machine, as in "127.0.0.1:9464".'


def cause_and_remedy(address: str, error: OSError) -> tuple[str, str]:
    why = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror or str(error)
    why = why.partition(" (")[0]  # Python repeats the address there.
    cause = f"metrics.listen: cannot listen on {address}: {why}"
    return cause, _REMEDIES.get(error.errno, _NOT_OURS)
