"""Cuts an agent's output into events, in bounded memory, and has its adapter read them."""

import json
from collections.abc import Callable

from actions.agents import claude, codex, openclaw
from actions.agents.adapter import Adapter, Story

ADAPTERS = {each.program: each for each in (codex.ADAPTER, claude.ADAPTER, openclaw.ADAPTER)}
LONGEST_EVENT = 16_000_000


class Stream:
    """An event of a type that we do not know is passed over, since agents keep adding them.

    A line that is no event at all may have been the one that told of a failure. That is a flaw.
    """

    def __init__(self, adapter: Adapter, show: Callable[[str], None]) -> None:
        self._adapter = adapter
        self._show = show
        self._unread = bytearray()
        self.story = Story()
        self.flaw: str | None = None

    def feed(self, output: bytes) -> None:
        """An empty piece is the end."""
        if self.flaw:
            return
        self._unread += output
        if len(self._unread) > LONGEST_EVENT:
            self.flaw = f"a line of over {LONGEST_EVENT // 10**6} MB"
        elif self._adapter.streams and b"\n" in output:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._take(line)
        elif not output or (not self._adapter.streams and self._unread.endswith(b"\n}\n")):
            self._take(self._unread)
            self._unread = bytearray()

    def _take(self, line: bytearray) -> None:
        if not (text := line.decode(errors="replace").strip()) or self.story.gave_up:
            return
        try:
            event = json.loads(text)
            if not isinstance(event, dict) or (self._adapter.streams and "type" not in event):
                raise TypeError
            for shown in self._adapter.read(event, self.story):
                self._show(shown)
        except (ValueError, TypeError, RecursionError):
            self.flaw = "a line that is torn or is no event"
            self._show(text[:2000])
