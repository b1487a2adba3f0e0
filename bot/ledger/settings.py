"""The `[work]` table, and its check against the actions that it names."""

from typing import Self

from pydantic import Field, model_validator

from actions.ledger.context import LedgerSettings, serves_the_ledger
from bot.settings.model import Settings


class WorkSettings(Settings):
    work: LedgerSettings = Field(default_factory=LedgerSettings)

    @model_validator(mode="after")
    def _work_names_usable_actions(self) -> Self:
        for key, named in (("on_stall", self.work.on_stall), ("on_nudge", self.work.on_nudge)):
            if named is not None and not (
                named in self.actions and serves_the_ledger(self.actions[named])
            ):
                raise ValueError(
                    f"work.{key}: name one of your [actions] with a command"
                    " and no confirm or step_only"
                )
        return self


SETTINGS = WorkSettings
