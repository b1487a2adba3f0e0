"""Finds a verb, and imports no more of the groups of verbs than it has to."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import typer
from typer.core import TyperGroup

from actions import features
from bot.commands import dispatch, panels
from bot.commands.contract import Command
from bot.terminal import carrier

GROUPS = ("serving", "exec", "upkeep", "clean", "setup")
"""The core's modules of verbs that only the terminal has, beside this one."""

SHOW_ALL = "show all verbs"
_FIRST = {verb: panel for panel, verbs in panels.FIRST.items() for verb in verbs}


def _in_turn() -> Iterator[Command | ModuleType]:
    """The commands, and the modules with `verbs`. Each is imported in turn, the core's first."""
    yield from dispatch.declared(of_features=())
    yield from (import_module(f"bot.terminal.{group}") for group in GROUPS)
    yield from features.parts("bot", "verbs")
    yield from dispatch.declared()


class Verbs(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._added: set[ModuleType] = set()

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self._load(until=cmd_name)
        return super().get_command(ctx, cmd_name)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, verb, rest = super().resolve_command(ctx, args)
        return name, verb and _with_bare_flags(verb, ctx), rest

    def list_commands(self, ctx: Any) -> list[str]:
        self._load()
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

    def _load(self, until: str | None = None) -> None:
        for source in _in_turn():
            if not isinstance(source, Command):
                if source not in self._added:
                    self._added.add(source)
                    self._add(source.verbs)
            elif source.verb and until in (None, source.name) and source.name not in self.commands:
                self._add(carrier.verbs_of(source, source.verb))
            if until in self.commands:
                return

    def _add(self, verbs: typer.Typer) -> None:
        holder = typer.Typer(rich_markup_mode=self.rich_markup_mode)
        holder.add_typer(verbs, rich_help_panel=verbs.rich_help_panel)
        self.commands.update(typer.main.get_group(holder).commands)


def _with_bare_flags(command: Any, ctx: Any) -> Any:
    """Typer's help would show `--json <bool>`, and then refuse `--json true`."""
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for verb in getattr(command, "commands", {}).values():
        _with_bare_flags(verb, ctx)
    return command
