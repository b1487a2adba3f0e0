"""An action as its owner declares it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, field_validator, model_validator

from actions.base.clock import HOUR, MINUTE
from actions.base.values import (
    Argument,
    Cron,
    Duration,
    LocalPath,
    Pattern,
    Positive,
    Table,
    Text,
    expand_home,
    is_stored,
    optional_table,
)
from store.runs import Sharing

Argv = Annotated[list[Argument], Field(min_length=1)]
Choice = Annotated[list[Annotated[Text, Field(min_length=1)]], Field(min_length=1)]
Access = Literal["read-only", "exec", "write"]
AgentName = Literal["codex", "claude", "openclaw"]
Role = Literal["planner", "worker", "reviewer", "debugger"]
Kind = Literal["command", "cycle", "agent", "steps", "relay"]

ROLES: Mapping[Role, Access] = {
    "planner": "read-only",
    "worker": "write",
    "reviewer": "read-only",
    "debugger": "exec",
}

_OF_AN_AGENT = ("agent", "model", "extra_args", "prompts")
_KINDS: dict[Kind, set[str]] = {
    "command": {"command"},
    "relay": {"relay"},
    "cycle": {"cycle", "parallel", "role_timeout", "answer_within", *_OF_AN_AGENT},
    "agent": {"prompt", "access", "cycle_role", *_OF_AN_AGENT},
    "steps": {"steps", "worktree", "answer_within"},
}
"""Each kind of action is named after its key, and has some keys that not all kinds have."""
CONDUCTING = ("steps", "cycle")
"""The kinds that run other runs, and leave the deadlines to them."""


def kind_of(keys: Mapping[str, object]) -> Kind | None:
    return next((kind for kind in _KINDS if keys.get(kind) is not None), None)


def keys_not_for(kind: Kind) -> set[str]:
    return {key for keys in _KINDS.values() for key in keys} - _KINDS[kind]


class Proof(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    files: list[Argument] = Field(default_factory=list)
    output: Pattern | None = None
    command: Argv | None = None
    findings: StrictBool | Argument = False
    only_paths: list[Text] | None = None
    timeout: Duration = 10 * MINUTE

    @property
    def is_asked(self) -> bool:
        asks = (self.files, self.output, self.command, self.findings, self.only_paths is not None)
        return any(asks)


class Relay(Table):
    to: Annotated[Text, Field(min_length=1)]
    message: LocalPath | None = None
    """None only at the terminal, which gives the text itself."""


class Action(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    description: str | None = None
    command: Argv | None = None
    choices: dict[str, Choice] = Field(default_factory=dict)
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    env: dict[Text, Text] = Field(default_factory=dict)
    env_file: LocalPath | None = None

    agent: AgentName | None = None
    prompt: LocalPath | None = None
    access: Access = "read-only"
    model: Text | None = None
    extra_args: list[Argument] = Field(default_factory=list)

    steps: Annotated[list[str], Field(min_length=1)] | None = None
    worktree: bool = False
    answer_within: Duration = HOUR

    cycle: LocalPath | None = None
    parallel: Positive = 2
    role_timeout: Duration = 30 * MINUTE
    cycle_role: Role | None = None
    prompts: dict[Role, LocalPath] = Field(default_factory=dict)

    relay: Relay | None = None

    role: str | None = None
    target_issue: str | None = None
    repo: str | None = None
    write_scope: str | None = None
    recovery: str | None = None

    timeout: Duration | None = 15 * MINUTE
    heartbeat: Duration = 10
    stale_after: Duration = 5 * MINUTE
    stop_grace: Duration = 5
    quiet_after: Duration | None = None
    leftovers: Literal["keep", "stop"] = "keep"
    proof: Proof = optional_table()

    share_output: Sharing = "none"
    confirm: bool = False
    operators: list[Positive] | None = None
    overlap: bool = False
    schedule: Cron | None = None
    probe: bool = False

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: list[str] | None) -> list[str] | None:
        if command and not command[0].strip() and not is_stored():
            raise ValueError('the program is blank: name it first, as in ["./job.sh"]')
        return command

    @field_validator("env")
    @classmethod
    def _names_variables(cls, env: dict[str, str]) -> dict[str, str]:
        if any(not name or "=" in name for name in env):
            raise ValueError('a name is empty or holds "=": write { NAME = "value" }')
        return env

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_its_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if kind_of(given) in CONDUCTING:
            return {"timeout": None} | given
        access = next((ROLES[role] for role in ROLES if role == given.get("cycle_role")), None)
        return {"access": access} | given if access else given

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if is_stored():
            return self
        if self.confirm and self.schedule:
            raise ValueError("confirm and schedule exclude each other: remove one")
        if self.stale_after <= self.heartbeat:
            raise ValueError("stale_after must be longer than heartbeat: raise it")
        return self

    def check_is_whole(self, key: str) -> None:
        """What an action needs, and `[defaults]` does not. Raises ValueError."""
        if kind_of(vars(self)) is None:
            raise ValueError(f'{key}.command is missing: add one, such as ["./job.sh"]')
        if foreign := sorted(self.model_fields_set & keys_not_for(self.kind)):
            raise ValueError(f"{key}.{foreign[0]} does not go with {self.kind}: remove one of them")
        if self.kind == "agent" and not (self.prompt or self.cycle_role):
            raise ValueError(f"{key}.prompt is missing: name a file that holds the task")
        if self.relay and not self.relay.message:
            raise ValueError(f"{key}.relay.message is missing: name a file that holds the text")
        if (self.agent or self.worktree or self.cycle) and "cwd" not in self.model_fields_set:
            raise ValueError(f"{key}.cwd is missing: name the project's folder")
        if self.proof.findings and (self.proof.findings is True) != (self.kind == "agent"):
            wanted = "true" if self.kind == "agent" else "the path of the report"
            raise ValueError(f"{key}.proof.findings: write {wanted}")

    @property
    def kind(self) -> Kind:
        return kind_of(vars(self)) or "command"

    @property
    def task_file(self) -> Path | None:
        return self.relay.message if self.relay else self.cycle or self.prompt

    @property
    def first_choices(self) -> dict[str, str]:
        """What is chosen where nobody is there to choose."""
        return {name: values[0] for name, values in self.choices.items()}

    def allows(self, operator: int) -> bool:
        return self.operators is None or operator in self.operators

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        """Put the chosen values in place of their {names}. Any other braces stay as they are."""
        findings, paths = self.proof.findings, self.proof.only_paths
        if isinstance(findings, str):
            findings = expand_home(fill(findings, chosen))
        proof = self.proof.model_copy(
            update={
                "files": [expand_home(fill(pattern, chosen)) for pattern in self.proof.files],
                "only_paths": paths and [fill(pattern, chosen) for pattern in paths],
                "findings": findings,
                "output": self.proof.output and fill(self.proof.output, chosen, re.escape),
                "command": self.proof.command and [fill(a, chosen) for a in self.proof.command],
            }
        )
        relay = self.relay and self.relay.model_copy(update={"to": fill(self.relay.to, chosen)})
        return self.model_copy(
            update={
                "command": self.command and [fill(argument, chosen) for argument in self.command],
                "cwd": Path(fill(str(self.cwd), chosen)),
                "env": {name: fill(value, chosen) for name, value in self.env.items()},
                "model": self.model and fill(self.model, chosen),
                "extra_args": [fill(argument, chosen) for argument in self.extra_args],
                "proof": proof,
                "relay": relay,
            }
        )


def fill(text: str, chosen: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda m: quote(chosen[m[1]]) if m[1] in chosen else m[0], text)
