"""Turns what people type into words. The words are only ever keys to look up."""

import re

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN
from bot.commands import dispatch
from bot.commands.contract import Argument, Flag

LONGEST = 256

_DASHES = str.maketrans(dict.fromkeys("_‐‑‒–—―−", "-"))


def words_of(text: str, username: str, private: bool) -> list[str] | None:
    """Return the command's name and its words, or None for a text that is not meant for us."""
    first, *rest = text.split() or [""]
    typed, _, addressee = first.removeprefix("/").partition("@")
    # People talk in a group, and "run backup" may be part of their talk.
    may_be_talk = not private and not first.startswith("/")
    if (addressee and addressee.lower() != username.lower()) or (may_be_talk and rest):
        return None
    command = dispatch.find(_keyword(typed[:LONGEST]))
    if may_be_talk and not (command and command.can_be_typed):
        return None
    if len(text) > LONGEST:
        raise Refusal(f"That is over the limit of {LONGEST} characters", "Send only the command.")
    if not (command and command.can_be_typed):
        raise Refusal("Unknown command", "I take only commands: see /help.", first)
    return [command.name, *rest]


def respelt(words: list[str]) -> list[str]:
    """With our spelling of a built-in action or a flag: a phone's `Self_test` is `self-test`."""
    name, *rest = words
    declared = command.arguments if (command := dispatch.find(name)) else ()
    takes_one = any(isinstance(each, Argument) and each.may_be_built_in for each in declared)
    if takes_one and rest and _keyword(rest[0]) in BUILT_IN:
        return [name, *respelt([_keyword(rest[0]), *rest[1:]])]
    flags = [each.word for each in declared if isinstance(each, Flag)]
    return [name, *(_keyword(word) if _keyword(word) in flags else word for word in rest)]


def _keyword(word: str) -> str:
    """Phones add capitals and turn dashes into longer ones, and Telegram's menu has underscores."""
    return re.sub("^-+", "--", word.lower().translate(_DASHES))
