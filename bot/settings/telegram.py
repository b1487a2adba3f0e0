"""The `[telegram]` table."""

import re
from typing import Annotated, Self

from pydantic import (
    Field,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    NoDecode,
)

from actions.base.values import Positive, Table, Whole
from bot.settings.urls import checked_url

TOKEN_VARIABLE = "RUNVIGIL_TELEGRAM__TOKEN"
STAND_INS = frozenset({1087968824, 136817688, 777000})
"""The senders that Telegram shows for anonymous admins and channels. They are nobody's own."""


class Telegram(Table):
    token: SecretStr | None = None
    operators: Annotated[list[Positive], NoDecode] = Field(default_factory=list)
    viewers: Annotated[list[Positive], NoDecode] = Field(default_factory=list)
    chat: Whole | None = None
    topic: Positive | None = None
    api_url: str = "https://api.telegram.org"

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

    @field_validator("api_url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        return checked_url(url).rstrip("/")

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
