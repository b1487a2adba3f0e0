"""The ledger's verbs: `hook`, and those under `work`."""

import typer

from bot.ledger import hook, work, work_supervision  # noqa: F401 (for its verbs)

verbs = typer.Typer()
verbs.add_typer(work.verbs, rich_help_panel=work.verbs.rich_help_panel)
verbs.add_typer(hook.verbs)
