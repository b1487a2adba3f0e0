"""Turns what people type into words. The words are only ever keys to look up."""

import re
from collections.abc import Container

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN

LONGEST = 256

_DASHES = str.maketrans(dict.fromkeys("_‐‑‒–—―−", "-"))


def words_of(text: str, commands: Container[str], username: str, private: bool) -> list[str] | None:
    """Return the command's name and its words, or None for a text that is not meant for us."""
    first, *rest = text.split() or [""]
    typed, _, addressee = first.removeprefix("/").partition("@")
    if addressee and addressee.lower() != username.lower():
        return None
    name = keyword(typed)
    # People talk in a group, and "run backup" may be part of their talk.
    if not private and not first.startswith("/") and (rest or name not in commands):
        return None
    if len(text) > LONGEST:
        raise Refusal(f"That is over the limit of {LONGEST} characters", "Send only the command.")
    if name not in commands:
        raise Refusal("Unknown command", "I take only commands: see /help.", first)
    return [name, *rest]


def keyword(word: str) -> str:
    """Phones add capitals and turn dashes into longer ones, and Telegram's menu has underscores."""
    return re.sub("^-+", "--", word.lower().translate(_DASHES))


def as_declared(word: str) -> str:
    """A phone's `Self_test` is the built-in `self-test`."""
    return keyword(word) if keyword(word) in BUILT_IN else word
