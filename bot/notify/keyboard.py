"""What goes into a message's buttons: a command's words, or a random key to a stored token."""

import secrets
from collections.abc import Sequence

from bot.notify.api import Keys
from bot.texts.message import Button
from store.button_tokens import ButtonToken

KEY = "key "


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
            data = KEY + made[-1].key
        keys.append((button.label, data))
    return keys, made
