"""Answers scrapes on threads, one at a time, so that no client can hold up the event loop."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from bot.metrics import exposition
from bot.metrics.measuring import Figures

MOST_CLIENTS = 64
"""Each takes a thread and a file descriptor, which runs and alerts need too."""

log = logging.getLogger(__name__)


class MetricsServer(ThreadingTCPServer):
    """Call `handle_request` when it is readable.

    prometheus-client's own server takes any number of clients, and waits for each for ever.
    """

    daemon_threads = True
    timeout = 0

    def __init__(self, listener: socket.socket, measure: Callable[[], Figures]) -> None:
        self._measure = measure
        self._turn = threading.Lock()
        self._clients: list[socket.socket] = []
        super().__init__(listener.getsockname(), _Scrape, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.socket.setblocking(False)

    def page_for(self, client: socket.socket) -> bytes:
        with self._turn:
            return exposition.page(self._measure()) if client in self._clients else b""

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """The oldest client makes room, or a few idle ones could keep Prometheus out."""
        clients = [client for client in self._clients if client.fileno() >= 0]
        if len(clients) >= MOST_CLIENTS:
            with suppress(OSError):
                clients.pop(0).shutdown(socket.SHUT_RDWR)
        self._clients = [*clients, request]
        return True

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A scrape from %s broke off", client_address[0], exc_info=True)


class _Scrape(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        if self.path.partition("?")[0].rstrip("/") not in ("", "/metrics"):
            self.send_error(HTTPStatus.NOT_FOUND, explain="Ask for /metrics")
            return
        try:
            page = self.server.page_for(self.connection)
        except Exception as error:
            log.warning("The metrics could not be read: %r", error)
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain="See the service's log")
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", exposition.CONTENT_TYPE)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)
