"""The `[openclaw]` table."""

import re

from pydantic import (
    SecretStr,
    field_validator,
)

from actions.base.values import LocalPath, Table
from actions.openclaw.gateway import Gateway
from bot.settings.urls import checked_url


class OpenClaw(Table):
    url: str = "http://127.0.0.1:18789"
    caller: str = "agent:main:main"
    token: SecretStr | None = None
    file: LocalPath | None = None

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        return checked_url(url).rstrip("/")

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", text := token.get_secret_value().strip()):
            raise ValueError("not a token: copy gateway.auth.token from openclaw.json")
        return SecretStr(text)

    @property
    def gateway(self) -> Gateway:
        return Gateway(self.url, self.caller, self.token.get_secret_value() if self.token else None)
