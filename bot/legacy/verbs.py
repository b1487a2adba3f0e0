"""Verbs that move history in and out: import and export."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, get_args

import typer

from actions.base.durations import worded
from actions.base.masking import readable
from actions.legacy.record import FileOutcome, FileResult
from actions.legacy.run_files import ImportSettings, export_runs, import_runs
from bot import records
from bot.app import App
from bot.commands import panels
from bot.settings import last_good
from bot.terminal.verb import Json, note_in_audit, with_app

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
    counts = {kind: sum(each.result == kind for each in outcomes) for kind in get_args(FileResult)}
    summary = " · ".join(f"{n} {kind}" for kind, n in counts.items() if n or kind == "added")
    exit_code = int(counts["skipped"] > 0)
    await note_in_audit(app, verb, summary)
    if as_json:
        files = [*map(_entry, outcomes)]
        records.show({"action": verb, "exit_code": exit_code, **counts, "files": files})
    else:
        print(summary, *_notes(outcomes, app.settings.keep), sep="\n")
    return exit_code


def _notes(outcomes: Sequence[FileOutcome], keep: float) -> Iterator[str]:
    for outcome in outcomes:
        if outcome.note:
            yield readable(
                f"{'skipped' if outcome.result == 'skipped' else 'note'}: {outcome.note}"
            )
    if count := sum(outcome.is_open for outcome in outcomes):
        yield f"{count} still open, to be judged by their timestamps: see runvigil check"
    if count := sum(outcome.is_expired for outcome in outcomes):
        yield (
            f"{count} ended over {worded(keep)} ago, so the service will prune them:"
            " raise keep in the settings to hold on to them"
        )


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
