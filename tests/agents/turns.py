"""What the fake model is asked, and what a test can have it do, whichever agent is asking."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Refusal = Literal[401, 429, "usage limit"]


@dataclass(frozen=True)
class Request:
    """One model call. `prompt` and `tool_results` cover only what came since the last answer."""

    agent: str
    model: str
    system: str
    prompt: str
    tool_results: tuple[str, ...]
    body: Json

    def __repr__(self) -> str:
        return f"<{self.agent} asks {self.prompt[-80:]!r}, {len(self.tool_results)} tool results>"


@dataclass(frozen=True)
class Say:
    """Give the final answer."""

    text: str


@dataclass(frozen=True)
class Structured:
    """Give the final answer as data: through Claude's StructuredOutput tool, else as JSON text."""

    value: Json


@dataclass(frozen=True)
class Shell:
    """Run a command with the agent's own shell tool."""

    command: str


@dataclass(frozen=True)
class Tool:
    """Call any other tool, by the name that the agent has for it."""

    name: str
    arguments: Json


@dataclass(frozen=True)
class Refuse:
    """Fail the call, and every retry of it, as the provider would."""

    reason: Refusal


@dataclass(frozen=True)
class Wait:
    """Hold the next turn back until an event is set, for some seconds, or until the test ends."""

    until: threading.Event | float = float("inf")


Reply = Say | Structured | Shell | Tool | Refuse
Turn = Reply | Wait | Callable[[Request], Reply]
