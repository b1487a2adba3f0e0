"""A model on loopback that answers Codex, Claude Code and OpenClaw from a test's scripts.

    model.on("Write the docs", Shell("echo hello > docs.md"), Say("Written."))
    model.on("Port it", Shell("touch half"), UsageLimit(seconds=3), Say("Ported."))
    model.on("Store it", ask("Where?", "SQLite", "Redis"))
    model.on(chosen("Redis"), Say("It is in Redis."))

The place in a script is read from the conversation that the agent sends, so retries and agents
that run side by side do not disturb each other.
"""

import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tests.agents.model_apis import APIS_BY_PATH, Api, Message
from tests.agents.turns import (
    Json,
    Refuse,
    Reply,
    Request,
    Say,
    Shell,
    Structured,
    Tool,
    Turn,
    UsageLimit,
    Wait,
    ask,
    chosen,
)

__all__ = [
    "FakeModel",
    "Refuse",
    "Request",
    "Say",
    "Shell",
    "Structured",
    "Tool",
    "UsageLimit",
    "Wait",
    "ask",
    "chosen",
]

UNSCRIPTED = Say("The fake model has no script for this.")
POLL_SECONDS = 0.02


class Response(NamedTuple):
    status: int
    content_type: str
    text: str
    headers: Mapping[str, str] = {}


class FakeModel:
    url: str

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._scripts: list[tuple[str, Sequence[Turn]]] = []
        self._fallback: Sequence[Turn] = ()
        self._test_over = threading.Event()

    def on(self, text: str, *turns: Turn) -> None:
        """Play `turns` to each prompt that holds `text`. Of two that fit, the later one plays."""
        self._scripts.append((text, turns))

    def otherwise(self, *turns: Turn) -> None:
        """Play `turns` to each prompt that no script fits."""
        self._fallback = turns

    def calls(self, text: str) -> list[Request]:
        return [request for request in self.requests if text in request.prompt]

    def reset(self) -> None:
        """Forget all scripts and requests, and let go of the calls that are still waiting."""
        self._test_over.set()
        self._test_over = threading.Event()
        self.requests, self._scripts, self._fallback = [], [], ()

    @contextmanager
    def serving(self) -> Iterator["FakeModel"]:
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, self)) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def answer(self, api: Api, body: Json) -> Response:
        conversation = list(api.read(body))
        request = describe(api, body, conversation)
        self.requests.append(request)
        script, tools_called = self._find_script(since_last_answer(conversation))
        return render(api, self._play(script, tools_called, request), request.model)

    def _find_script(self, messages: list[Message]) -> tuple[Sequence[Turn], int]:
        # Newest first: a resumed session still holds the prompt that was never answered.
        tools_called = 0
        for message in reversed(messages):
            tools_called += message.kind == "tool result"
            for text, script in reversed(self._scripts):
                if message.kind == "prompt" and text in message.text:
                    return script, tools_called
        return self._fallback, tools_called

    def _play(self, script: Sequence[Turn], already_played: int, request: Request) -> Reply:
        test_over = self._test_over
        for turn in script:
            if already_played:
                already_played -= not isinstance(turn, Wait | UsageLimit)
            elif isinstance(turn, Wait):
                hold(turn, test_over)
            elif not isinstance(turn, UsageLimit) or time.time() < turn.resets_at:
                return turn(request) if callable(turn) else turn
        return UNSCRIPTED


class Handler(BaseHTTPRequestHandler):
    def __init__(self, model: FakeModel, *args: Any) -> None:
        self.model = model
        super().__init__(*args)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = APIS_BY_PATH.get(urlsplit(self.path).path)
        with suppress(ConnectionError):
            if api is None:
                self.send_error(404)
            else:
                self._send(self.model.answer(api, json.loads(body)))

    def _send(self, response: Response) -> None:
        payload = response.text.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(payload)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def describe(api: Api, body: Json, conversation: list[Message]) -> Request:
    recent = since_last_answer(conversation)
    return Request(
        agent=api.agent,
        model=body["model"],
        system="\n".join(texts(conversation, "system")),
        prompt="\n".join(texts(recent, "prompt")),
        tool_results=texts(recent, "tool result"),
        body=body,
    )


def texts(messages: list[Message], kind: str) -> tuple[str, ...]:
    return tuple(message.text for message in messages if message.kind == kind)


def since_last_answer(conversation: list[Message]) -> list[Message]:
    answers = [place for place, message in enumerate(conversation) if message.kind == "answer"]
    return conversation[answers[-1] + 1 :] if answers else conversation


def hold(wait: Wait, test_over: threading.Event) -> None:
    started = time.monotonic()

    def is_due() -> bool:
        if isinstance(wait.until, threading.Event):
            return wait.until.is_set()
        return time.monotonic() - started >= wait.until

    while not is_due():
        if test_over.wait(POLL_SECONDS):
            return


def render(api: Api, reply: Reply, model: str) -> Response:
    match reply:
        case Refuse(reason):
            status, error = api.refusal(reason)
            return Response(status, "application/json", json.dumps(error))
        case UsageLimit():
            error, headers = api.usage_limit(reply.resets_at)
            return Response(429, "application/json", json.dumps(error), headers)
        case Shell(command):
            return render(api, api.shell(command), model)
        case Structured(value):
            return render(api, api.structured(value), model)
        case _:
            return Response(200, "text/event-stream", "".join(api.stream(reply, model)))
