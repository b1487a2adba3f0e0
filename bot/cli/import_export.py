"""Verbs that move history in and out: import and export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, get_args

import typer

from actions.legacy.exporting import export_runs
from actions.legacy.importing import ImportSettings, import_runs
from actions.legacy.record import FileOutcome, FileResult
from bot import records
from bot.app import App
from bot.cli import panels
from bot.cli.verb import Json, note_in_audit, with_app
from bot.settings import last_good
from bot.texts import import_export

verbs = typer.Typer()


async def import_path(
    app: App,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A folder, or one record.")],
    as_json: Json = False,
) -> int:
    """Take in the older runner's records and logs. Exit 1 if one was skipped.

    Example: `runvigil import ~/site/.codex-runs`
    """
    settings = app.settings
    terms = ImportSettings(settings.transcript_limit, settings.keep, settings.defaults.share_output)
    return await _report(app, "import", await import_runs(app.store, path, terms), as_json)


async def export_all(
    app: App,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing.")],
    as_json: Json = False,
) -> int:
    """Write every run as a JSON record and an unmasked log. Exit 1 if one was skipped.

    Example: `runvigil export ~/runs-backup`
    """
    return await _report(app, "export", await export_runs(app.store, folder), as_json)


async def _report(app: App, verb: str, outcomes: Sequence[FileOutcome], as_json: bool) -> int:
    exit_code = int(any(outcome.result == "skipped" for outcome in outcomes))
    await note_in_audit(app, verb, import_export.summary(outcomes))
    if as_json:
        counts = {
            kind: sum(each.result == kind for each in outcomes) for kind in get_args(FileResult)
        }
        files = [*map(_entry, outcomes)]
        records.show({"action": verb, "exit_code": exit_code, **counts, "files": files})
    else:
        print(
            import_export.summary(outcomes),
            *import_export.notes(outcomes, app.settings.keep),
            sep="\n",
        )
    return exit_code


def _entry(outcome: FileOutcome) -> dict[str, object]:
    return {
        "file": outcome.file,
        "run_id": outcome.run_id,
        "result": outcome.result,
        "note": outcome.note,
        "older_than_keep": outcome.is_expired,
    }


verbs.command("import", rich_help_panel=panels.MAINTENANCE)(
    with_app(import_path, load=last_good.as_written)
)
verbs.command("export", rich_help_panel=panels.MAINTENANCE)(with_app(export_all))
