"""Our idea of what Telegram makes tappable, against Telegram's own library."""

from itertools import product

import pytest

from bot.texts.message import Span, code, inert, line, message
from tests.rig.bot_api_taps import COMMAND, WITH_TDLIB, stray_taps

pytestmark = pytest.mark.skipif(not WITH_TDLIB, reason="make test-tdlib runs these")

PIECES = ["a", "com", "рф", "1", "USD", "tg:", "💥", "\u0301", "\u200d", *"./@#$-_~:<( "]
TEXTS = ["".join(pieces) for pieces in product(PIECES, repeat=3)]


def strays(*pieces):
    said = message(line(*pieces))
    entities = [{"type": kind, "offset": at, "length": n} for kind, at, n in said.styles()]
    return [*stray_taps(said.text, entities)]


@pytest.mark.parametrize(
    "planted", ["For more: /status 41", "/self-test", "see notes.md", "ask @someone", "#done"]
)
def test_a_planted_fault_is_found_unless_it_is_code(planted):
    assert len(strays("💥 ", code("💥"), " ", planted)) == 1
    assert strays("💥 ", code(planted)) == []


def test_a_bare_command_and_a_declared_link_are_meant():
    assert strays("/status – what runs. See /help, or ", Span("https://example.com/a", "url")) == []


def test_nothing_in_a_name_or_a_label_becomes_tappable():
    assert [text for text in TEXTS if strays(inert(text), " 41")] == []


def test_the_suites_pattern_finds_the_commands_that_tdlib_finds():
    for text in TEXTS:
        by_tdlib = any("sends only" in stray for stray in strays(f"{text} 41"))
        ends = [hit.end() for hit in COMMAND.finditer(text)]
        assert by_tdlib == any(f"{text} "[end] in "- " for end in ends), text
