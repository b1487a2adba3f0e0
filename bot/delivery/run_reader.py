"""Gathers what a run's messages show from the store, the settings and the run's folder."""

from dataclasses import replace
from functools import partial

from actions.catalogue import offers
from actions.results import account, cleaning, offered
from bot.agents import backlog_texts
from bot.app import App
from bot.texts import pipelines, results
from bot.texts import runs as run_texts
from bot.texts.message import Button, Message
from bot.texts.run_view import RunView
from store import steps
from store.cause import CHANGED_NOTHING, Cause
from store.runs import Run, Sharing
from store.steps import StepRuns


async def read_run(app: App, run: Run) -> RunView:
    run, plan = app.as_shared_now(run), await steps.with_children(app.store.read, run.number)
    has_ended_badly = run.state in ("failed", "cancelled")
    source = offered.offerer(app.folder(run), run) if has_ended_badly else None
    output = app.shared_tail(_with_the_latest_output(run, plan))
    view = RunView(run, app.local_time(), plan, output, _offers(app, run, plan, source), source)
    return await _with_its_work(app, view)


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


async def _with_its_work(app: App, view: RunView) -> RunView:
    run = view.run
    said = await answers(app, view, "tail", "file")
    if run.own_reason == CHANGED_NOTHING:
        view = replace(view, output=account.last_words(said))
    if run.report.is_a_batch:
        done = [task for _, task in view.steps if task and task.state == "completed"]
        incomplete = await account.incomplete(app.store, done if run.share_output != "none" else ())
        return replace(view, layout=partial(backlog_texts.digest, incomplete=incomplete))
    if run.is_open or run.is_pruned or run.imported:
        return view
    names = []
    if run.share_output == "file":
        names = account.documents_of(app.folder(run), await answers(app, view, "file"))

    def layout(told: Message, run: Run, plan: StepRuns) -> Message:
        return pipelines.with_steps(results.with_its_work(told, run, said, names), run, plan)

    return replace(view, layout=layout)


async def answers(app: App, view: RunView, *sharing: Sharing) -> list[account.Remarks]:
    """The answers of the run and of those below it, as far as they share their output so."""
    run = view.run
    if run.share_output not in sharing:
        return []
    below = [] if run.is_open else await account.speakers(app.store.read, run, view.steps)
    speakers = [(run.action, run), *below]
    allowed = [s for s in speakers if app.as_shared_now(s[1]).share_output in sharing]
    return account.heard(app.store.folder, allowed)
