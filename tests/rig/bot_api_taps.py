"""What Telegram makes tappable in a message. A tap on `/status 41` sends only `/status`.

The suite finds commands by a pattern. With `WITH_TDLIB` set, Telegram's own library finds them,
and links and mentions too. Only its synchronous calls are used, so it never connects.
"""

import html
import json
import os
import re
from functools import cache
from itertools import pairwise

WITH_TDLIB = bool(os.environ.get("WITH_TDLIB"))
COMMAND = re.compile(r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(@[A-Za-z0-9_]{3,32})?(?![\w/<>])")

_GOES_ON = re.compile(r"-| (?!–)")
"""After a command. The dash of a line of /help is no argument."""
_LEAD_NOWHERE = ("MediaTimestamp", "BankCardNumber")


def stray_taps(text, entities):
    """Each stretch whose tap would not do what the message says, with the reason."""
    code, links = (_stretches(text, entities, *kinds) for kinds in (["code", "pre"], ["url"]))
    if WITH_TDLIB and (read := _read_back_by_tdlib(text, code)) != (text, code):
        yield f"TDLib reads the text and its code as {read}"
    for kind, start, end in _found_by_tdlib(text) if WITH_TDLIB else _found_by_the_pattern(text):
        if kind in _LEAD_NOWHERE or any(start < to and at < end for at, to in code):
            continue
        if kind == "BotCommand" and _GOES_ON.match(text, end):
            yield f"a tap on {text[start:].splitlines()[0]!r} sends only {text[start:end]}"
        elif kind != "BotCommand" and not any(at <= start and end <= to for at, to in links):
            yield f"{text[start:end]!r} becomes tappable, as a {kind}"


def _found_by_the_pattern(text):
    return [("BotCommand", *hit.span()) for hit in COMMAND.finditer(text)]


def _found_by_tdlib(text):
    return [
        (each["type"]["@type"].removeprefix("textEntityType"), *_stretch(text, each))
        for each in _ask("getTextEntities", text=text)["entities"]
    ]


def _read_back_by_tdlib(text, code):
    """The message goes in as HTML, so the offsets that come out are TDLib's own count."""
    cuts = [0, *(place for stretch in code for place in stretch), len(text)]
    pieces = (html.escape(text[at:to]) for at, to in pairwise(cuts))
    markup = "".join(f"<code>{piece}</code>" if n % 2 else piece for n, piece in enumerate(pieces))
    read = _ask("parseTextEntities", text=markup, parse_mode={"@type": "textParseModeHTML"})
    return read["text"], [_stretch(text, each) for each in read["entities"]]


def _stretches(text, entities, *kinds):
    return sorted(_stretch(text, each) for each in entities if each["type"] in kinds)


def _stretch(text, entity):
    """In characters, where Telegram counts UTF-16 units."""
    units, start = text.encode("utf-16-le"), entity["offset"]
    return tuple(len(units[: 2 * n].decode("utf-16-le")) for n in (start, start + entity["length"]))


def _ask(method, **parameters):
    answer = json.loads(_tdlib().td_execute(json.dumps({"@type": method} | parameters).encode()))
    assert answer["@type"] != "error", answer
    return answer


@cache
def _tdlib():
    import tdjson  # Late: only `make test-tdlib` installs it.

    tdjson.td_execute(b'{"@type": "setLogVerbosityLevel", "new_verbosity_level": 0}')
    return tdjson
