"""OpenClaw's verbs: `relay`, and those under `openclaw`."""

import typer

from bot.openclaw import relay, setup

verbs = typer.Typer()
verbs.add_typer(relay.verbs)
verbs.add_typer(setup.verbs, rich_help_panel=setup.verbs.rich_help_panel)
