"""An agent of the owner's own: any command that takes a prompt and answers on stdout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, TypeAdapter

from actions.base.values import NAME, LocalPath, Table
from actions.catalogue.action import Argv, Declarations

BUILT_IN = ("codex", "claude", "openclaw")
PROMPT_FILE, MODEL = "prompt_file", "model"


def _with_its_program_pinned(command: list[str]) -> list[str]:
    """Resolve a relative program from the settings, since an agent works in many folders."""
    program, *arguments = command
    if not program.strip():
        raise ValueError('the program is blank: name it first, as in ["aider", "--yes"]')
    pinned = TypeAdapter(LocalPath).validate_python(program) if "/" in program else program
    return [str(pinned), *arguments]


def _is_free(name: str) -> str:
    if name in BUILT_IN:
        raise ValueError(f"{name} is built in: choose another name")
    if not NAME.fullmatch(name):
        raise ValueError("use up to 64 letters, digits, dots, dashes or underscores")
    return name


CustomName = Annotated[str, AfterValidator(_is_free)]


class CustomAgent(Table):
    command: Annotated[Argv, AfterValidator(_with_its_program_pinned)]


def takes(command: list[str], placeholder: str) -> bool:
    return any(f"{{{placeholder}}}" in argument for argument in command)


@dataclass(frozen=True, slots=True)
class CustomAgents:
    by_name: Mapping[str, CustomAgent] = field(default_factory=dict)

    @classmethod
    def of(cls, declared: Declarations) -> "CustomAgents":
        return declared.table(cls) or cls()

    @property
    def commands(self) -> dict[str, list[str]]:
        return {name: agent.command for name, agent in self.by_name.items()}

    @property
    def names(self) -> list[str]:
        """The names of all agents, built in or not."""
        return [*BUILT_IN, *self.by_name]

    def check(self, table: str, agent: str, model: str | None) -> None:
        """Raises ValueError, with the key and the remedy."""
        if agent not in self.names:
            *others, last = map(repr, self.names)
            remedy = f"write {', '.join(others)} or {last}, or add it as [agents.NAME]"
            raise ValueError(f"{table}.agent is not a known agent: {remedy}")
        if not model and takes(self.commands.get(agent, []), MODEL):
            raise ValueError(f"{table}.model is missing: the command of {agent} has {{{MODEL}}}")
