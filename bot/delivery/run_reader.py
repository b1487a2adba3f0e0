"""Gathers what a run's messages show from the store, the settings and the run's folder."""

from dataclasses import replace

from actions import features
from actions.catalogue import offers
from actions.results import cleaning, doubts, offered
from actions.runs.folder import ANSWER
from bot.app import App
from bot.texts import results
from bot.texts import runs as run_texts
from bot.texts.run_view import RunView
from store import runs, steps
from store.cause import Cause
from store.runs import Run
from store.steps import StepRuns


async def read_run(app: App, run: Run) -> RunView:
    run, plan = app.as_shared_now(run), await steps.with_children(app.store.read, run.number)
    has_ended_badly = run.state in ("failed", "cancelled")
    source = offered.offerer(app.folder(run), run) if has_ended_badly else None
    output = app.shared_tail(_with_the_latest_output(run, plan))
    view = await _with_offers(app, RunView(run, app.local_time(), plan, output, offered_by=source))
    for part in features.parts("bot", "notices", _features_that_add_to(app, view)):
        if hasattr(part, "add_to_run"):
            view = await part.add_to_run(app, view)
    return view


def _with_the_latest_output(run: Run, plan: StepRuns) -> Run:
    """A pipeline's own transcript only names its steps, until its proof is checked."""
    children = [child for _, child in plan if child]
    if not children or run.cause == Cause.NO_PROOF:
        return run
    work = [child for step, child in plan if child and not step.is_a_clean_up]
    failed = [child for child in children if child.state == "failed"]
    if not (all(child.state == "completed" or child.was_skipped for child in work) and failed):
        children = work or children  # A clean-up's words never hide those of a failed step.
    return max(children, key=lambda child: child.number)


async def _with_offers(app: App, view: RunView) -> RunView:
    """An offer goes through the run that holds its branch or has cautions, if there is one."""
    run, buttons = view.run, []
    is_its_own = run.report.branch or (run.report.cautions and not view.offered_by)
    holder = run.report.offered_by or (run.number if is_its_own else view.offered_by)
    skipped = offers.skipped_clean_ups(run, view.steps)
    found = offers.after(run, view.steps, app.settings.actions)
    has_more = view.offered_by or any(offer.action not in skipped for offer in found)
    is_barred = bool(has_more) and await _is_barred(app, run, holder)
    for offer in found:
        by = run.number if offer.action in skipped else holder
        if offer.action in skipped or not is_barred:
            button = run_texts.offer_button(offer)
            buttons.append(run_texts.offered_by(by, button) if by else button)
    buttons += [results.discard_button(run)] * cleaning.has_a_branch(run)
    return replace(view, offers=buttons, is_barred=is_barred)


async def _is_barred(app: App, run: Run, holder: int | None) -> bool:
    """A run that is still at work bars nothing yet, since this message will outlast it."""
    if run.report.is_cleared is False:
        return True
    held_by = await runs.by_number(app.store.read, holder) if holder else None
    uncleared = (await doubts.about(app.store, held_by)).uncleared if held_by else None
    return uncleared is not None and not uncleared.is_open


def _features_that_add_to(app: App, view: RunView) -> list[str]:
    """Of those with kinds of action. A run with signs of one may have outlived its settings."""
    report, family = view.run.report, [view.run, *(child for _, child in view.steps if child)]
    has_an_answer = any((app.folder(each).path / ANSWER).exists() for each in family)
    has_signs = report.is_a_batch or report.branch or has_an_answer
    names = features.FEATURES if has_signs else app.settings.features
    return [name for name in names if features.FEATURES[name].kinds]
