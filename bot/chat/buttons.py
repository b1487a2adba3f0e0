"""What a press may stand for.

A client can forge a button's data. So data names only a command that starts nothing, or else is a
random key to a token in the store.
"""

from dataclasses import dataclass, replace

from actions.base.refusal import Refusal
from actions.base.values import as_number
from bot.chat import replies
from bot.commands import dispatch
from bot.delivery.keyboard import KEY
from bot.texts.paging import TURN
from store import button_tokens
from store.button_tokens import ButtonToken
from store.database import Store


@dataclass(frozen=True, slots=True)
class Press:
    words: list[str]
    skip: int | None = None
    """If the button turns a page: how many entries come before it."""
    spent: ButtonToken | None = None


async def resolve(store: Store, data: str, request: str, now: float, *, may_spend: bool) -> Press:
    if not data.startswith(KEY):
        press = _paged(data.split())
        command = dispatch.find(press.words[0]) if press.words else None
        if not (command and command.plain_button):
            raise Refusal("That button is not one of mine", "Type the command: see /help.")
        return press
    key = data.removeprefix(KEY)
    token = await button_tokens.unspent(store.read, key)
    is_spent = may_spend and not (token and (_is_reusable(token) or _has_expired(token, now)))
    if is_spent:
        async with store.write() as tx:
            token = await button_tokens.spend(tx, key, request)
    if token is None:
        raise Refusal("That button has been used or has expired", "Send the command again.")
    if _has_expired(token, now):
        raise Refusal("That confirmation has expired", "Nothing was started. Ask again.")
    return replace(_paged(token.words), spent=token if is_spent else None)


def _has_expired(token: ButtonToken, now: float) -> bool:
    return bool(token.approves) and not replies.time_to_confirm(token.made_at, now)


def _is_reusable(token: ButtonToken) -> bool:
    if token.words[0] == TURN or ((own := dispatch.find(token.words[0])) and own.keeps_its_button):
        return True
    return dispatch.only_looks(token.words) and not token.answers


def _paged(words: list[str]) -> Press:
    match words:
        case [first, skip, *command] if first == TURN and as_number(skip) is not None:
            return Press(command, int(skip))
    return Press(words)
