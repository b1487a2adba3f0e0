"""A command's keys, and its launch."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from actions.base.owner_files import read_prompt
from actions.base.values import unless_stored
from actions.catalogue.action import Action, Argv, Declarations, fill
from actions.catalogue.launch import UNSTORED, Kind, Launch
from actions.catalogue.process_keys import ExitCodes, SkipCodes

_GREETING = [sys.executable, "-I", "-S", "-c", "print('runvigil self-test: the worker ran')"]


def _names_a_program(command: list[str]) -> list[str]:
    if not command[0].strip():
        raise ValueError('the program is blank: name it first, as in ["./job.sh"]')
    return command


class CommandAction(Action):
    kind: ClassVar[str] = "command"

    command: Annotated[Argv, AfterValidator(unless_stored(_names_a_program))]
    ok_exit_codes: ExitCodes = Field(default_factory=lambda: [0])
    skip_exit_codes: SkipCodes = Field(default_factory=list)

    def check(self, name: str, declared: Declarations) -> None:
        super().check(name, declared)
        self.check_exit_codes(f"actions.{name}")

    def check_exit_codes(self, table: str) -> None:
        if both := set(self.skip_exit_codes) & set(self.ok_exit_codes):
            raise ValueError(
                f"{table}.skip_exit_codes: {min(both)} is in ok_exit_codes too, and cannot mean"
                " both a skip and a success: keep it in one of the two lists"
            )

    @property
    def argv(self) -> list[str]:
        return self.command

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        command = [fill(argument, chosen) for argument in self.command]
        return super().with_choices(chosen).model_copy(update={"command": command})

    def with_its_program_pinned(self) -> Self:
        program, *arguments = self.command
        pinned = str(self.cwd / program) if "/" in program else program
        return self.model_copy(update={"command": [pinned, *arguments]})


@dataclass(frozen=True, kw_only=True)
class CommandLaunch(Launch):
    action: CommandAction
    input_text: str | None = field(default=None, metadata=UNSTORED)
    input_file: Path | None = field(default=None, metadata=UNSTORED)

    @property
    def argv(self) -> list[str] | None:
        return None if self.action.proof.is_asked or self.on_branch else self.action.command

    @property
    def ok_exit_codes(self) -> list[int]:
        return self.action.ok_exit_codes if self.argv else [0]

    @property
    def skip_exit_codes(self) -> list[int]:
        return self.action.skip_exit_codes if self.argv else []

    @property
    def stdin(self) -> bytes | None:
        text = self.input_text or self.prompt
        return text.encode() if text else None

    @property
    def program(self) -> str:
        return Path(self.action.command[0]).name

    @property
    def command_line(self) -> str:
        return shlex.join(self.action.command)

    @property
    def task_file(self) -> Path | None:
        return self.input_file

    def read_task(self) -> str:
        return read_prompt(self.input_file) if self.input_file else ""


def self_test(defaults: Action) -> CommandAction:
    return CommandAction.ad_hoc(defaults, command=_GREETING, ok_exit_codes=[0], skip_exit_codes=[])


KIND = Kind(CommandAction, CommandLaunch)
