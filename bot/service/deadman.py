"""The dead-man's switch: pings systemd and `heartbeat_url` for as long as everything works."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from bot.app import App

PING_EVERY = 60.0
LOOK_AGAIN = 1.0

log = logging.getLogger(__name__)


class SystemdNotifier:
    """The notification socket of a `Type=notify` unit. Without one, nothing is sent."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no worker speaks for the service.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        os.environ.pop("WATCHDOG_PID", None)
        self.watchdog_seconds = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6 or None

    def notify(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
                line.setblocking(False)
                line.sendto(state.encode(), re.sub("^@", "\0", self._address))


class Deadman:
    def __init__(self, app: App, systemd: SystemdNotifier, all_works: Callable[[], bool]) -> None:
        self._app = app
        self._systemd = systemd
        self._all_works = all_works
        self._next_ping = 0.0

    async def step(self) -> float:
        if not self._all_works():
            return LOOK_AGAIN
        self._systemd.notify("WATCHDOG=1")
        url = self._app.settings.heartbeat_url
        if url and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + PING_EVERY
            await _ping(url.get_secret_value())
        return min(PING_EVERY, (self._systemd.watchdog_seconds or 3 * PING_EVERY) / 3)


async def _ping(url: str) -> None:
    import httpx  # Late: without Telegram, nothing else needs it.

    from bot.delivery import proxies

    transport = proxies.Transport()
    try:
        async with httpx.AsyncClient(transport=transport, timeout=10) as client:
            (await client.get(url, follow_redirects=True)).raise_for_status()
    except httpx.HTTPError as error:
        # Other errors may quote the URL, which is a secret.
        why = error if isinstance(error, httpx.ProxyError) else type(error).__name__
        log.warning("The ping to heartbeat_url failed: %s", why)
