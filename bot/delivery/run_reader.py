"""Gathers what a run's messages show from the store, the settings and the run's folder."""

from actions import features
from actions.catalogue import offers
from actions.results import cleaning, offered
from actions.runs.folder import ANSWER
from bot.app import App
from bot.texts import results
from bot.texts import runs as run_texts
from bot.texts.message import Button
from bot.texts.run_view import RunView
from store import steps
from store.cause import Cause
from store.runs import Run
from store.steps import StepRuns


async def read_run(app: App, run: Run) -> RunView:
    run, plan = app.as_shared_now(run), await steps.with_children(app.store.read, run.number)
    has_ended_badly = run.state in ("failed", "cancelled")
    source = offered.offerer(app.folder(run), run) if has_ended_badly else None
    output = app.shared_tail(_with_the_latest_output(run, plan))
    view = RunView(run, app.local_time(), plan, output, _offers(app, run, plan, source), source)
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


def _offers(app: App, run: Run, plan: StepRuns, source: int | None) -> list[Button]:
    holder = run.report.offered_by or (run.number if run.report.branch else source)
    skipped, found = offers.skipped_clean_ups(run, plan), []
    for offer in offers.after(run, plan, app.settings.actions):
        button = run_texts.offer_button(offer)
        by = run.number if offer.action in skipped else holder
        found.append(run_texts.offered_by(by, button) if by else button)
    return [*found, results.discard_button(run)] if cleaning.has_a_branch(run) else found


def _features_that_add_to(app: App, view: RunView) -> list[str]:
    """Of those with kinds of action. A run with signs of one may have outlived its settings."""
    report, family = view.run.report, [view.run, *(child for _, child in view.steps if child)]
    has_an_answer = any((app.folder(each).path / ANSWER).exists() for each in family)
    has_signs = report.is_a_batch or report.branch or has_an_answer
    names = features.FEATURES if has_signs else app.settings.features
    return [name for name in names if features.FEATURES[name].kinds]
