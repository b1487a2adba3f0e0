"""What goes into a message's buttons: a command's words, or a random key to a stored token."""

import secrets
from collections.abc import Sequence

from bot.delivery.channel import Keys
from bot.delivery.compose import Composed, Draft, reader
from bot.texts.message import Button, message
from store.button_tokens import ButtonToken
from store.outbox import Notice

KEY = "key "


class ButtonsGone(Notice, kind="buttons_gone"):
    """Takes the buttons off a question that has been answered, and leaves its text."""


@reader(ButtonsGone)
def _buttons_gone(d: Draft, _: ButtonsGone) -> Composed:
    return message() if d.notice.message_id else None


def lay_out(buttons: Sequence[Button], version: str, now: float) -> tuple[Keys, list[ButtonToken]]:
    """The tokens must be stored before the keys are sent."""
    keys, made = [], []
    for button in buttons:
        data = " ".join(button.words)
        if button.once:
            batch = version if button.answers else f"{version} {data}"
            made.append(
                ButtonToken(secrets.token_hex(12), batch, [*button.words], button.approves, now)
            )
            data = KEY + made[-1].key
        keys.append((button.label, data))
    return keys, made
