"""Finds a verb, and imports no more of the groups of verbs than it has to."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from bot.terminal import panels

GROUPS: dict[str, dict[str, Any]] = {
    "serving": {},
    "status": {},
    "running": {},
    "jobs": {},
    "quieting": {},
    "agents": {},
    "clean": {},
    "routing": {},
    "setup": {},
    "import_export": {},
    "crontab": {},
    "metrics": {},
    "state": {"name": "state", "rich_help_panel": panels.MAINTENANCE},
    "fleet": {"name": "fleet", "rich_help_panel": panels.FLEET},
    "relay": {},
    "bridge": {"name": "bridge", "rich_help_panel": panels.AGENTS},
    "work_supervision": {"name": "work", "rich_help_panel": panels.WORK},
    "hook": {},
    "openclaw": {"name": "openclaw", "rich_help_panel": panels.OPENCLAW},
}
"""Modules beside this one, in the order of the help, and how each one's `verbs` are added."""

SHOW_ALL = "show all verbs"
_FIRST = {verb: panel for panel, verbs in panels.FIRST.items() for verb in verbs}


class Verbs(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._unloaded = list(GROUPS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        while self._unloaded and cmd_name not in self.commands:
            self._load_next()
        return super().get_command(ctx, cmd_name)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, verb, rest = super().resolve_command(ctx, args)
        return name, verb and _with_bare_flags(verb, ctx), rest

    def list_commands(self, ctx: Any) -> list[str]:
        while self._unloaded:
            self._load_next()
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

    def _load_next(self) -> None:
        group, holder = self._unloaded.pop(0), typer.Typer(rich_markup_mode=self.rich_markup_mode)
        holder.add_typer(import_module(f"bot.terminal.{group}").verbs, **GROUPS[group])
        self.commands.update(typer.main.get_group(holder).commands)


def _with_bare_flags(command: Any, ctx: Any) -> Any:
    """Typer's help would show `--json <bool>`, and then refuse `--json true`."""
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for verb in getattr(command, "commands", {}).values():
        _with_bare_flags(verb, ctx)
    return command
