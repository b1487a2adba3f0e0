"""A proxy on loopback that speaks SOCKS5 and HTTP, and connects to loopback alone."""

import base64
import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from tests.rig.bot_api_http import TICK


class Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[TICK]).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Proxy(Server):
    def __init__(self):
        super().__init__(ProxyHandler)
        self.login = None
        self.ports = []
        self.wrong_greeting = None
        """Said in place of its first answer. If it is empty, the client hears nothing."""


class ProxyHandler(BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            if (greeting := self.server.wrong_greeting) is not None:
                self.request.sendall(greeting)
                while True:
                    self.read(1)
            elif self.request.recv(1, socket.MSG_PEEK) == b"\x05":
                self.socks()
            else:
                self.http()

    def socks(self):
        login, say = self.server.login, self.request.sendall
        self.read(1)
        methods = self.read_counted()
        method = 2 if login else 0
        say(bytes([5, method if method in methods else 255]))
        if login:
            self.read(1)
            is_known = b":".join([self.read_counted(), self.read_counted()]) == login.encode()
            say(bytes([1, not is_known]))
        kind = self.read(4)[3]
        host = self.read_counted().decode() if kind == 3 else socket.inet_ntoa(self.read(4))
        with self.connect(host, int.from_bytes(self.read(2))) as far:
            say(b"\x05\x00\x00\x01" + bytes(6))
            return relay(self.request, far)

    def http(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.read(1)
        if self.server.login and base64.b64encode(self.server.login.encode()) not in head:
            return self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        assert method == "CONNECT"
        url = urlsplit(f"//{target}")
        with self.connect(url.hostname, url.port) as far:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return relay(self.request, far)

    def connect(self, host, port):
        assert host in ("127.0.0.1", "localhost")
        self.server.ports.append(port)
        return socket.create_connection(("127.0.0.1", port))

    def read(self, count):
        if len(data := self.request.recv(count, socket.MSG_WAITALL)) < count:
            raise ConnectionError
        return data

    def read_counted(self):
        return self.read(self.read(1)[0])


class TlsFront(Server):
    """HTTPS in front of a plain server, with a certificate of its own making."""

    def __init__(self, url, folder):
        super().__init__(TlsHandler)
        self.behind = ("127.0.0.1", urlsplit(url).port)
        self.connections = 0
        self.url = f"https://{self.address}"
        self.certificate, key = folder / "front.pem", folder / "front.key"
        make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-out", self.certificate, "-keyout", key]
        subprocess.run([*make.split(), *names, *files], check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.certificate, key)

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)


class TlsHandler(BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError),
            self.server.context.wrap_socket(self.request, server_side=True) as near,
            socket.create_connection(self.server.behind) as far,
        ):
            relay(near, far)


def relay(near, far):
    while True:
        source = select.select([near, far], [], [])[0][0]
        if not (data := source.recv(65536)):
            return
        (far if source is near else near).sendall(data)
