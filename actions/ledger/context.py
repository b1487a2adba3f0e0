"""The `[work]` settings, and the context that the ledger's operations share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from actions.base import masking
from actions.base.durations import MINUTE
from actions.base.fingerprint import Fingerprint, fingerprints
from actions.base.refusal import Refusal
from actions.base.values import Duration, Table
from actions.catalogue.action import Action
from actions.catalogue.catalogue import Catalogue
from actions.kinds.command.action import CommandAction, CommandLaunch
from actions.openclaw.gateway import Gateway
from actions.openclaw.relay.route import RelayRouter
from actions.runs.runner import Runner
from store.database import Store

LONGEST_TEXT = 4000

Language = Literal["en", "zh"]


class LedgerSettings(Table):
    on_stall: str | None = None
    on_nudge: str | None = None
    tag: str = Field(default="runvigil", pattern=r"^[^\[\]|\r\n]{1,32}$")
    language: Language = "en"
    default_eta: Duration = 10 * MINUTE
    max_eta: Duration = 20 * MINUTE
    ring_after: Duration = MINUTE

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.default_eta > self.max_eta:
            raise ValueError("default_eta is longer than max_eta: lower it, or raise max_eta")
        return self


def serves_the_ledger(action: Action) -> bool:
    """Whether the ledger can run the action: nobody confirms, and only a command reads stdin."""
    return isinstance(action, CommandAction) and not (action.confirm or action.step_only)


@dataclass(frozen=True)
class LedgerContext:
    runner: Runner
    catalogue: Catalogue
    settings: LedgerSettings

    @property
    def store(self) -> Store:
        return self.runner.store

    @property
    def gateway(self) -> Gateway | None:
        router = self.catalogue.declared.table(RelayRouter)
        return router.gateway if router else None

    @property
    def may_quote(self) -> bool:
        """Whether an agent's own words may leave this machine."""
        return self.catalogue.declared.defaults.share_output != "none"

    def launch(self, name: str) -> CommandLaunch:
        name = self.catalogue.find(name)
        launch = self.catalogue.unattended_launch(name)
        if not isinstance(launch, CommandLaunch) or not serves_the_ledger(launch.action):
            remedy = "Name a command without confirm or step_only."
            raise Refusal(f"{name} cannot serve the ledger", remedy)
        return launch

    def text(self, given: str, what: str) -> str:
        """Check the length of a caller's text and mask its secrets, since it is shown later."""
        if len(given) > LONGEST_TEXT:
            raise Refusal(f"{what} is over {LONGEST_TEXT} characters", "Shorten it.")
        if not (text := self.masked(given).strip()):
            raise Refusal(f"{what} is empty", "Write some text.")
        return text

    def masked(self, text: str) -> str:
        return masking.showable(text, self._secrets)

    @cached_property
    def _secrets(self) -> Sequence[Fingerprint]:
        values = [*masking.secret_values(os.environ), *self.catalogue.declared.own_secrets]
        return fingerprints(values)
