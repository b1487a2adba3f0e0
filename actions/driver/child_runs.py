"""What a driver needs to run other runs: start them, wait for them, and record its steps."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from actions.base.git import branch_of, commit_named
from actions.base.refusal import Refusal
from actions.catalogue.launch import Launch, Request
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import own_branch
from actions.driver.child import told_to_stop
from actions.driver.context import NO_NEWS, DriverContext
from actions.driver.limits import ChildLimits
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.own_run import say
from actions.driver.retrying import growing_pauses, pause_after
from actions.driver.vetting import cautions
from actions.driver.vetting.branch import Vetting
from actions.driver.worktree import Worktree
from actions.keeper import files
from actions.runs import launcher, reconciler, recovery, waiting
from actions.runs.admission import QueueFull
from actions.runs.runner import Runner
from store import runs, steps
from store.cause import SKIPPED, Cause
from store.database import Writer, open_store
from store.report import Report
from store.runs import Run
from store.steps import Step

PATCH = "unproved.patch"

_ASK_AGAIN_AFTER = 0.5

T = TypeVar("T")


class ChildRuns:
    """A parent driver's hold on the store, its child runs, its steps and its worktree."""

    def __init__(self, context: DriverContext, runner: Runner, run: Run) -> None:
        self.context = context
        self.runner = runner
        self.store = runner.store
        self.run = run
        self.limits = ChildLimits(context)
        self.tree: Worktree | None = None
        self.vetting: Vetting | None = None
        self.unmerged: list[str] = []
        """The commits of work that failed before the branch took it."""
        self._step_of: dict[int, Step] = {}

    async def start(
        self, launch: Launch, step: Step | None, *, is_patient: bool = False, key: str | None = None
    ) -> Run:
        stop_if_told()
        # Its branch is as the steps before have left it.
        launch = replace(self.limits.narrowed(launch), branch=branch_of(launch.action.cwd))
        key, parent = key or f"step {uuid.uuid4()}", self.run.number
        request = Request("step", key, parent=parent, queues=True, is_patient=is_patient, step=step)
        child = await self.patiently(lambda: self._start_once_there_is_room(launch, request))
        if step:
            self._step_of[child.number] = step
        say(f"waiting for {child.waiting_for}" if child.waiting_for else f"{child.run_id} started")
        return child

    async def wait(self, child: Run) -> Run:
        async def follow() -> Run:
            async for attempt in waiting.following(self.runner, child):
                await self._take_in(child, attempt)
                if told_to_stop.is_set() and attempt.is_open:
                    launcher.ask(self.context.folder_of(attempt.number), files.CANCEL)
            # Its end is recorded before its parent's can be, or it would be told by itself.
            latest = await self._latest(attempt)
            return (await reconciler.reconcile_one(self.store, latest, mark_failed=True)).run

        try:
            while (ended := await self.patiently(follow)).next_attempt:
                pass  # Its retry was decided only once the store was back.
        except Refusal as refusal:
            raise Failure(Cause.DRIVER, refusal.cause) from None
        if step := self._step_of.pop(child.number, None):  # A restore may have taken it back.
            await self.note(replace(step, child=ended.number))
        await self.patiently(lambda: self._take_in(child, ended))
        self.runner.launcher.reap()
        say(f"{ended.run_id} {SKIPPED if ended.was_skipped else ended.state}")
        deciding = await self.patiently(lambda: runs.deciding_attempt(self.store.read, ended))
        if step:
            cautions.adopt(self.context, step.name, deciding.report.cautions or ())
        return deciding

    async def take(self, launch: Launch, step: Step) -> Run:
        """Run a step to its end."""
        host = launch.host if launch.action.argv else None
        with Worktree.of(host, self.context.folder).handing_back() if host else nullcontext():
            return await self.wait(await self.start(launch, step))

    async def cancel_the_rest(self) -> None:
        told_to_stop.set()
        still_open = await self.patiently(
            lambda: runs.open_children(self.store.read, self.run.number)
        )
        await asyncio.gather(*map(self.wait, still_open))

    async def patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeat an attempt for as long as the store is locked, full or being replaced."""

        async def on_the_store_in_place() -> T:
            await recovery.reconnect(self.store)
            return await attempt()

        return await keep_trying_async(on_the_store_in_place)

    async def commit(self, change: Callable[[Writer], Awaitable[object]]) -> None:
        async def attempt() -> None:
            async with self.store.write() as tx:
                await change(tx)

        await self.patiently(attempt)

    def answer_of(self, child: Run) -> str:
        """What an agent answered or a command reported, or else the run's artifact."""
        answer = self.context.folder_of(child.number).answer()
        return (child.artifact or "") if answer is None else answer

    async def report(self, news: Report) -> None:
        """Report progress and commit it to the store at once, so that it survives a power cut."""

        async def take_in() -> Run:
            self.context.write_progress()
            latest = await self._latest(self.run)
            return (await reconciler.reconcile_one(self.store, latest, mark_failed=False)).run

        self.context.report(news)
        self.run = await self.patiently(take_in)

    async def note(self, *plan: Step) -> None:
        """Record steps of this run."""

        async def put(tx: Writer) -> None:
            for step in plan:
                await steps.put(tx, step)

        await self.commit(put)

    async def take_over(self, still_holds: Callable[[Step, Run | None], bool]) -> list[Step]:
        """Adopt the steps of the run that this one resumes, as far as they still hold."""
        resumes = self.context.launch.resumes
        before = await steps.with_children(self.store.read, resumes.run) if resumes else []
        held = [(step, child) for step, child in before if still_holds(step, child)]
        await self.note(*(taken := [replace(step, run=self.run.number) for step, _ in held]))
        done = {step.name: child for step, child in held if child and child.state == "completed"}
        for name, child in done.items():
            cautions.adopt(self.context, name, child.report.cautions or ())
        cautions.carry_over(self.context, done)
        return taken

    async def own_worktree(self, keys: WorktreeKeys) -> Worktree:
        """Make a worktree and set it up, or return the resumed run's, which needs a `rewind`."""
        context, resumes = self.context, self.context.launch.resumes
        earlier = await runs.by_number(self.store.read, resumes.run) if resumes else None
        tree = own_branch.take_over(context, keys, earlier.report if earlier else NO_NEWS)
        if keys.setup and not tree:
            await self.report(Report(phase="setting up"))
        tree = self.tree = tree or own_branch.begin(context, keys)
        self.vetting = own_branch.vetting_of(context, tree, keys)
        await self.report(Report(resumable=True))
        return tree

    def could_not_merge(self, step: Step) -> None:
        positions = [*(self.context.progress.unmerged_steps or ()), step.position]
        self.context.report(Report(unmerged_steps=positions))

    @property
    def has_commits(self) -> bool:
        return self.tree is not None and self.tree.head() != self.context.progress.base

    def drop_an_empty_branch(self) -> None:
        if self.tree and not self.has_commits:
            self.tree.discard(is_an_agents=self.context.launch.needs_vetting)
            if not commit_named(self.tree.repository, f"refs/heads/{self.tree.branch}"):
                self.tree = None
                self.context.report(Report(resumable=False, is_discarded=True))

    async def _start_once_there_is_room(self, launch: Launch, request: Request) -> Run:
        """Wait while the queue is full: the step might be a clean-up, which must run."""
        while True:
            with suppress(QueueFull):
                return (await self.runner.start_soon(launch, request)).run
            await asyncio.sleep(_ASK_AGAIN_AFTER)
            stop_if_told()

    async def _take_in(self, attempt: Run, latest: Run) -> None:
        """Account for the latest attempt, and for earlier ones that may have ended unseen."""
        while attempt.number != latest.number:
            self.limits.take_in(attempt := await self._latest(attempt))
            attempt = await runs.by_number(self.store.read, attempt.next_attempt or 0) or latest
        self.limits.take_in(latest)

    async def _latest(self, run: Run) -> Run:
        return await runs.by_number(self.store.read, run.number) or run

    def rewind(self, tree: Worktree, commit: str, keys: WorktreeKeys) -> None:
        patch = self.context.folder.path / PATCH
        with own_branch.keeping_resume_files(self.context):
            if tree.rewind(commit, patch):
                say(f"what was not proved is saved in {patch.relative_to(self.context.state_dir)}")
            own_branch.make_ready(self.context, tree, keys)


def with_children(context: DriverContext, work: Callable[[ChildRuns], Awaitable[T]]) -> T:
    """Run a parent's `work` in an event loop, with the store open."""
    return asyncio.run(_with_the_store(context, work))


async def _with_the_store(context: DriverContext, work: Callable[[ChildRuns], Awaitable[T]]) -> T:
    """However the driver ends, cancel the children that are still open."""
    async with AsyncExitStack() as stack:
        store = await keep_trying_async(
            lambda: stack.enter_async_context(open_store(context.state_dir))
        )
        await keep_trying_async(lambda: recovery.recover(store))
        run = await runs.by_number(store.read, context.folder.number)
        assert run is not None
        children = ChildRuns(context, Runner(store, context.spec.limits), run)
        try:
            return await work(children)
        finally:
            await children.cancel_the_rest()
            if children.tree:
                own_branch.conclude(context, children.tree, children.vetting, children.unmerged)


def failure_of(child: Run) -> Failure:
    """A child's failure as its parent's. The quote stays withheld if it was."""
    if child.state == "cancelled":
        return Failure(Cause.STEP, f"{child.run_id} was cancelled")
    reason = f"{child.run_id} failed: {child.own_reason}"
    return Failure(Cause.STEP, reason, child.quote, child.quote_withheld, child.exit_code)


async def keep_trying_async(attempt: Callable[[], Awaitable[T]]) -> T:
    """Like `retrying.keep_trying`, whose module must load without asyncio."""
    pauses = growing_pauses()
    while True:
        try:
            return await attempt()
        except Exception as error:
            await asyncio.sleep(pause_after(error, pauses))
