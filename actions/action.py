"""An action as its owner declares it."""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from actions.clock import MINUTE
from actions.values import Argument, Cron, Duration, LocalPath, Pattern, Positive, Table, Text
from store.runs import Sharing

Command = Annotated[list[Argument], Field(min_length=1)]
Choice = Annotated[list[Annotated[Text, Field(min_length=1)]], Field(min_length=1)]


class Proof(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    files: list[Argument] = Field(default_factory=list)
    output: Pattern | None = None
    command: Command | None = None
    timeout: Duration = 10 * MINUTE

    @property
    def is_asked(self) -> bool:
        return bool(self.files or self.output or self.command)


class Action(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    description: str | None = None
    command: Command | None = None
    choices: dict[str, Choice] = Field(default_factory=dict)
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    env: dict[Text, Text] = Field(default_factory=dict)
    env_file: LocalPath | None = None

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
    proof: Proof = Field(default_factory=Proof)

    share_output: Sharing = "none"
    confirm: bool = False
    operators: list[Positive] | None = None
    overlap: bool = False
    schedule: Cron | None = None

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: list[str] | None) -> list[str] | None:
        if command and not command[0].strip():
            raise ValueError('the program is blank: name it first, as in ["./job.sh"]')
        return command

    @field_validator("env")
    @classmethod
    def _names_variables(cls, env: dict[str, str]) -> dict[str, str]:
        if any(not name or "=" in name for name in env):
            raise ValueError('a name is empty or holds "=": write { NAME = "value" }')
        return env

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.confirm and self.schedule:
            raise ValueError("confirm and schedule exclude each other: remove one")
        if self.stale_after <= self.heartbeat:
            raise ValueError("stale_after must be longer than heartbeat: raise it")
        return self

    @property
    def digest(self) -> str:
        """Changes whenever anything about the action does."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def allows(self, operator: int) -> bool:
        return self.operators is None or operator in self.operators

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        """Put the chosen values in place of their {names}. Any other braces stay as they are."""
        proof = self.proof.model_copy(
            update={
                "files": [fill(pattern, chosen) for pattern in self.proof.files],
                "output": self.proof.output and fill(self.proof.output, chosen, re.escape),
                "command": self.proof.command and [fill(a, chosen) for a in self.proof.command],
            }
        )
        return self.model_copy(
            update={
                "command": self.command and [fill(argument, chosen) for argument in self.command],
                "cwd": Path(fill(str(self.cwd), chosen)),
                "env": {name: fill(value, chosen) for name, value in self.env.items()},
                "proof": proof,
            }
        )


def fill(text: str, chosen: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda m: quote(chosen[m[1]]) if m[1] in chosen else m[0], text)
