"""`runvigil state`: verbs for the state folder itself."""

from pathlib import Path
from typing import Annotated

import typer

from actions.runs import saving
from bot.app import App
from bot.settings import salvage
from bot.terminal import panels
from bot.terminal.verb import with_app

verbs = typer.Typer(
    name="state", rich_help_panel=panels.MAINTENANCE, help="Keep a copy of the state folder."
)


async def save(app: App, file: Annotated[Path, typer.Argument(metavar="FILE")]) -> int:
    """Write a consistent copy of the database and the run folders, as a gzipped tar archive.

    Keep it private: it holds unmasked transcripts and any fleet credentials.

    Example: `runvigil state save ~/runvigil-state.tar.gz`
    """
    await saving.save(app.store, file.absolute())
    held = "unmasked transcripts and any fleet credentials"
    print(f"Saved to {file}. It holds {held}, so keep it private.")
    return 0


verbs.command("save")(with_app(save, load=salvage.to_look))
