"""Runs a pipeline's `always` steps, once, whatever became of the others."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from actions.base.errors import GitError
from actions.catalogue.launch import Launch
from actions.driver import child
from actions.driver.child_runs import ChildRuns, failure_of
from actions.driver.outcome import Failure, Skipped, git_failure
from actions.driver.retrying import keep_trying
from actions.runs import launcher, orphans
from store import steps
from store.cause import Cause
from store.report import Report
from store.runs import State
from store.steps import Step

StepLaunches = Sequence[tuple[Step, Launch]]
Prepare = Callable[[Launch], Launch]


@asynccontextmanager
async def cleaning_up(
    children: ChildRuns, plan: StepLaunches, prepared: Prepare
) -> AsyncIterator[None]:
    """Run the clean-ups after the block. Their failure counts only if nothing failed before."""
    try:
        yield
    except Skipped as skipped:
        failure = await _clean_up(children, plan, prepared, "cancelled", can_fail=True)
        raise failure or skipped from None
    except Exception as error:
        was_declined = isinstance(error, Failure) and error.cause == Cause.CANCELLED
        await _clean_up(children, plan, prepared, "cancelled" if was_declined else "failed")
        raise
    if failure := await _clean_up(children, plan, prepared, "completed", can_fail=True):
        raise failure


async def _clean_up(
    children: ChildRuns,
    plan: StepLaunches,
    prepared: Prepare,
    outcome: State,
    can_fail: bool = False,
) -> Failure | None:
    """Run the clean-ups. With `can_fail`, return the first failure, for the pipeline's own."""
    if not plan:
        return None
    was_stopped, evidence = child.ignore_sigterm(), launcher.observe(children.context.folder)
    if not evidence.locked:
        return None  # Its keeper is lost, and we are about to be killed. The alert offers them.
    if was_stopped or outcome != "completed":
        await children.cancel_the_rest()
        child.ignore_sigterm()
    if was_stopped:
        outcome = "cancelled" if evidence.cancel_asked else "failed"
        await _stop_what_the_steps_left(children)
    await children.report(Report(is_settled=not was_stopped))
    first, others = None, []
    for step, launch in plan:
        ready = replace(keep_trying(prepared, launch), outcome=outcome, resumes=None)
        await children.report(Report(phase=f"{launch.name}, cleaning up"))
        if (failure := await _failure_of(children, ready, step)) is None:
            continue
        if can_fail and not was_stopped and first is None:
            first = failure
        else:
            others.append(failure.reason or "")
            await children.report(Report(clean_up_failures=others[:]))
    return first


async def _failure_of(children: ChildRuns, launch: Launch, step: Step) -> Failure | None:
    try:
        run = await children.take(launch, step)
    except GitError as error:  # The later clean-ups must still run.
        return git_failure(error, f"{launch.name} failed: {error}")
    return None if run.state == "completed" or run.was_skipped else failure_of(run)


async def _stop_what_the_steps_left(children: ChildRuns) -> None:
    """Stop the steps' orphans. The keeper could not tell them from a clean-up's processes."""
    own = children.run.number
    taken = await children.patiently(lambda: steps.with_children(children.store.read, own))
    ours = [run for _, run in taken if run and run.parent == own]
    await asyncio.gather(*(orphans.stop(children.context.folder_of(r.number), r) for r in ours))
