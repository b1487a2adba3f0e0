"""Drives one task of a backlog as a cycle, or all that are not yet done, one after the other."""

from dataclasses import replace

from actions.agents.backlog import attempts
from actions.agents.backlog.action import BacklogLaunch
from actions.agents.backlog.attempts import Attempt, TaskFailed
from actions.agents.backlog.tasks import Task
from actions.agents.cycle.driver import run_cycle
from actions.base import clock
from actions.base.assertion import failing_assertion
from actions.base.git import commit_named
from actions.base.phrases import first_few
from actions.catalogue.launch import resume_key
from actions.driver.child_runs import ChildRuns, with_children
from actions.driver.context import DriverContext
from actions.driver.limits import halt_of
from actions.driver.outcome import Failure, Proved, stop_if_told
from actions.driver.own_run import say
from actions.driver.vetting import cautions
from actions.runs import output
from actions.runs.notices import about
from store import outbox, runs
from store.cause import Cause
from store.report import Report
from store.runs import Run
from store.steps import Step

_LOST_CAUSE = (
    "two tasks in a row fail on what failed before the work too, so the rest was not started."
    " Mend the base, then run it again"
)


def drive(context: DriverContext, launch: BacklogLaunch) -> Proved:
    if launch.is_for_all:
        return with_children(context, lambda children: Backlog(children, launch).run())
    return with_children(context, lambda children: _one_task(children, launch))


async def _one_task(children: ChildRuns, launch: BacklogLaunch) -> Proved:
    [task] = launch.tasks
    if done := await attempts.completed(children.store.read, launch.name, task):
        say(f"{task.name} was done by {done.run_id}. Change its file to have it done again.")
        children.context.report(Report(cautions=[*done.cautions] or None))
        return Proved(await _done_before(children, launch, done))
    await children.commit(lambda tx: attempts.note(tx, task, children.run))
    proved = await run_cycle(children, launch)
    result = proved.artifact, children.context.progress.cautions or ()
    await children.commit(lambda tx: attempts.note(tx, task, children.run, *result))
    return proved


async def _done_before(children: ChildRuns, launch: BacklogLaunch, done: Attempt) -> str:
    """The artifact of a task that was done before, without a branch that has been removed."""
    run = await runs.by_number(children.store.read, done.run)
    branch, *_ = (done.artifact or "").partition(" ")
    is_discarded = run and run.report.is_discarded
    if is_discarded or not commit_named(launch.action.cwd, f"refs/heads/{branch}"):
        return f"none (done before, by {done.run_id}; its branch has been removed)"
    return f"{done.artifact} (done before, by {done.run_id}; its file is unchanged)"


class Backlog:
    def __init__(self, children: ChildRuns, launch: BacklogLaunch) -> None:
        self._children = children
        self._launch = launch
        self._failed_starts: set[str | None] = set()
        self._in_doubt: Run | None = None
        """A task that failed as its base does. The next one shows if the night is a lost cause."""

    async def run(self) -> Proved:
        children, name = self._children, self._launch.name
        every = self._launch.tasks
        # Until it has had a task, nothing shows that its glob is right.
        if not every and not await attempts.has_any(children.store.read, name):
            pattern = self._launch.action.tasks.name
            raise Failure(Cause.SETUP, f"no task file matches {pattern}: write one, or fix tasks")
        to_do = [t for t in every if not await attempts.completed(children.store.read, name, t)]
        plan = [Step(children.run.number, place, task.name) for place, task in enumerate(to_do)]
        await children.note(*plan)
        await children.report(Report(resumable=True, tasks_done_before=len(every) - len(to_do)))
        cautions.carry_over(children.context, {task.name for task in every if task not in to_do})
        ended = [await self._take(*turn, len(plan)) for turn in zip(plan, to_do, strict=True)]
        if self._in_doubt:
            await self._tell_of(self._in_doubt)
        if undone := [
            t.name for t, run in zip(to_do, ended, strict=True) if run.state != "completed"
        ]:
            count = f"{len(undone)} of {len(to_do)}"
            raise Failure(Cause.PARTS, f"{count} tasks did not succeed ({first_few(undone, 3)})")
        nothing = "nothing to do: " + ("every task is done" if every else "it has no task files")
        return Proved(", ".join(run.branch or run.run_id for run in ended) or nothing)

    async def _take(self, step: Step, task: Task, count: int) -> Run:
        """Run one task. Raises Halt at a limit or the budget: the digest is then the one alert."""
        children = self._children
        children.limits.check()
        await children.report(Report(phase=f"task {step.position + 1} of {count}, {task.name}"))
        launch, key = self._launch.as_a_turn(task), None
        if earlier := await self._to_go_on_with(task):
            launch, key = launch.resuming(earlier), resume_key(earlier)
        child = await children.start(launch, step, is_patient=True, key=key)
        child = await children.wait(child)
        say(f"{task.name}: {child.artifact or child.own_reason or child.state}")
        if child.state == "failed":
            children.limits.halt_with(child)
        await self._weigh(child)
        if child.state != "completed":
            stop_if_told()
        return child

    async def _weigh(self, child: Run) -> None:
        """Alert on a failed task, or stop the night if two in a row fail as their base does."""
        earlier, self._in_doubt = self._in_doubt, None
        old_failure = child.report.failed_before if child.cause == Cause.NO_PROOF else None
        if earlier and earlier.report.failed_before == old_failure:
            printed = output.of_the_proof(self._children.context.folder_of(child.number))
            is_withheld = self._launch.action.share_output == "none"
            raise Failure(
                Cause.PARTS, _LOST_CAUSE, " ".join(failing_assertion(printed)), is_withheld
            )
        if earlier:
            await self._tell_of(earlier)
        if old_failure:
            self._in_doubt = child
        elif child.state == "failed":
            await self._tell_of(child)

    async def _to_go_on_with(self, task: Task) -> Run | None:
        """The earlier run to resume for a task: one that a limit cut short, or any in a resume."""
        db = self._children.store.read
        attempt = await attempts.latest(db, self._launch.name, task)
        run = attempt and await runs.by_number(db, attempt.run)
        if not (run and run.can_be_resumed and (self._launch.resumes or halt_of(run))):
            return None
        if not commit_named(self._launch.action.cwd, f"refs/heads/{run.report.branch}"):
            return None
        return None if await runs.by_request(db, resume_key(run)) else run

    async def _tell_of(self, child: Run) -> None:
        """Alert on a failed task. A set-up that fails alike for every task is one incident."""
        if not child.report.worktree:
            if child.own_reason in self._failed_starts:
                return
            self._failed_starts.add(child.own_reason)
        own, notice = self._children.run, about(child, TaskFailed(), clock.now().at)
        notice = replace(notice, chat=own.chat, topic=own.topic, alert=True)
        await self._children.commit(lambda tx: outbox.post(tx, notice))
