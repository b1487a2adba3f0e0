"""What a notifier sends to, on loopback: a real SMTP server, and a webhook."""

import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.rig.machine import wait_for

PASSWORD = "Tr0ub4dor-and-3"


class Receiver:
    texts: list[str]

    def matching(self, *fragments):
        return [text for text in self.texts if all(part in text for part in fragments)]

    def wait(self, *fragments):
        return wait_for(lambda: self.matching(*fragments))[0]


class Mailbox(Receiver):
    def __init__(self):
        self.mails, self.texts = [], []
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._server = Controller(
            self, "127.0.0.1", port, authenticator=self._log_in, auth_require_tls=False
        )
        addresses = "from=bot@example.com&to=owner@example.com"
        self.url = f"mailto://bot:{PASSWORD}@127.0.0.1:{port}?{addresses}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *exception):
        self._server.stop()

    def _log_in(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(mail)
        self.texts.append(mail.get_body(["plain"]).get_content().replace("\r\n", "\n").rstrip())
        return "250 OK"


class Webhook(Receiver):
    """It keeps what it answers with 200. While `answers` is clear, it takes a post and hangs.

    A redirect leads to a page that answers any GET.
    """

    def __init__(self):
        self.texts, self.status, self.answers = [], 200, threading.Event()
        self.posts = []
        self.answers.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := hook.status) == 200:
                    hook.posts.append(posted)
                    hook.texts.append(posted.get("message", ""))
                hook.answers.wait()
                self.send_response(status)
                self.send_header("Location", "/moved")
                self.end_headers()

            def do_GET(self):
                self.send_response(200)
                self.end_headers()

            def log_message(self, *line):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/hooks/{PASSWORD}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *exception):
        self.answers.set()
        self._server.shutdown()
        self._server.server_close()
