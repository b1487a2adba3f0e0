"""A message on its way from a machine, and what the hub lets the chat see of it."""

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


def wired(message: Message) -> list[WireLine]:
    return [WireLine.model_validate(asdict(each)) for each in message.lines]


def from_a_machine(machine: str, said: RelayedMessage) -> Message:
    """It begins with the machine's name, holds nothing to tap, and its buttons lead back there."""
    number, born_at = str(said.number), repr(said.born_at)
    buttons = [
        Button(
            _plain(each.label).strip() or "?",
            (LOOK if each.only_looks else ACT, machine, number, each.data, born_at),
            once=True,
        )
        for each in said.buttons
    ]
    lines = _as_laid_out(machine, said.lines) or [_as_one_quote(machine, said.lines)]
    return Message(lines, buttons, said.silent, urgent=said.urgent)


def for_a_terminal(machine: str, text: str) -> str:
    """Without escapes, and with the machine's name."""
    return f"{machine}: {showable(text)}"


def _as_laid_out(machine: str, said: list[WireLine]) -> list[Line] | None:
    """None if shortening it would take long or cost it the name. Ours are short when they leave."""
    if sum(len(span.text) + 1 for each in said for span in each.spans) > 2 * LIMIT:
        return None
    first, *rest = (Line(tuple(_inert(each.spans)), each.worth) for each in said)
    head = _headed(machine, first)
    whole = [head, *(_qualified(machine, each) for each in rest)]
    if units(Message(whole).text) <= LIMIT:
        return whole
    beginning = "".join(head.text.partition(f"{machine}:")[:2])
    return [head, *rest] if Message([head, *rest]).fitted().text.startswith(beginning) else None


def _as_one_quote(machine: str, said: list[WireLine]) -> Line:
    text = " ".join("".join(span.text for span in each.spans) for each in said)
    return line(f"{machine}: ", code(text[: 10 * LIMIT], LIMIT))


def _headed(machine: str, first: Line) -> Line:
    """The name goes after the icon, and joins an id that stands there."""
    spans = [*_qualified(machine, first).spans]
    icon = _ICON.match(spans[0].text) if spans and not spans[0].style else None
    if icon:
        spans[:1] = filter(
            lambda span: span.text, [replace(spans[0], text=spans[0].text[icon.end() :])]
        )
    name = [] if spans and spans[0].is_a_name else [Span(f"{machine}: ")]
    return Line((*([Span(icon[0])] if icon else []), *name, *spans))


def _qualified(machine: str, said: Line) -> Line:
    spans = (replace(s, text=f"{machine}:{s.text}") if s.is_a_name else s for s in said.spans)
    return replace(said, spans=tuple(spans))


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
