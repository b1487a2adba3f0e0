"""The tables of the settings that say whom the bot talks to: Telegram and other channels."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import NoDecode

from actions.base.durations import MINUTE
from actions.base.values import Duration, Positive, Table, Whole
from bot.settings.addresses import (
    AN_AT_TOO_MANY,
    BaseUrl,
    holds_a_second_url,
    may_name_a_later_host,
)

TOKEN_VARIABLE = "RUNVIGIL_TELEGRAM__TOKEN"
STAND_INS = frozenset({1087968824, 136817688, 777000})
"""The senders that Telegram shows for anonymous admins and channels. They are nobody's own."""
TELEGRAM = "telegram"
URL_REMEDY = "write one of Apprise's, such as mailtos://USER:PASSWORD@example.com or ntfys://TOPIC"


class Telegram(Table):
    token: SecretStr | None = None
    operators: Annotated[list[Positive], NoDecode] = Field(default_factory=list)
    viewers: Annotated[list[Positive], NoDecode] = Field(default_factory=list)
    chat: Whole | None = None
    topic: Positive | None = None
    api_url: BaseUrl = "https://api.telegram.org"

    @field_validator("token")
    @classmethod
    def _is_a_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"\d{1,18}:[\w-]+", text := token.get_secret_value().strip(), re.ASCII):
            raise ValueError("not a bot token: copy all of it from BotFather, as in 1234:AbC-dEf")
        return SecretStr(text)

    @field_validator("operators", "viewers", mode="before")
    @classmethod
    def _from_a_variable(cls, value: object) -> object:
        return re.findall(r"[^\s,\[\]]+", str(value)) if isinstance(value, str | int) else value

    @field_validator("operators", "viewers")
    @classmethod
    def _are_people(cls, users: list[int]) -> list[int]:
        if shared := STAND_INS.intersection(users):
            raise ValueError(f"{min(shared)} is shared by anonymous senders: use your own user id")
        return users

    @field_validator("topic")
    @classmethod
    def _general_has_no_id(cls, topic: int | None) -> int | None:
        """Links to the General topic end in 1, but Telegram refuses that as a topic's id."""
        return None if topic == 1 else topic

    @model_validator(mode="after")
    def _viewers_only_look(self) -> Self:
        if both := set(self.viewers).intersection(self.operators):
            raise ValueError(f"{min(both)} is in both operators and viewers: remove it from one")
        if self.chat in self.viewers:
            raise ValueError("chat is a viewer, who gets no alerts: name an operator or a group")
        return self

    def others(self, chat: int | None = None, topic: int | None = None) -> list[int | None]:
        """The chats that show the other operators what was done in one. None is the alert chat."""
        home = self.chat or next(iter(self.operators), 0)
        if home < 0:  # No other group is heard, so any group is this one, even if it has moved.
            return [] if chat and chat < 0 and topic == self.topic else [None]
        rest = [user for user in self.operators if user not in (chat, home)]
        return [*([] if chat == home else [None]), *rest]


def _is_a_channel_name(name: str) -> str:
    if name.lower() == TELEGRAM:
        raise ValueError("the name is taken by the bot's own channel: choose another")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("name it with up to 40 letters, digits, - or _, a letter first")
    return name


ChannelName = Annotated[str, AfterValidator(_is_a_channel_name)]


class Notify(Table):
    """A channel beside Telegram."""

    url: SecretStr
    when: Literal["fallback", "always"] = "fallback"
    after: Duration = 2 * MINUTE

    @field_validator("url")
    @classmethod
    def _is_one_url(cls, url: SecretStr) -> SecretStr:
        """Apprise takes most of a second to load, so it checks the URL only where it will send."""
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
