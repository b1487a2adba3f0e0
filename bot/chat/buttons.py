"""What a press may stand for.

A client can forge a button's data. So data names only a command that starts nothing, or else is a
random key to a token in the store.
"""

from dataclasses import dataclass

from actions.base.refusal import Refusal
from bot.chat.commands import PLAIN_BUTTONS
from bot.chat.confirmation import CONFIRM_WITHIN
from bot.notify.keyboard import KEY
from store import button_tokens
from store.button_tokens import ButtonToken
from store.database import Store


@dataclass(frozen=True, slots=True)
class Press:
    words: list[str]
    skip: int = 0
    """How many entries of a list have been seen, if the button said "More"."""
    token: ButtonToken | None = None


async def resolve(store: Store, data: str, request: str, now: float) -> Press:
    if not data.startswith(KEY):
        press = _paged(data.split())
        if not press.words or press.words[0] not in PLAIN_BUTTONS:
            raise Refusal("That button is not one of mine", "Type the command: see /help.")
        return press
    async with store.write() as tx:
        token = await button_tokens.spend(tx, data.removeprefix(KEY), request)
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
