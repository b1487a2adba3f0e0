"""From version 15, macOS keeps a launchd agent off the local network, and does not say so."""

import errno
import ipaddress
import sys

_HINT = " (macOS may keep runvigil off the local network)"
_LOCAL_ENDINGS = (".local", ".lan", ".home.arpa", ".internal")


def hint_for_host(host: str) -> str:
    """What to add to the message that `host` cannot be reached."""
    return _HINT if sys.platform == "darwin" and _may_be_local(host.lower()) else ""


def hint_for_error(error: OSError) -> str:
    return _HINT if sys.platform == "darwin" and error.errno == errno.EHOSTUNREACH else ""


def _may_be_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost" and ("." not in host or host.endswith(_LOCAL_ENDINGS))
    return address.is_private and not address.is_loopback
