"""What the fake model is asked, and what a test can have it do, whichever agent is asking."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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


@dataclass(frozen=True)
class UsageLimit:
    """Refuse as a subscription's limit does, for some seconds from the first call that meets it.

    The script then goes on with its next turn. Claude needs the login of `SUBSCRIPTION` for it.
    """

    seconds: float = 3

    @cached_property
    def resets_at(self) -> int:
        return round(time.time() + self.seconds)


def ask(question: str, *options: str) -> Say:
    """End the turn with a question. The next prompt holds `chosen(option)`."""
    asked = json.dumps({"question": question, "options": options})
    return Say(f"I cannot go on.\n\n```runvigil-question\n{asked}\n```")


def chosen(option: str) -> str:
    return f"The owner chose: {option}"


Reply = Say | Structured | Shell | Tool | Refuse | UsageLimit
Turn = Reply | Wait | Callable[[Request], Reply]
