"""A launch: an action made ready to run, with its choices filled in and its environment known."""

import hashlib
import json
import shlex
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from actions.base.masking import Fingerprint
from actions.base.values import AS_STORED
from actions.catalogue.action import Action
from actions.kinds.cycle.tiers import ModelTiers
from actions.kinds.relay.route import Route
from actions.openclaw.gateway import TIMEOUT
from store.runs import RESUMES, Origin, Run

EXEC = "exec"
"""The name of a launch that is asked for at the terminal, and is no registered action."""

_FOR_THE_STEPS = "RUNVIGIL_STEP_ENVIRONMENTS"


@dataclass(frozen=True, slots=True)
class Limits:
    max_running: int = 200
    transcript: int = 32_000_000


@dataclass(frozen=True, slots=True)
class Resumption:
    run: int
    session: str | None = None

    @classmethod
    def of(cls, earlier: Run) -> "Resumption":
        return cls(earlier.number, earlier.details.get("session_id"))


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    action: Annotated[Action, AS_STORED]
    environment: dict[str, str]
    """It may hold secrets, so it goes to the keeper through a pipe and is never stored."""
    secrets: list[Fingerprint] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    launch_error: str | None = None
    """Why it cannot start. It still becomes a run, so that the failure is recorded and told."""
    stdin: bytes | None = None
    run_id: str | None = None
    streak_key: str | None = None
    executor: str | None = None
    artifact: str | None = None

    prompt: str | None = None
    steps: list["Launch"] = field(default_factory=list)
    digest: str | None = None
    """On a step, that of its action when the pipeline was asked for."""
    is_confirmed: bool = False
    """Its steps were confirmed in advance."""
    resumes: Resumption | None = None
    tiers: Annotated[ModelTiers, AS_STORED] = field(default_factory=ModelTiers)
    serves_a_cycle: bool = False
    """So a review that finds a gap has done its job, and is no failure."""
    route: Route | None = None
    branch: str | None = None
    reader: Callable[["Launch"], "Launch"] | None = None
    """Set while its inputs are unread: its env_file, prompt and branch. Reading them may hang."""

    def read(self) -> "Launch":
        return self.reader(replace(self, reader=None)) if self.reader else self

    @property
    def id_stem(self) -> str:
        is_named_by_kind = self.name == EXEC and self.action.kind in ("cycle", "relay")
        return self.action.kind if is_named_by_kind else self.name

    @property
    def exclusive_key(self) -> str | None:
        """While a run holds it, a second request joins that run."""
        if self.name == EXEC and self.route:
            message = ascii((self.route.tag, (self.prompt or "").strip())).encode()
            pair = relay_key(self.route.sender, self.route.target)
            return pair + hashlib.sha256(message).hexdigest()
        return None if self.action.overlap else self.name

    @property
    def is_driven(self) -> bool:
        return self.action.kind != "command" or self.action.proof.is_asked

    @property
    def stop_grace(self) -> float:
        """On top of its own, a pipeline needs its slowest step's, and a relay one last send."""
        last_send = TIMEOUT if self.route and self.route.reply_to else 0
        slowest = max((step.stop_grace for step in self.steps), default=0)
        return self.action.stop_grace + slowest + last_send

    @property
    def command_line(self) -> str:
        action = self.action
        if action.kind == "command":
            return shlex.join(action.command or [])
        if self.route:
            return f"relay {self.route.sender} → {self.route.target}"
        return self.program or " → ".join(step.name for step in self.steps)

    @property
    def program(self) -> str | None:
        if self.action.command:
            return Path(self.action.command[0]).name
        return self.action.agent if self.action.kind == "agent" else None

    @property
    def launch_environment(self) -> dict[str, str]:
        """Its own, and for its driver to pass on, what each step has on top of that."""
        own = self.environment.items()
        extras = {step.name: dict(step.environment.items() - own) for step in self.steps}
        return self.environment | ({_FOR_THE_STEPS: json.dumps(extras)} if extras else {})

    def frozen(self) -> "Launch":
        """As it is written to the spec file: without anything that may be a secret."""
        action = self.action.model_copy(update={"env": {}})
        steps = [step.frozen() for step in self.steps]
        return replace(self, action=action, environment={}, stdin=None, steps=steps, reader=None)

    def thawed(self, launch_environment: MutableMapping[str, str]) -> "Launch":
        extras = json.loads(launch_environment.pop(_FOR_THE_STEPS, "{}"))
        own = dict(launch_environment)
        steps = [replace(step, environment=own | extras.get(step.name, {})) for step in self.steps]
        return replace(self, environment=own, steps=steps)


@dataclass(frozen=True, slots=True)
class Request:
    """Where a launch was asked for, and where its result is awaited."""

    origin: Origin
    key: str | None = None
    """The same key never starts a second run."""
    chat: int | None = None
    topic: int | None = None
    parent: int | None = None
    queues: bool = False
    """It waits for its turn, where another would join the run under way or be refused."""


def relay_key(sender: str, target: str) -> str:
    """How the exclusive key of each relay between these two begins."""
    return f"relay {sender} {target} "


def resume_key(earlier: Run) -> str:
    """A run is resumed once, whoever asks. What comes of that can be resumed in its turn."""
    return f"{RESUMES}{earlier.number}"
