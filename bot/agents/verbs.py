"""The verb that shows which model a task would get, and why."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from actions.agents.cycle.routing.route import route
from actions.agents.cycle.routing.rules import Budget, Category
from actions.base import owner_files
from actions.base.refusal import Refusal
from bot import records
from bot.settings import last_good
from bot.terminal import panels
from bot.terminal.verb import Json

verbs = typer.Typer()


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
    settings = last_good.as_written(context.obj).settings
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
