"""Draws docs/chat.svg from the messages of a real run of the demo: `make picture`."""

import asyncio
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from bot.demo.screen import Screen
from bot.demo.tour import play
from bot.demo.transport import Shown

PICTURED = ("/run deploy", "/status", "/history deploy")
WIDTH, MARGIN, PADDING, LINE, GAP = 400, 12, 10, 19, 8
CHARACTER = 7
"""About how wide one is, since only the viewer knows its fonts."""
COLUMNS = (WIDTH - 2 * MARGIN - 2 * PADDING) // CHARACTER


@dataclass
class Bubble:
    text: str
    is_yours: bool = False
    buttons: list[str] = field(default_factory=list)


class Recording(Screen):
    """Keeps each message as it was first sent."""

    has_a_person = False

    def __init__(self) -> None:
        self.bubbles: list[Bubble] = []
        self._is_pictured = False

    def narrate(self, text: str) -> None:
        pass

    def echo(self, text: str) -> None:
        self._is_pictured = text in PICTURED
        if self._is_pictured:
            self.bubbles.append(Bubble(text, is_yours=True))

    def show(self, shown: Shown) -> None:
        if self._is_pictured and not shown.is_edit:
            self.bubbles.append(Bubble(shown.text, buttons=[label for label, _ in shown.buttons]))


def draw(bubbles: list[Bubble]) -> str:
    shapes, top = [_text(WIDTH / 2, 24, "The demo: a real bot, and no Telegram", "note")], 38
    for bubble in bubbles:
        lines = [row for line in bubble.text.splitlines() for row in textwrap.wrap(line, COLUMNS)]
        shapes += _bubble(bubble, lines, top)
        top += len(lines) * LINE + PADDING + GAP + (LINE + PADDING) * bool(bubble.buttons)
    style = (
        "text { font: 13px system-ui, sans-serif; fill: #111 }"
        " .note, .button { text-anchor: middle; fill: #3d5566 }"
    )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top + GAP}">',
            f"<style>{style}</style>",
            _box(0, 0, WIDTH, top + GAP, "#dce7ee"),
            *shapes,
            "</svg>\n",
        ]
    )


def _bubble(bubble: Bubble, lines: list[str], top: int) -> Iterator[str]:
    width, height = max(map(len, lines)) * CHARACTER + 2 * PADDING, len(lines) * LINE + PADDING
    left = WIDTH - MARGIN - width if bubble.is_yours else MARGIN
    yield _box(left, top, width, height, "#d5f5c4" if bubble.is_yours else "#fff")
    for place, line in enumerate(lines, start=1):
        yield _text(left + PADDING, top + place * LINE, line)
    for place, label in enumerate(bubble.buttons):
        each, below = width / len(bubble.buttons), top + height + 3
        yield _box(left + place * each, below, each - 3, LINE + 6, "#c3d3de")
        yield _text(left + (place + 0.5) * each, below + LINE - 2, label, "button")


def _box(left: float, top: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{left:g}" y="{top}" width="{width:g}" height="{height}" rx="9" fill="{colour}"/>'
    )


def _text(left: float, baseline: float, text: str, kind: str = "said") -> str:
    return f'<text x="{left:g}" y="{baseline}" class="{kind}">{escape(text)}</text>'


if __name__ == "__main__":
    asyncio.run(play(recording := Recording()))
    Path(__file__).with_name("chat.svg").write_text(draw(recording.bubbles), encoding="utf-8")
