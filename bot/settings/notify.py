"""A `[notify.NAME]` table: a channel beside Telegram."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, SecretStr, field_validator

from actions.base.durations import MINUTE
from actions.base.values import Duration, Table

TELEGRAM = "telegram"
URL_REMEDY = "write one of Apprise's, such as mailtos://USER:PASSWORD@example.com or ntfys://TOPIC"


def _usable(name: str) -> str:
    if name.lower() == TELEGRAM:
        raise ValueError("the name is taken by the bot's own channel: choose another")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("name it with up to 40 letters, digits, - or _, a letter first")
    return name


ChannelName = Annotated[str, AfterValidator(_usable)]


class Notify(Table):
    url: SecretStr
    when: Literal["fallback", "always"] = "fallback"
    after: Duration = 2 * MINUTE

    @field_validator("url")
    @classmethod
    def _has_a_scheme(cls, url: SecretStr) -> SecretStr:
        """Apprise takes most of a second to load, so only those who will send ask it."""
        if not re.fullmatch(r"[A-Za-z0-9]+://.*", text := url.get_secret_value().strip()):
            raise ValueError(f"not a URL: {URL_REMEDY}")
        return SecretStr(text)
