"""The `[fleet]` table, which makes the service a hub."""

from importlib.util import find_spec
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from actions.base import extras
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.base.values import Argument, Duration, Positive, Table, anchor
from actions.fleet import membership
from bot.settings.addresses import Address, GivenAddress, OptionalAddress
from bot.settings.model import Settings

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _from_the_settings_folder(program: str) -> str:
    return str(anchor(program)) if "/" in program else program


class Fleet(Table):
    listen: GivenAddress = Address("0.0.0.0", 4650)
    address: OptionalAddress = None
    silent_after: Duration = 3 * MINUTE
    parallel: Positive = 10
    server: Annotated[Argument, Field(min_length=1), AfterValidator(_from_the_settings_folder)] = (
        "nats-server"
    )

    @model_validator(mode="after")
    def _can_be_dialled(self) -> Self:
        if self.dialled.host in _LOOPBACK_OF:
            example = f'address = "hub.example.com:{self.listen.port}"'
            raise ValueError(f"address is what machines dial, and no wildcard: write {example}")
        if self.silent_after < 1:
            raise ValueError('silent_after is under a second: write a longer one, such as "3m"')
        return self

    @property
    def dialled(self) -> Address:
        return self.address or self.listen

    @property
    def own_address(self) -> Address:
        return self.listen._replace(host=_LOOPBACK_OF.get(self.listen.host, self.listen.host))


class FleetSettings(Settings):
    fleet: Fleet | None = None

    @property
    def obstacles_to_serving(self) -> list[Refusal]:
        if self.fleet and membership.exists(self.state_dir):
            remedy = "Remove [fleet] from the settings, or: runvigil fleet leave"
            return [Refusal("A hub cannot also be another hub's machine", remedy)]
        return super().obstacles_to_serving


SETTINGS = FleetSettings


def check_extra() -> None:
    if not all(map(find_spec, ("nats", "cryptography"))):
        remedy = extras.remedy("fleet")
        raise Refusal("A fleet needs nats-py and cryptography, which are the extra fleet", remedy)
