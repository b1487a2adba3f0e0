"""Where each agent keeps its hooks, and which of its events are asked for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from actions.base.refusal import Refusal


@dataclass(frozen=True, slots=True)
class Subscription:
    matcher: str | None = None
    timeout: int | None = None
    """Set if the agent is to wait for the hook, which would otherwise end with it."""
    detaches: bool = False
    """For an event whose hooks get less time than Python needs to start on a busy machine."""


@dataclass(frozen=True, slots=True)
class HookedAgent:
    name: str
    title: str
    folder_variable: str
    file_name: str
    events: Mapping[str, Subscription]

    @property
    def file(self) -> Path:
        folder = os.environ.get(self.folder_variable) or f"~/.{self.name}"
        return Path(os.path.abspath(os.path.expanduser(folder)), self.file_name)


_ALWAYS = Subscription()
_IN_A_HURRY = Subscription(timeout=3, detaches=True)

CLAUDE = HookedAgent(
    "claude",
    "Claude Code",
    "CLAUDE_CONFIG_DIR",
    "settings.json",
    {
        "SessionStart": _ALWAYS,
        "UserPromptSubmit": _ALWAYS,
        "PreToolUse": Subscription("AskUserQuestion"),
        # Not PermissionRequest: no event follows an answer, and a dialog that is answered at
        # once gives no Notification either.
        "Notification": _ALWAYS,
        "PostToolUse": _ALWAYS,
        "PostToolUseFailure": _ALWAYS,
        "Stop": _ALWAYS,
        "StopFailure": _ALWAYS,
        "SessionEnd": Subscription(timeout=10),
    },
)
CODEX = HookedAgent(
    "codex",
    "Codex",
    "CODEX_HOME",
    "hooks.json",
    {
        # Not SessionStart, which comes only with the first prompt.
        "UserPromptSubmit": _ALWAYS,
        "PreToolUse": Subscription("request_user_input"),
        "PermissionRequest": _ALWAYS,
        "PostToolUse": _ALWAYS,
        "Interrupt": _IN_A_HURRY,
        "Stop": _ALWAYS,
        "SessionEnd": _IN_A_HURRY,
    },
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX)}


def named(word: str) -> HookedAgent:
    if (agent := AGENTS.get(word.lower())) is None:
        raise Refusal("No hooks for this agent", f"Use {' or '.join(AGENTS)}.", word)
    return agent
