"""Draws the chat in a terminal. Buttons get numbers, and typing a number presses one."""

import asyncio
import os
import sys

from rich.console import Console
from rich.text import Text

from bot.demo.transport import Shown


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, soft_wrap=True)
        self._texts: dict[int, str] = {}
        self._is_prompting = False
        self.buttons: list[tuple[int, str]] = []

    @property
    def has_a_person(self) -> bool:
        return sys.stdin.isatty() and sys.stdout.isatty()

    def narrate(self, text: str) -> None:
        self._console.print(Text(f"\n{text}", style="dim"))

    def echo(self, text: str) -> None:
        self._console.print(Text.assemble(("you › ", "bold cyan"), text))

    def show(self, shown: Shown) -> None:
        if self._texts.get(shown.message_id) == shown.text:
            return
        self._texts[shown.message_id] = shown.text
        lines = [Text(line) for line in shown.text.splitlines()]
        if shown.is_edit:
            lines[0].append("  (edited)", style="dim")
        if shown.buttons:
            labels = (f"[{self._number(shown, data)} {label}]" for label, data in shown.buttons)
            lines.append(Text(" ".join(labels), style="blue"))
        if self._is_prompting:
            print("\r\x1b[K", end="")
        self._console.print(Text.assemble(("bot › ", "bold green"), Text("\n      ").join(lines)))
        if self._is_prompting:
            self._prompt()

    async def ask(self) -> str | None:
        """Return the next line that is typed, or None at the end of input."""
        self._is_prompting = True
        self._prompt()
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(sys.stdin)
            self._is_prompting = False
        typed = os.read(sys.stdin.fileno(), 4096)
        return typed.decode(errors="replace").strip() if typed else None

    def _prompt(self) -> None:
        self._console.print(Text("you › ", style="bold cyan"), end="")

    def _number(self, shown: Shown, data: str) -> int:
        if (shown.message_id, data) not in self.buttons:
            self.buttons.append((shown.message_id, data))
        return self.buttons.index((shown.message_id, data)) + 1
