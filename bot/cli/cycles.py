"""`runvigil cycle`: a cycle for a task file, with no action to register."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from actions.base.refusal import Refusal
from actions.catalogue.action import Proof
from actions.catalogue.launch import Request
from actions.kinds.cycle.action import CycleAction, CycleLaunch
from bot.app import App
from bot.cli import panels
from bot.cli.starting import Detach, supervise
from bot.cli.verb import Json, with_app
from bot.settings import last_good

verbs = typer.Typer()


async def cycle(
    app: App,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The task.")],
    agent: Annotated[
        str | None,
        typer.Option(help="For tiers that are not set: codex, claude, openclaw or yours."),
    ] = None,
    proof: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="It must exit 0 on the result.")
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Plan, work and review a task on a new branch of the repository in the current folder.

    Example: `runvigil cycle task.md --agent claude --proof "make test"`
    """
    try:
        check = Proof(command=None if proof is None else shlex.split(proof))
    except ValueError:
        raise Refusal("Not a command", 'Write one such as "make test".', proof) from None
    catalogue = app.settings.catalogue
    task, cwd = file.absolute(), Path.cwd()
    action = CycleAction.for_the_terminal(catalogue.declared, task, cwd, check, agent)
    launch = catalogue.ad_hoc(CycleLaunch, action)
    show = None if detach else (sys.stderr if as_json else sys.stdout).buffer
    asked = f"cycle {file.name}"
    return await supervise(app, launch, Request("exec"), asked, not detach, as_json, show)


verbs.command("cycle", rich_help_panel=panels.AGENTS)(with_app(cycle, load=last_good.as_written))
