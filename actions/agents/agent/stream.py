"""Cuts an agent's output into events, in bounded memory, and has its adapter read them."""

import io
import json
import re
from collections.abc import Callable

from actions.agents.agent import claude, codex, openclaw
from actions.agents.agent.adapter import Adapter, StreamEvent, StreamState

ADAPTERS = {each.program: each for each in (codex.ADAPTER, claude.ADAPTER, openclaw.ADAPTER)}
LONGEST_EVENT = 16_000_000

_LONGEST_SHOWN = 2000
_OBJECT_START = re.compile(r'\{\s*"|^\{$')
_KEY = '":'


class Stream:
    """Reads an agent's events. Unknown types are skipped, since agents keep adding them.

    Other text, such as a wrapper's, goes to `note`. A piece of an event is a flaw, since that event
    may have been the one that told of a failure.
    """

    def __init__(
        self,
        adapter: Adapter,
        show: Callable[[str], None],
        note: Callable[[str], None],
        state: StreamState | None = None,
    ) -> None:
        self._adapter = adapter
        self._show = show
        self._note = note
        self._unread = bytearray()
        self._indented = bytearray()
        self.state = state or StreamState()
        self.flaw: str | None = None
        self._is_closed = False

    def close(self) -> None:
        """Ignore all that follows, such as what an agent makes of being stopped."""
        self._is_closed = True

    def feed(self, output: bytes) -> None:
        """Read a piece of output, or an empty one at the end. Reading stops at the first flaw."""
        for piece in io.BytesIO(output or b"\n"):
            if self.flaw or self._is_closed:
                return
            self._unread += piece
            if len(self._unread) + len(self._indented) > LONGEST_EVENT:
                self.flaw = f"a line of over {LONGEST_EVENT // 10**6} MB"
            elif piece.endswith(b"\n"):
                line, self._unread = self._unread, bytearray()
                self._gather(line.rstrip())
        if not (output or self.flaw or self._is_closed):
            self._take(self._indented)

    def _gather(self, line: bytearray) -> None:
        if not (self._indented or (self._adapter.indents and line.endswith(b"{"))):
            self._take(line)
            return
        self._indented += line + b"\n"
        if line.startswith(b"}"):
            self._take(self._indented)
            self._indented = bytearray()

    def _take(self, piece: bytearray) -> None:
        if not (text := piece.decode(errors="replace").strip()) or self.state.gave_up:
            return
        try:
            self._read(text)
        except (ValueError, TypeError, RecursionError):
            self.flaw = "a torn event"
            self._note(text[:_LONGEST_SHOWN])

    def _read(self, text: str) -> None:
        """Read one line. A wrapper's text with no newline may share it with an event."""
        event: StreamEvent = {}
        before, after = text, ""
        if start := _OBJECT_START.search(text):
            event, end = json.JSONDecoder().raw_decode(text, start.start())
            before, after = text[: start.start()], text[end:]
        if _KEY in after or (_KEY in before and text.endswith("}")):
            raise ValueError("the start or the end of another event")
        if self._adapter.event_key not in event:
            self._note(text[:_LONGEST_SHOWN])
            return
        if around := (before + after).strip():
            self._note(around[:_LONGEST_SHOWN])
        for shown in self._adapter.read(event, self.state):
            self._show(shown)
