"""The test Bot API's HTTP: a listener that can go down, and a connection that can be dropped."""

import json
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import unquote

from tests.rig.bot_api_rules import read_params

TICK = 0.02  # How often to look for what cannot notify us, such as a client that has gone.


@dataclass
class Request:
    token: str
    method: str
    params: dict
    client: socket.socket


def is_connected(client):
    try:
        return bool(client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    except OSError as error:
        return isinstance(error, BlockingIOError)


def response(status, content_type, text):
    body = text.encode()
    head = f"HTTP/1.1 {status} \r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def json_response(status, body):
    return response(status, "application/json", json.dumps(body))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = self.read_request()
        if request and (answer := self.server.answer(request)):
            self.wfile.write(answer)
        else:
            self.close_connection = True

    do_GET = do_POST

    def read_request(self):
        """None if the client died on the way: half a request must not count as a violation."""
        length = int(self.headers.get("Content-Length") or 0)
        body = self.rfile.read(length)
        if len(body) < length or (not body and not is_connected(self.connection)):
            return None
        path, _, query = self.path.partition("?")
        token, _, method = unquote(path).removeprefix("/bot").partition("/")
        params = read_params(method, query, self.headers, body)
        return Request(token, method, params, self.connection)

    def log_message(self, *arguments):
        pass


class Listener(ThreadingTCPServer):
    """Holds its port from creation, listens from `start`, and cuts every connection at `stop`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer, port):
        super().__init__(("127.0.0.1", port), Handler, bind_and_activate=False)
        self._bind_once_free()
        self.answer = answer
        self.port = self.server_address[1]
        self._clients = []
        self._accepting = threading.Thread(target=self.serve_forever, args=[TICK], daemon=True)

    def _bind_once_free(self):
        """A process that another thread is starting holds the last listener until its exec."""
        for _ in range(500):
            with suppress(OSError):
                return self.server_bind()
            time.sleep(TICK)
        return self.server_bind()

    def start(self):
        if not self._accepting.is_alive():
            self.server_activate()
            self._accepting.start()

    def stop(self):
        if self._accepting.is_alive():
            self.shutdown()
        self.server_close()
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, client_address):
        self._clients.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)
