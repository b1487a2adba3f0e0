"""Turns a message into lines for the wire, and a machine's lines into a safe chat message."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby

from actions.base.masking import showable
from actions.fleet.packets import RelayedMessage, WireLine, WireSpan
from bot.texts.message import LIMIT, Button, Line, Message, Span, code, inert, line, units

LOOK, ACT = "look-on", "act-on"

_ICON = re.compile(r"[^\w\s]{1,4} ")
_NUMBER = re.compile(r"\(?\d+\.\d+[,.):%]*")


def to_wire(message: Message) -> list[WireLine]:
    return [WireLine.model_validate(asdict(each)) for each in message.lines]


def from_a_machine(machine: str, sent: RelayedMessage) -> Message:
    """The message, led by the machine's name, with no live command and buttons that go there."""
    number, born_at = str(sent.number), repr(sent.born_at)
    buttons = [
        Button(
            _plain(each.label).strip() or "?",
            (LOOK if each.only_looks else ACT, machine, number, each.data, born_at),
            once=True,
        )
        for each in sent.buttons
    ]
    lines = _as_laid_out(machine, sent.lines) or [_as_one_quote(machine, sent.lines)]
    return Message(lines, buttons, sent.silent, urgent=sent.urgent)


def for_a_terminal(machine: str, text: str) -> str:
    """The text without escape sequences, and led by the machine's name."""
    return f"{machine}: {showable(text)}"


def _as_laid_out(machine: str, sent: list[WireLine]) -> list[Line] | None:
    """The lines as the machine laid them out. None if they are too long to keep its name."""
    if sum(len(span.text) + 1 for each in sent for span in each.spans) > 2 * LIMIT:
        return None
    first, *rest = (Line(tuple(_inert(each.spans)), each.worth) for each in sent)
    head = _headed(machine, first)
    whole = [head, *(_qualified(machine, each) for each in rest)]
    if units(Message(whole).text) <= LIMIT:
        return whole
    beginning = "".join(head.text.partition(f"{machine}:")[:2])
    return [head, *rest] if Message([head, *rest]).fitted().text.startswith(beginning) else None


def _as_one_quote(machine: str, sent: list[WireLine]) -> Line:
    text = " ".join("".join(span.text for span in each.spans) for each in sent)
    return line(f"{machine}: ", code(text[: 10 * LIMIT], LIMIT))


def _headed(machine: str, first: Line) -> Line:
    """The name goes after the icon, and joins an id that stands there."""
    spans = [*_qualified(machine, first).spans]
    icon = _ICON.match(spans[0].text) if spans and not spans[0].style else None
    if icon:
        rest = spans[0].text[icon.end() :]
        spans[:1] = [replace(spans[0], text=rest)] if rest else []
    name = [] if spans and spans[0].is_a_name else [Span(f"{machine}: ")]
    return Line((*([Span(icon[0])] if icon else []), *name, *spans))


def _qualified(machine: str, sent: Line) -> Line:
    spans = (replace(s, text=f"{machine}:{s.text}") if s.is_a_name else s for s in sent.spans)
    return replace(sent, spans=tuple(spans))


def _inert(spans: list[WireSpan]) -> Iterator[Span]:
    """Plain neighbours are read together, since together they could spell a link or a command."""
    for is_plain, alike in groupby(spans, lambda span: not (span.style or span.is_a_name)):
        if is_plain:
            yield from _prose("".join(span.text for span in alike))
        else:
            yield from map(_styled, alike)


def _prose(text: str) -> Iterator[Span]:
    words = (_word(word) for word in re.split("( )", _plain(text)) if word)
    for style, alike in groupby(words, lambda word: word.style):
        yield Span("".join(word.text for word in alike), style)


def _word(word: str) -> Span:
    if word.startswith(".") and word[1:]:  # It could complete the name before it.
        return Span(word, "code")
    return Span(word) if _NUMBER.fullmatch(word) else inert(word, LIMIT)


def _styled(span: WireSpan) -> Span:
    text = _plain(span.text)
    if span.style == "url" and re.fullmatch(r"https?://\S+", text) and not span.is_a_name:
        return Span(text, "url")
    shown = Span(text, "code") if span.style else inert(text, LIMIT)
    return replace(shown, is_a_name=span.is_a_name)


def _plain(text: str) -> str:
    return showable(text).replace("\n", " ")
