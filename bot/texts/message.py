"""A message as lines that know their worth, so that shortening drops the least useful first."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from actions.base.masking import showable

LIMIT = 499
"""In UTF-16 units, as Telegram counts."""
ROOM = LIMIT - 40
"""What a list may fill. The rest is kept for a line that delivery may have to add."""
ESSENTIAL = 100

_LONGEST_FILE = 50
_TELEGRAM_WOULD_LINK = re.compile(r"[/@#$]|[^\s.]\.\w")


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    style: Literal["code", "url"] | None = None
    is_a_name: bool = False
    """The span names a run or a job, so a hub puts the machine's name before it."""


@dataclass(frozen=True, slots=True)
class Line:
    spans: tuple[Span, ...]
    worth: int = ESSENTIAL
    is_last: bool = False
    """Lines that are added to its message go above it."""
    is_first: bool = False
    """It stays with the headline, above any list that is put into its message."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


Piece = str | Span | Line | None


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    words: tuple[str, ...]
    """The command that a press stands for."""
    once: bool = False
    """Kept in the store behind a one-time key, as anything that starts work must be."""
    answers: bool = False
    """The button answers the message's question, so pressing it spends the other answers too."""
    approves: str | None = None


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    content: bytes
    is_photo: bool = False
    """Shown in the chat, compressed, if Telegram takes it. Any other arrives byte for byte."""


@dataclass(frozen=True, slots=True)
class Message:
    lines: Sequence[Line]
    buttons: Sequence[Button] = field(default_factory=tuple)
    silent: bool = False
    document: Document | None = None
    """With a document, the lines are its caption."""
    urgent: bool = False
    """The message rings in the quiet hours too."""
    only_as_an_edit: bool = False
    """Another message has the news, so this one only updates what is on the screen."""
    open_run: str | None = None
    """The id of the run that its first line calls open."""

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def styles(self) -> Iterator[tuple[str, int, int]]:
        """Each styled stretch of `text`, with its offset and length in UTF-16 units."""
        offset = 0
        for line in self.lines:
            for span in line.spans:
                if span.style and span.text:
                    yield span.style, offset, units(span.text)
                offset += units(span.text)
            offset += 1

    def with_lines(self, *lines: Line | None) -> "Message":
        every = [*self.lines, *filter(None, lines)]
        return replace(self, lines=sorted(every, key=lambda line: line.is_last))

    def top_and_rest(self) -> tuple[list[Line], list[Line]]:
        """The headline with the lines that stay with it, and the others."""
        end = 1 + max((place for place, line in enumerate(self.lines) if line.is_first), default=0)
        return [*self.lines[:end]], [*self.lines[end:]]

    def fitted(self) -> "Message":
        """Cut the message to `LIMIT`, dropping the lines of least worth first."""
        lines = list(self.lines)
        while (excess := units("\n".join(line.text for line in lines)) - LIMIT) > 0:
            least = min(reversed(range(len(lines))), key=lambda place: lines[place].worth)
            if lines[least].worth < ESSENTIAL:
                del lines[least]
            else:
                lines = _shorten_the_longest_span(lines, excess)
        return replace(self, lines=lines)


@dataclass(frozen=True, slots=True)
class Page:
    """As much of a list as one message holds."""

    lines: Sequence[Line | None]
    shown: int
    left: int


def message(*lines: Line | None, buttons: Iterable[Button | None] = ()) -> Message:
    return Message([], list(filter(None, buttons))).with_lines(*lines)


def line(*parts: Piece, worth: int = ESSENTIAL) -> Line:
    """A `str` is our own wording. Anything else must come through `code` or `inert`."""
    spans: list[Span] = []
    for part in filter(None, parts):
        if isinstance(part, Line):
            spans += part.spans
        else:
            spans.append(Span(part) if isinstance(part, str) else part)
    return Line(tuple(spans), worth)


def dotted(*parts: Piece, worth: int = ESSENTIAL) -> Line | None:
    present = [part for part in parts if part]
    return line(*joined(" · ", present), worth=worth) if present else None


def joined(separator: str, parts: Sequence[Piece]) -> list[Piece]:
    return [piece for part in parts for piece in (separator, part)][1:]


def code(text: str, width: int = 120) -> Span:
    """Text of a worker's or a stranger's: masked, and never markup, a link or a command."""
    return Span(clip(showable(text).replace("\n", " "), width), "code")


def inert(text: str, width: int = 120) -> Span:
    """A name or a label, which reads as plain text unless Telegram would make it tappable."""
    span = code(text, width)
    return span if _TELEGRAM_WOULD_LINK.search(span.text) else Span(span.text)


def as_a_name(text: str, width: int) -> Span:
    return replace(inert(text, width), is_a_name=True)


def file_names(names: Sequence[str], total: int, room: int) -> Line | None:
    """As many names as fit, at least one, and a count of the rest. A long one keeps its end."""
    shown: list[Piece] = []
    for name in map(showable, names):
        span = code(name if len(name) <= _LONGEST_FILE else f"…{name[1 - _LONGEST_FILE :]}")
        if (room := room - units(span.text) - len(", ")) < 0 and shown:
            break
        shown.append(span)
    more = f" and {total - len(shown):,} more" if total > len(shown) else None
    return line(*joined(", ", shown), more) if shown else None


def clip(text: str, width: int) -> str:
    if units(text) <= width:
        return text
    return text.encode("utf-16-le")[: 2 * (width - 1)].decode("utf-16-le", "ignore") + "…"


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def how_many_fit(fixed: Iterable[Line | None], entries: Sequence[Line]) -> int:
    """How many entries go with the fixed lines and an "and N more". Always at least one."""
    room = ROOM - len("\nand 9999 more") - sum(units(f.text) + 1 for f in fixed if f)
    for count, entry in enumerate(entries):
        if (room := room - units(entry.text) - 1) < 0:
            return max(1, count)
    return len(entries)


def page(
    above: Sequence[Line | None],
    entries: Sequence[Line],
    below: Sequence[Line | None] = (),
    out_of: int | None = None,
) -> Page:
    """`out_of` is the length of the whole list, where `entries` is only its beginning."""
    shown = how_many_fit([*above, *below], entries)
    left = (len(entries) if out_of is None else out_of) - shown
    return Page([*above, *entries[:shown], and_more(left), *below], shown, left)


def fullest(naming: Callable[[int], Message], most: int) -> tuple[Message, int]:
    """The message that names as many as it can hold, and how many that is. Always at least one."""
    count = 1
    while count < most and units(naming(count + 1).text) <= ROOM:
        count += 1
    return naming(count), count


def and_more(left: int) -> Line | None:
    return line(f"and {left} more") if left > 0 else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _shorten_the_longest_span(lines: list[Line], excess: int) -> list[Line]:
    """The last resort. An id or a state is never the longest span, so both stay whole."""
    longest = max((span for line in lines for span in line.spans), key=lambda s: units(s.text))
    width = max(units(longest.text) - excess, units(longest.text) // 2)
    if width < 2:
        return lines[:-1]
    shorter = Span(clip(longest.text, width), longest.style and "code")
    return [
        replace(line, spans=tuple(shorter if span is longest else span for span in line.spans))
        for line in lines
    ]
