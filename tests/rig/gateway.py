"""An OpenClaw gateway on loopback, whose replies are those captured from the real one."""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "made-up-gateway-token"
SESSION = "agent:worker:main"
HANG = "hang"
ARRIVE_AND_HANG = "arrive, then hang"


def captured(name):
    return json.loads((Path(__file__).with_name("gateway_captures") / f"{name}.json").read_text())


class Gateway:
    """`faults[tool]` is the name of a capture to answer with, or a way to hang."""

    def __init__(self):
        self.sessions = {SESSION: []}
        self.faults = {}
        self.calls = []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = f'[openclaw]\nurl = "{self.url}"\ntoken = "{TOKEN}"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def agent_says(self, text):
        self._add(SESSION, 0, [{"type": "text", "text": text}])

    def is_sent(self, text, session=SESSION):
        self._add(session, 1, text)

    @property
    def sends(self):
        return [call["args"]["message"] for call in self.calls if call["tool"] == "sessions_send"]

    def _add(self, session, like, content):
        history = captured("history-while-running")["reply"]["result"]["details"]
        message = history["messages"][like] | {"content": content}
        message["__openclaw"] |= {"id": str(uuid.uuid4()), "recordTimestampMs": time.time() * 1000}
        self.sessions[session].append(message)

    def _answer(self, call, authorization):
        if authorization != f"Bearer {TOKEN}":
            return captured("wrong-token")
        self.calls.append(call)
        args, fault = call["args"], self.faults.get(call["tool"])
        if fault == ARRIVE_AND_HANG:
            self.is_sent(args["message"], args["sessionKey"])
        if fault in (HANG, ARRIVE_AND_HANG):
            self._closing.wait()
            return None
        if fault or args["sessionKey"] not in self.sessions:
            return captured(fault or "history-unknown-session")
        if call["tool"] == "sessions_send":
            self.is_sent(args["message"], args["sessionKey"])
            return captured("send-self-no-wait")
        answer = captured("history-while-running")
        messages = self.sessions[args["sessionKey"]][-args["limit"] :]
        answer["reply"]["result"]["details"]["messages"] = messages
        return answer

    def _handler(self):
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.path == "/tools/invoke"
                call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if answer := gateway._answer(call, self.headers["Authorization"]):
                    self.send_response(answer["status"])
                    self.end_headers()
                    self.wfile.write(json.dumps(answer["reply"]).encode())

            def log_message(self, *_):
                pass

        return Handler
