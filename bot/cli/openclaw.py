"""The `openclaw` verbs, which set up agents to reach each other and to use runvigil."""

import typer

group = typer.Typer(help="Set up OpenClaw's agents to reach each other and to use runvigil.")
