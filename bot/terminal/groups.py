"""Finds a verb, and imports no more of the groups of verbs than it has to."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import typer
from typer.core import TyperGroup

from actions import features
from bot.terminal import panels

GROUPS = (
    *("serving", "status", "running", "jobs", "quieting", "agents", "clean", "setup", "state"),
)
"""The core's modules of verbs, beside this one, in the order of the help. The features' follow."""

SHOW_ALL = "show all verbs"
_FIRST = {verb: panel for panel, verbs in panels.FIRST.items() for verb in verbs}


def modules() -> Iterator[ModuleType]:
    """Each module that has `verbs`, imported when its turn comes."""
    yield from (import_module(f"bot.terminal.{group}") for group in GROUPS)
    yield from features.parts("bot", "verbs")


class Verbs(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._unloaded = modules()

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        while cmd_name not in self.commands and self._load_next():
            pass
        return super().get_command(ctx, cmd_name)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, verb, rest = super().resolve_command(ctx, args)
        return name, verb and _with_bare_flags(verb, ctx), rest

    def list_commands(self, ctx: Any) -> list[str]:
        while self._load_next():
            pass
        return list(dict.fromkeys([*_FIRST, *super().list_commands(ctx)]))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Whoever wants only the four commands and an action need not meet the rest."""
        is_short = not ctx.meta.get(SHOW_ALL)
        for name in self.list_commands(ctx):
            verb: Any = self.commands[name]
            verb.rich_help_panel = _FIRST.get(name) or verb.rich_help_panel or panels.RUNS
            verb.hidden = is_short and name not in _FIRST
        options: list[Any] = self.params
        for option in options:
            option.hidden = is_short and option.name.endswith("_completion")
        _with_bare_flags(self, ctx)
        super().format_help(ctx, formatter)

    def _load_next(self) -> bool:
        if (module := next(self._unloaded, None)) is None:
            return False
        holder = typer.Typer(rich_markup_mode=self.rich_markup_mode)
        holder.add_typer(module.verbs, rich_help_panel=module.verbs.rich_help_panel)
        self.commands.update(typer.main.get_group(holder).commands)
        return True


def _with_bare_flags(command: Any, ctx: Any) -> Any:
    """Typer's help would show `--json <bool>`, and then refuse `--json true`."""
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for verb in getattr(command, "commands", {}).values():
        _with_bare_flags(verb, ctx)
    return command
