"""What the kinds that run other runs have in common."""

import json
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import SkipValidation

from actions.base.durations import HOUR
from actions.base.fingerprint import Fingerprint, fingerprints
from actions.base.values import Duration, DurationOrNever
from actions.catalogue.action import BudgetedAction, Declarations
from actions.catalogue.launch import Launch

_FOR_THE_STEPS = "RUNVIGIL_STEP_ENVIRONMENTS"


class ParentAction(BudgetedAction):
    """An action that runs others, and leaves the deadlines to them."""

    not_from_defaults: ClassVar[set[str]] = {"timeout", "quiet_after", "proof", "retries"}

    timeout: DurationOrNever = None
    answer_within: Duration = HOUR


@dataclass(frozen=True, kw_only=True)
class ParentLaunch(Launch):
    runs_others: ClassVar[bool] = True

    action: ParentAction
    steps: Annotated[list[Launch], SkipValidation] = field(default_factory=list)

    @property
    def command_line(self) -> str:
        return " → ".join(step.name for step in self.steps)

    @property
    def locks(self) -> list[str]:
        """A parent with a lock takes its steps' too, all at once, so no two wait for each other."""
        own = super().locks
        return own and sorted({*own, *(lock for step in self.steps for lock in step.locks)})

    @property
    def stop_grace(self) -> float:
        """The parent's own grace, plus that of its slowest step."""
        return self.action.stop_grace + max((step.stop_grace for step in self.steps), default=0)

    @property
    def launch_environment(self) -> dict[str, str]:
        """The parent's environment, and each step's extra variables for the driver to pass on."""
        own = self.environment.items()
        extras = {step.name: dict(step.environment.items() - own) for step in self.steps}
        return self.environment | {_FOR_THE_STEPS: json.dumps(extras)}

    @property
    def members(self) -> list[Launch]:
        return self.steps

    @property
    def all_secrets(self) -> list[Fingerprint]:
        return [*self.secrets, *(secret for step in self.steps for secret in step.all_secrets)]

    def with_environment(self, launch_environment: MutableMapping[str, str]) -> Self:
        extras = json.loads(launch_environment.pop(_FOR_THE_STEPS, "{}"))
        own = dict(launch_environment)
        steps = [replace(step, environment=own | extras.get(step.name, {})) for step in self.steps]
        return replace(self, environment=own, steps=steps)

    def with_members(self, members: list[Launch], declared: Declarations) -> Self:
        return replace(self, steps=members)

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        """Read the steps' inputs too. If any step cannot start, the parent does not either."""
        own = super().with_inputs(inherited, declared)
        unread = (replace(step, is_frozen=self.is_frozen) for step in self.steps)
        steps = [step.with_inputs(own.environment, declared) for step in unread]
        copied = fingerprints(self.action.read_secrets())  # Its steps work among those files.
        steps = [step.masking(copied) for step in steps]
        errors = (f"{step.name}: {step.launch_error}" for step in steps if step.launch_error)
        return replace(own, steps=steps, launch_error=own.launch_error or next(errors, None))

    def masking(self, secrets: Sequence[Fingerprint]) -> Self:
        steps = [step.masking(secrets) for step in self.steps]
        return replace(super().masking(secrets), steps=steps)

    def frozen(self) -> dict[str, Any]:
        return super().frozen() | {"steps": [step.frozen() for step in self.steps]}
