"""The `[openclaw]` table: where the gateway is, and its token."""

import re

from pydantic import SecretStr, field_validator

from actions.base.values import LocalPath, Table
from actions.openclaw.gateway import Gateway
from actions.openclaw.relay.route import RelayRouter
from bot.settings.addresses import BaseUrl
from bot.settings.model import Settings


class OpenClaw(Table):
    url: BaseUrl = "http://127.0.0.1:18789"
    caller: str = "agent:main:main"
    token: SecretStr | None = None
    file: LocalPath | None = None

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", text := token.get_secret_value().strip()):
            raise ValueError("not a token: copy gateway.auth.token from openclaw.json")
        return SecretStr(text)

    @property
    def gateway(self) -> Gateway:
        return Gateway(self.url, self.caller, self.token.get_secret_value() if self.token else None)


class OpenClawSettings(Settings):
    openclaw: OpenClaw | None = None

    @property
    def secrets(self) -> list[str]:
        token = self.openclaw and self.openclaw.token
        return [*super().secrets, token.get_secret_value()] if token else super().secrets

    @property
    def tables_for_kinds(self) -> list[object]:
        router = self.openclaw and RelayRouter(self.openclaw.gateway, self.openclaw.file)
        return [*super().tables_for_kinds, router]


SETTINGS = OpenClawSettings
