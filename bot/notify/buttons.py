"""What goes into a button, and what a press may stand for.

A client can forge a button's data. So data names only a command that starts nothing, or else is a
random key to a token in the store.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from actions.base.clock import MINUTE
from actions.base.refusal import Refusal
from bot.notify.api import Keys
from bot.texts.message import Button
from store import button_tokens
from store.button_tokens import ButtonToken
from store.database import Store

CONFIRM_WITHIN = 5 * MINUTE

_KEY = "key "
_STARTS_NOTHING = {"status", "log", "transcript", "cancel", "work"}


@dataclass(frozen=True, slots=True)
class Press:
    words: list[str]
    skip: int = 0
    """How many entries of a list have been seen, if the button said "More"."""
    token: ButtonToken | None = None


def lay_out(buttons: Sequence[Button], message: str, now: float) -> tuple[Keys, list[ButtonToken]]:
    """The tokens must be stored before the keys are sent."""
    keys, made = [], []
    for button in buttons:
        data = " ".join(button.words)
        if button.once:
            batch = message if button.answers else f"{message} {data}"
            made.append(
                ButtonToken(secrets.token_hex(12), batch, [*button.words], button.approves, now)
            )
            data = _KEY + made[-1].key
        keys.append((button.label, data))
    return keys, made


async def resolve(store: Store, data: str, request: str, now: float) -> Press:
    if not data.startswith(_KEY):
        press = _paged(data.split())
        if not press.words or press.words[0] not in _STARTS_NOTHING:
            raise Refusal("That button is not one of mine", "Type the command: see /help.")
        return press
    async with store.write() as tx:
        token = await button_tokens.spend(tx, data.removeprefix(_KEY), request)
    if token is None:
        raise Refusal("That button has been used or has expired", "Send the command again.")
    if token.approves and now - token.made_at > CONFIRM_WITHIN:
        raise Refusal("That confirmation has expired", "Nothing was started. Ask again.")
    return _paged(token.words, token)


def _paged(words: list[str], token: ButtonToken | None = None) -> Press:
    match words:
        case ["more", skip, *command] if skip.isascii() and skip.isdigit():
            return Press(command, int(skip), token)
    return Press(words, 0, token)
