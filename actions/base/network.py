"""Outgoing connections: which certificates to trust, and why a local host may be unreachable."""

import errno
import ipaddress
import os
import ssl
import sys
from functools import cache

from actions.base.refusal import Refusal

_HINT = " (macOS may keep runvigil off the local network)"
_LOCAL_ENDINGS = (".local", ".lan", ".home.arpa", ".internal")


def hint_for_host(host: str) -> str:
    """Text to append to the message that `host` is unreachable.

    From version 15, macOS keeps a launchd agent off the local network, and does not say so.
    """
    return _HINT if sys.platform == "darwin" and _may_be_local(host.lower()) else ""


def hint_for_error(error: OSError) -> str:
    return _HINT if sys.platform == "darwin" and error.errno == errno.EHOSTUNREACH else ""


def _may_be_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost" and ("." not in host or host.endswith(_LOCAL_ENDINGS))
    return address.is_private and not address.is_loopback


def tls_context() -> ssl.SSLContext:
    """Trust SSL_CERT_FILE, else SSL_CERT_DIR, else the public authorities."""
    return _context(os.environ.get("SSL_CERT_FILE", ""), os.environ.get("SSL_CERT_DIR", ""))


def missing_certificate_file() -> str | None:
    """The value of SSL_CERT_FILE, if it names no file.

    Such a value is ignored, as OpenSSL does: a removed conda or Nix environment leaves one behind.
    """
    file = os.environ.get("SSL_CERT_FILE")
    return file if file and not os.path.exists(file) else None


@cache
def _context(file: str, folder: str) -> ssl.SSLContext:
    """Cached, since building a context takes longer than a whole request."""
    import httpx  # Late, so that verbs which make no call stay quick.

    if os.path.exists(file):
        try:
            return ssl.create_default_context(cafile=file)
        except OSError:
            cause = "SSL_CERT_FILE cannot be read as certificates"
            raise Refusal(cause, "Name a PEM file, or unset it.", file) from None
    if folder:
        return ssl.create_default_context(capath=folder)
    return httpx.create_ssl_context(trust_env=False)
