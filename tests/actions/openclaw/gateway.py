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
ARRIVE_AND_DROP = "arrive, then drop the line"


def captured(name):
    return json.loads((Path(__file__).with_name("gateway_captures") / f"{name}.json").read_text())


def words(text, stop="stop"):
    """A message of the agent's own. `stop` is "toolUse" for words before a tool call."""
    like = captured("history-while-running")["reply"]["result"]["details"]["messages"][0]
    return like | {"content": [{"type": "text", "text": text}], "stopReason": stop}


def model_failures():
    """How a turn ends when the provider refuses the key, and when the key is then disabled."""
    return captured("history-model-401")["reply"]["result"]["details"]["messages"][1:]


class Gateway:
    """`faults[tool]` is the name of a capture to answer with, or a way to hang.

    `turns[session]` is what its agent adds to its history when it is sent a message.
    """

    def __init__(self):
        self.sessions = {SESSION: []}
        self.faults = {}
        self.calls = []
        self.turns = {}
        self.busy = set()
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
        """Return the id of the turn that it starts."""
        turn = str(uuid.uuid4())
        self._add(session, 1, text, idempotencyKey=f"{turn}:user")
        self.goes_on(*self.turns.get(session, ()), session=session)
        return turn

    def goes_on(self, *messages, session=SESSION):
        """Add to the turn that the session's last received message started."""
        received = [each for each in self.sessions[session] if "provenance" in each]
        turn = received[-1]["__openclaw"]["idempotencyKey"].removesuffix(":user")
        for message in messages:
            extra = message["__openclaw"] | {"id": str(uuid.uuid4()), "runId": turn}
            self.sessions[session].append(message | {"__openclaw": extra})

    def sent_to(self, agent):
        sends = [call["args"] for call in self.calls if call["tool"] == "sessions_send"]
        return [args["message"] for args in sends if args["sessionKey"] == f"agent:{agent}:main"]

    @property
    def sends(self):
        return [call["args"]["message"] for call in self.calls if call["tool"] == "sessions_send"]

    def _add(self, session, like, content, **extra):
        history = captured("history-while-running")["reply"]["result"]["details"]
        message = history["messages"][like] | {"content": content}
        message["__openclaw"] |= {"id": str(uuid.uuid4()), "recordTimestampMs": time.time() * 1000}
        message["__openclaw"] |= extra
        self.sessions[session].append(message)

    def _answer(self, call, authorization):
        if authorization != f"Bearer {TOKEN}":
            return captured("wrong-token")
        self.calls.append(call)
        args, fault = call["args"], self.faults.get(call["tool"])
        if fault in (ARRIVE_AND_HANG, ARRIVE_AND_DROP):
            self.is_sent(args["message"], args["sessionKey"])
        if fault == ARRIVE_AND_DROP:
            return None
        if fault in (HANG, ARRIVE_AND_HANG):
            self._closing.wait()
            return None
        if call["tool"] == "sessions_list" and not fault:
            answer, session = captured("list-after-a-turn"), call["sessionKey"]
            [row] = answer["reply"]["result"]["details"]["sessions"]
            row |= {"key": session} | ({"status": "running"} if session in self.busy else {})
            return answer
        if fault or args["sessionKey"] not in self.sessions:
            return captured(fault or "history-unknown-session")
        if call["tool"] == "sessions_send":
            answer = captured("send-self-no-wait")
            turn = self.is_sent(args["message"], args["sessionKey"])
            answer["reply"]["result"]["details"]["runId"] = turn
            return answer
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
