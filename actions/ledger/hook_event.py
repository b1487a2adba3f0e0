"""Parses the events of an agent's hooks, and keeps none of the session's text."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal
from uuid import UUID

from actions.base.owner_paths import NoAnswer, with_timeout
from store.ledger import Entry

EventKind = Literal[
    "start", "prompt", "work", "permission", "answer", "idle", "interrupt", "turn", "error", "end"
]

_KINDS: dict[str, EventKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "work",
    "PostToolUse": "work",
    "PostToolUseFailure": "work",
    "PermissionDenied": "work",
    "ElicitationResult": "work",
    "PermissionRequest": "permission",
    "Elicitation": "answer",
    "Interrupt": "interrupt",
    "Stop": "turn",
    "agent-turn-complete": "turn",  # From Codex's older `notify`.
    "StopFailure": "error",
    "SessionEnd": "end",
}
_NOTIFICATIONS: dict[str, EventKind] = {
    "permission_prompt": "permission",
    "elicitation_dialog": "answer",
    "elicitation_url_dialog": "answer",
    "elicitation_complete": "work",
    "elicitation_response": "work",
    "idle_prompt": "idle",
}
_UNTYPED_NOTIFICATIONS: dict[str, EventKind] = {"permission": "permission", "waiting for": "idle"}
_QUESTION_TOOLS = ("AskUserQuestion", "request_user_input")
_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_TRANSCRIPT_TAIL = 1 << 16
_INTERRUPTED = "[Request interrupted by user"


@dataclass(frozen=True, slots=True)
class HookEvent:
    kind: EventKind
    session: str
    folder: str
    """The last name of the folder that the session works in."""
    sub_agent: str | None = None
    turn_began_at: float | None = None
    """Set only if the event itself gives the time."""
    transcript: str | None = None


def read(delivered: str) -> HookEvent | None:
    """Return None for invalid input, and for an event that does not say who waits for whom."""
    try:
        fields = json.loads(delivered, strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    kind, session = _kind(fields), _text(fields, "session_id", "thread-id")
    if kind is None or not _ID.fullmatch(session):
        return None
    folder = PurePath(_text(fields, "cwd")).name[:255]
    sub_agent = _text(fields, "agent_id")[:128] or None
    began, transcript = _time_in(_text(fields, "turn-id")), _text(fields, "transcript_path")[:4096]
    return HookEvent(kind, session, folder, sub_agent, began, transcript or None)


def _kind(fields: dict[str, Any]) -> EventKind | None:
    name = _text(fields, "hook_event_name", "type")
    if name == "Notification":
        if typed := _text(fields, "notification_type"):
            return _NOTIFICATIONS.get(typed)
        said = _text(fields, "message")
        return next((kind for words, kind in _UNTYPED_NOTIFICATIONS.items() if words in said), None)
    if name in ("PreToolUse", "PermissionRequest") and fields.get("tool_name") in _QUESTION_TOOLS:
        return "answer"
    if name == "SessionStart" and fields.get("source") == "compact":  # It may come in mid-turn.
        return None
    return _KINDS.get(name)


def _text(fields: dict[str, Any], *names: str) -> str:
    return next((value for name in names if isinstance(value := fields.get(name), str)), "")


def _time_in(turn_id: str) -> float | None:
    """`notify` tells only of a turn's end, but the turn's id begins with its time."""
    try:
        parsed = UUID(turn_id)
    except ValueError:
        return None
    return (parsed.int >> 80) / 1000 if parsed.version == 7 else None


async def interrupted_among(entries: Sequence[Entry]) -> set[int]:
    """The numbers of the entries whose session was interrupted by its owner.

    Claude Code sends no event for that, so only the end of its transcript shows it.
    """
    paths = {e.number: e.session.transcript for e in entries if e.session and e.session.transcript}
    if paths:
        with suppress(NoAnswer):
            return await with_timeout(
                lambda: {n for n in paths if _ends_with_an_interruption(paths[n])}
            )
    return set()


def _ends_with_an_interruption(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL))
        for line in reversed(file.readlines()):
            match json.loads(line):
                case {"type": "user", "message": {"content": [*_, {"text": str(text)}]}}:
                    return text.startswith(_INTERRUPTED)
                case {"type": "user" | "assistant"}:
                    break
    return False
