"""Whom our own HTTPS calls trust: SSL_CERT_FILE, else SSL_CERT_DIR, else the public authorities."""

import os
import ssl
from functools import cache

from actions.base.refusal import Refusal


def trusted() -> ssl.SSLContext:
    return _context(os.environ.get("SSL_CERT_FILE", ""), os.environ.get("SSL_CERT_DIR", ""))


def missing_file() -> str | None:
    """It is passed over, as OpenSSL does: a removed conda or Nix environment leaves one behind."""
    file = os.environ.get("SSL_CERT_FILE")
    return file if file and not os.path.exists(file) else None


@cache
def _context(file: str, folder: str) -> ssl.SSLContext:
    """Made once: it takes longer than a whole call."""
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
