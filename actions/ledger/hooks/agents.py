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
_AT_EXIT = Subscription(timeout=3)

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
        "SessionEnd": _AT_EXIT,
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
        "Interrupt": _ALWAYS,
        "Stop": _ALWAYS,
        "SessionEnd": _AT_EXIT,
    },
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX)}


def named(word: str) -> HookedAgent:
    if (agent := AGENTS.get(word.lower())) is None:
        raise Refusal("No hooks for this agent", f"Use {' or '.join(AGENTS)}.", word)
    return agent
