"""The verbs `cycle`, which starts one, and `route`, which shows the model that a task would get."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from actions.agents.cycle.action import CycleAction, CycleLaunch
from actions.agents.cycle.routing.route import route
from actions.agents.cycle.routing.rules import Budget, Category
from actions.base import owner_files
from actions.base.refusal import Refusal
from actions.catalogue.action import Proof
from actions.catalogue.launch import Request
from bot import records
from bot.agents.settings import AgentSettings
from bot.app import App
from bot.commands import panels
from bot.settings import last_good
from bot.terminal.carrier import Detach, supervise
from bot.terminal.verb import Json, with_app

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


@verbs.command("route", rich_help_panel=panels.AGENTS)
def show_route(
    context: typer.Context,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The task, quoted.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="A file with the task.")
    ] = None,
    category: Annotated[Category | None, typer.Option(help="Take this row of the table.")] = None,
    complexity: Annotated[
        int | None, typer.Option(metavar="N", help="Take this score: 0 or more.")
    ] = None,
    budget: Annotated[Budget | None, typer.Option(help="In place of the settings' budget.")] = None,
    as_json: Json = False,
) -> int:
    """Show which model a task would get, and why. Nothing is started.

    Example: `runvigil route "Fix the crash on login" --budget quality`
    """
    settings = last_good.as_written(context.obj).settings.of(AgentSettings)
    chosen = route(
        _task(text, file),
        settings.routing,
        settings.models,
        category=category,
        complexity=complexity,
        budget=budget,
    )
    if as_json:
        records.show(asdict(chosen))
    else:
        model = chosen.model or f"{settings.models[chosen.tier].agent}'s own default"
        print(f"{model} ({chosen.tier})", *chosen.reasons, sep="\n  ")
    return 0


def _task(text: str | None, file: Path | None) -> str:
    if file is None and text is not None:
        return text
    if file is None or text is not None:
        raise Refusal("One task is needed", "Give either its text in quotes or --file FILE.")
    try:
        return owner_files.read_prompt(file)
    except owner_files.UnreadableFile as error:
        raise Refusal("The task cannot be used", f"{error}.") from None
