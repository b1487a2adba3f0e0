"""`runvigil clean`: removes the branches and worktrees that ended runs have left."""

import sys
from typing import Annotated

import typer

from actions.base.refusal import Refusal
from actions.results import cleaning
from actions.results.cleaning import RunBranches
from actions.runs import reconciler
from bot import records
from bot.app import App
from bot.commands import panels
from bot.settings import last_good
from bot.terminal.verb import Json, note_in_audit, with_app
from bot.texts import results as texts
from store import runs

verbs = typer.Typer()


async def clean(
    app: App,
    run_id: Annotated[str | None, typer.Argument(metavar="ID", help="Only this run's.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove unmerged work too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> int:
    """Remove the worktrees and branches of ended runs. It asks before it loses unmerged work.

    Example: `runvigil clean --dry-run`
    """
    db = app.store.read
    await reconciler.reconcile(app.store, await runs.live(db), mark_failed=False)
    if run_id is None:
        every = await cleaning.branches_of_all(db)
    elif not (run := await app.named_run(run_id)).report.branch or run.report.offered_by:
        raise Refusal(f"{run.run_id} has no branch of its own", "Leave the id out to clean all.")
    else:
        every = [await cleaning.branches_of(db, run)]
    outcomes = []
    for each in every:
        if outcome := await _clean(app, each, yes, dry_run, as_json):
            outcomes.append(outcome)
    if as_json:
        records.show({"runs": outcomes})
    elif not outcomes:
        print(texts.NOTHING)
    return int(run_id is not None and any(outcome["kept_because"] for outcome in outcomes))


async def _clean(
    app: App, left: RunBranches, yes: bool, dry_run: bool, as_json: bool
) -> dict[str, object] | None:
    name, found, why = left.run.run_id, None, None
    try:
        found = await cleaning.survey(app.store, left, patiently=True)
        if found.would_lose_work and not yes:
            can_ask = sys.stdin.isatty() and not (dry_run or as_json)
            asked = f"Remove {texts.things(found)}, with {texts.loss(found)}?"
            if not (can_ask and typer.confirm(asked, err=True)):
                raise Refusal(f"{texts.things(found)}, with {texts.loss(found)}", texts.ADD_YES)
            # The answer may have taken long.
            left, approved = await cleaning.branches_of(app.store.read, left.run), found.digest
            found = await cleaning.survey(app.store, left, patiently=True)
            if found.digest != approved:
                raise Refusal("It has changed since the question", "Try again.")
        if not dry_run:
            await cleaning.remove(app.store, found, patiently=True)
        if found.is_empty:
            return None
        said = f"{'would remove' if dry_run else 'removed'} {texts.things(found)}"
        if not dry_run:
            await note_in_audit(app, f"clean {name}", said)
    except Refusal as refusal:
        said = f"kept: {(why := refusal.cause)}. {refusal.remedy}"
    if not as_json:
        print(f"{name}: {said}")
    return {
        "run_id": name,
        "branches": sorted(found.tips if found else left.branches),
        "removed": not (why or dry_run),
        "kept_because": why,
    }


verbs.command("clean", rich_help_panel=panels.AGENTS)(with_app(clean, load=last_good.as_written))
