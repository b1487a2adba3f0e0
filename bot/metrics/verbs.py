"""`runvigil metrics`."""

import sys

import typer

from bot.app import App
from bot.commands import panels
from bot.terminal.verb import with_app

verbs = typer.Typer()


async def show_metrics(app: App) -> int:
    """Print the metrics for Prometheus, as node_exporter's textfile collector reads them.

    Example: `runvigil metrics > runvigil.tmp && mv runvigil.tmp runvigil.prom`
    """
    # Late: the help and every later verb load this module.
    from bot.metrics import exposition, measuring

    figures = await measuring.figures(app)
    sys.stdout.buffer.write(exposition.page(figures))  # UTF-8, in any locale.
    sys.stdout.buffer.flush()
    return 0


verbs.command("metrics", rich_help_panel=panels.MAINTENANCE)(with_app(show_metrics))
