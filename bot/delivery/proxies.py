"""Sends each request through the proxy that the environment names for it, if any.

httpx would read the same variables, but it raises on an IPv6 entry in NO_PROXY, matches no
address range there, and quotes a bad proxy's address without saying which variable holds it.
"""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies

import httpx

from actions.base import network
from actions.base.refusal import Refusal

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Proxy:
    variable: str
    transport: httpx.AsyncHTTPTransport

    async def send(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = _Handshake(request.extensions["timeout"]["connect"])
        try:
            return await self.transport.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            why = str(error).rstrip(".") or "no connection"
            raise httpx.ProxyError(f"through the proxy in {self.variable} ({why})") from error


class Transport(httpx.AsyncBaseTransport):
    """Making one refuses an unusable variable, and opens no connection."""

    def __init__(self) -> None:
        named = getproxies()
        self._exceptions = named.get("no", "").lower().replace(",", " ").split()
        self._direct = httpx.AsyncHTTPTransport(network.tls_context())
        self._proxies = {
            scheme: _proxy(scheme, named[scheme])
            for scheme in ("http", "https", "all")
            if named.get(scheme, "").strip() and "*" not in self._exceptions
        }

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = self._proxies.get(request.url.scheme) or self._proxies.get("all")
        if proxy and not any(covers(entry, request.url) for entry in self._exceptions):
            return await proxy.send(request)
        return await self._direct.handle_async_request(request)

    async def aclose(self) -> None:
        await self._direct.aclose()
        for proxy in self._proxies.values():
            await proxy.transport.aclose()


def check() -> None:
    Transport()


def covers(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of NO_PROXY names this URL. One that makes no sense names none."""
    with suppress(ValueError):
        unbracketed = re.sub(r"^\[(.*)\](?!:)", r"\1", entry)
        return ip_address(url.host) in ip_network(unbracketed, strict=False)
    with suppress(httpx.InvalidURL, ValueError):
        named = httpx.URL(entry if "://" in entry else f"all://{entry.lstrip('*.')}")
        return (
            named.scheme in ("all", url.scheme)
            and named.port in (None, url.port or _DEFAULT_PORTS.get(url.scheme))
            and f".{url.host}".endswith(f".{named.host}")
        )
    return False


def _proxy(scheme: str, value: str) -> Proxy:
    names = (name for name, held in os.environ.items() if held == value)
    variable = next((n for n in names if n.lower() == f"{scheme}_proxy"), "the system's settings")
    address = value.strip() if "://" in value else f"http://{value.strip()}"
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(re.sub("^socks:", "socks5:", address))  # As GNOME writes it.
        # After a bare / in a password, the user's name would be taken for the host.
        is_whole = "@" not in f"{url.path}{url.query!r}{url.fragment}"
        if is_whole and re.fullmatch(r"[\w.:-]+", url.host) and (url.port or 0) in range(2**16):
            return Proxy(variable, httpx.AsyncHTTPTransport(network.tls_context(), proxy=url))
    # The value stays unsaid, since it may hold a password.
    raise Refusal(
        f"The proxy in {variable} cannot be used",
        "Write it as http://, https://, socks5:// or socks5h:// and [USER:PASSWORD@]HOST:PORT, "
        "with the password percent-encoded, or unset it.",
    )


class _Handshake:
    """Makes a failed handshake a ProxyError, since nothing was sent. Gives SOCKS a time limit."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._awaits_tunnel = False

    async def __call__(self, event: str, facts: dict[str, Any]) -> None:
        match event.split("."):
            case [_, "setup_socks5_connection", "started"]:
                self._stream = facts["stream"]
                self._limit = asyncio.create_task(self._hang_up_later())
            case [_, "setup_socks5_connection", "complete"]:
                self._limit.cancel()
            case [_, "setup_socks5_connection", "failed"]:
                self._limit.cancel()
                await self._stream.aclose()
                _blame_the_proxy("SOCKS", facts["exception"])
            case [_, "receive_response_headers", "started"]:
                self._awaits_tunnel = facts["request"].method == b"CONNECT"
            case [_, "receive_response_headers", "failed"] if self._awaits_tunnel:
                _blame_the_proxy("HTTP", facts["exception"])

    async def _hang_up_later(self) -> None:
        """Cancelling the request instead would leave its connection in the pool for ever."""
        await asyncio.sleep(self._timeout)
        await self._stream.aclose()


def _blame_the_proxy(protocol: str, error: BaseException) -> None:
    if isinstance(error, Exception):  # A cancellation stays one.
        raise httpx.ProxyError(f"{protocol}: {str(error) or 'no answer'}") from error
