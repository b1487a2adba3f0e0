"""libFuzzer's changes of bytes seldom leave JSON whole, so these change values and words too."""

import json
import random
import re
from contextlib import suppress

WORDS = [
    *("", " ", "\0", "\ud800", "\udcff", "\n", "\r", "\x1b[1m", "\x7f", "\x85", "\u2028", "\u202e"),
    *("😀", "İ", "ß", "²", "٣", "\xa0", "$(", *"'\"\\%~`-:.@/"),
    *("0", "1", "-1", "1e999", "nan", "inf", "9" * 19, "9" * 400, "9" * 5000, "1.5", "99999999d"),
    *("/status", "web2:job", "@someone", "a.io", "https://a.io/", "all:", "web1:", "job-1"),
]
VALUES = [
    *(None, True, False, 0, 1, -1, 0.5, 2**31, 2**62 - 1, 2**63, -(2**63), 10**400, 10**4300 - 1),
    *(1e11, -1e11, 1e308, 5e-324, float("inf"), float("nan"), [], {}, [None], [[]], {"": {}}),
]


def text_of(data):
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="replace")


def mutate(as_bytes, data, most, seed):
    dice = random.Random(seed)
    if dice.random() < 0.3:
        return as_bytes(data, most)
    lines = text_of(data).split("\n")
    place = dice.randrange(len(lines))
    if dice.random() < 0.15:
        lines.insert(dice.randrange(len(lines) + 1), lines[place])
    else:
        with suppress(ValueError, RecursionError):
            line = lines[place]
            is_json = line.startswith("{") and dice.random() < 0.9
            lines[place] = (
                json.dumps(_value(json.loads(line), dice)) if is_json else _text(line, dice)
            )
    return "\n".join(lines).encode(errors="surrogatepass")[:most]


def _text(text, dice):
    pieces = re.split(r"(\W)", text)
    place = dice.randrange(len(pieces))
    word = dice.choice(dice.choice([WORDS, WORDS, pieces])) * dice.choice(
        [1] * 9 + [2, 60, 450, 5000]
    )
    pieces[place : place + dice.randrange(2)] = [word[:15_000]]
    return "".join(pieces)


def _value(value, dice):
    if value and isinstance(value, dict | list) and dice.random() < 0.9:
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if dice.random() < 0.1:
            del value[key]
        elif isinstance(value, list) and dice.random() < 0.2:
            value += [value[key]] * dice.choice([1, 9, 99])
        else:
            value[key] = _value(value[key], dice)
        return value
    if isinstance(value, str) and dice.random() < 0.7:
        return _text(value, dice)
    if dice.random() < 0.05:
        depth = dice.choice([30, 190, 260, 900])
        return json.loads("[" * depth + "]" * depth)
    return dice.choice(dice.choice([VALUES, VALUES, VALUES, WORDS]))
