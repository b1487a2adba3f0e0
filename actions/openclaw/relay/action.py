"""A relay's keys, and its launch."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field

from actions.base.masking import without_folders
from actions.base.refusal import Refusal
from actions.base.values import LocalPath, Table, Text
from actions.catalogue.action import Action, Declarations, fill
from actions.catalogue.launch import EXEC, Kind, Launch
from actions.openclaw.gateway import TIMEOUT
from actions.openclaw.relay.route import TOKEN_VARIABLE, RelayRouter, Route, router_of


class Relay(Table):
    to: Annotated[Text, Field(min_length=1)]
    message: LocalPath | None = None
    """None only at the terminal, which gives the text itself."""


class RelayAction(Action):
    kind: ClassVar[str] = "relay"
    task_key: ClassVar[str] = "message"

    relay: Relay

    @property
    def task_file(self) -> Path | None:
        return self.relay.message

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        relay = self.relay.model_copy(update={"to": fill(self.relay.to, chosen)})
        return super().with_choices(chosen).model_copy(update={"relay": relay})

    def check(self, name: str, declared: Declarations) -> None:
        key = f"actions.{name}.relay"
        if not self.relay.message:
            raise ValueError(f"{key}.message is missing: name a file that holds the text")
        super().check(name, declared)
        if declared.table(RelayRouter) is None:
            raise ValueError(f"{key} needs the gateway: set RUNVIGIL_OPENCLAW__TOKEN")


@dataclass(frozen=True, kw_only=True)
class RelayLaunch(Launch):
    action: RelayAction
    route: Route | None = None
    """Set once openclaw.json has been read, and frozen into the run's spec."""

    @property
    def command_line(self) -> str:
        return f"relay {self.route.sender} → {self.route.target}" if self.route else "relay"

    @property
    def id_stem(self) -> str:
        return self.action.kind if self.name == EXEC else self.name

    @property
    def exclusive_key(self) -> str | None:
        """At the terminal, the same message between the same two is sent once."""
        if self.name != EXEC or self.route is None:
            return super().exclusive_key
        message = ascii((self.route.tag, (self.prompt or "").strip())).encode()
        return relay_key(self.route.sender, self.route.target) + hashlib.sha256(message).hexdigest()

    @property
    def stop_grace(self) -> float:
        """The driver needs the time to tell the sender that the relay has stopped."""
        return self.action.stop_grace + (TIMEOUT if self.route and self.route.reply_to else 0)

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        """The token goes in the environment, which is never stored."""
        read = super().with_inputs(inherited, declared)
        try:
            router = router_of(declared)
            route = self.route or router.route_from_settings(self.action.relay.to)
        except Refusal as refusal:
            return replace(read, launch_error=read.launch_error or without_folders(str(refusal)))
        token = {TOKEN_VARIABLE: router.gateway.token or ""}
        return replace(read, route=route, environment=read.environment | token)


def relay_key(sender: str, target: str) -> str:
    """How the exclusive key of each relay between these two begins."""
    return f"relay {sender} {target} "


KIND = Kind(RelayAction, RelayLaunch)
