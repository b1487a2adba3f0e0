"""A `[notify.NAME]` table: a channel beside Telegram."""

import re
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import AfterValidator, SecretStr, field_validator

from actions.base.durations import MINUTE
from actions.base.values import Duration, Table
from bot.settings.urls import AN_AT_TOO_MANY, holds_a_second_url, may_name_a_later_host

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
    def _is_one_url(cls, url: SecretStr) -> SecretStr:
        """Apprise takes most of a second to load, so only those who will send ask it."""
        if holds_a_second_url(text := url.get_secret_value().strip()):
            raise ValueError("it holds more than one URL: give each a [notify.NAME] of its own")
        if not re.fullmatch(r"[A-Za-z0-9]+://.*", text):
            raise ValueError(f"not a URL: {URL_REMEDY}")
        if sign := _unescaped_in_the_login(text):
            raise ValueError(f"write the {sign} in its user or password as {quote(sign)}")
        if may_name_a_later_host(text):
            raise ValueError(AN_AT_TOO_MANY)
        return SecretStr(text)


def _unescaped_in_the_login(url: str) -> str | None:
    """Apprise would cut the password there, or take the rest of it for the host."""
    login = re.split("[/?]", url.partition("://")[2], maxsplit=1)[0].rpartition("@")[0]
    allowed = {"@": 0, "#": 0, ":": 1}
    return next((sign for sign, most in allowed.items() if login.count(sign) > most), None)
