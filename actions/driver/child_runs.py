"""What a driver needs to run other runs: start them, wait for them, and ask the operator."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

from actions.base import clock
from actions.base.branch import branch_of
from actions.catalogue.launch import Launch, Request
from actions.driver.child import told_to_stop
from actions.driver.context import DriverContext, Failure, say
from actions.driver.trouble import outlast_async
from actions.driver.worktree import Worktree, repository_of
from actions.keeper import files
from actions.runs import launcher, notices, questions, reconciler, recovery, waiting
from actions.runs.runner import Runner
from store import outbox, runs, steps
from store.database import Writer, open_store
from store.runs import Run
from store.steps import Step

PATCH = "unproved.patch"

_LOOK_AGAIN = 0.1

T = TypeVar("T")


class ChildRuns:
    def __init__(self, context: DriverContext, runner: Runner, run: Run) -> None:
        self.context = context
        self.runner = runner
        self.store = runner.store
        self.run = run

    async def start(self, launch: Launch) -> Run:
        stop_if_told()
        launch = replace(
            launch, branch=branch_of(launch.action.cwd)
        )  # As the steps before have left it.
        request = Request("step", f"step {uuid.uuid4()}", parent=self.run.number, queues=True)
        child = (await self.patiently(lambda: self.runner.start_soon(launch, request))).run
        say(f"waiting for {child.waiting_for}" if child.waiting_for else f"{child.run_id} started")
        return child

    async def wait(self, child: Run) -> Run:
        async def follow() -> Run:
            async for _ in waiting.following(self.runner, child):
                if told_to_stop.is_set():
                    launcher.ask(self.context.folder_of(child.number), files.CANCEL)
            # Its end is recorded before its parent's can be, or it would be told by itself.
            latest = await self._latest(child)
            return (await reconciler.reconcile_one(self.store, latest, mark_failed=True)).run

        ended = await self.patiently(follow)
        self.runner.launcher.reap()
        say(f"{ended.run_id} {ended.state}")
        return ended

    async def patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async def on_the_store_in_place() -> T:
            await recovery.reconnect(self.store)
            return await attempt()

        return await outlast_async(on_the_store_in_place)

    async def commit(self, change: Callable[[Writer], Awaitable[object]]) -> None:
        async def attempt() -> None:
            async with self.store.write() as tx:
                await change(tx)

        await self.patiently(attempt)

    def answer_of(self, child: Run) -> str:
        """What an agent answered or a command reported, or else the run's artifact."""
        answer = self.context.folder_of(child.number).answer()
        return (child.artifact or "") if answer is None else answer

    async def ask(
        self, kind: str, options: Sequence[str], if_unanswered: Failure, **facts: Any
    ) -> str:
        """Put a question to the operator. The last of the options cancels the run."""
        timeout = self.context.launch.action.answer_within
        question = {"id": f"{time.monotonic_ns():x}", "kind": kind, "options": [*options], **facts}
        question["until"] = clock.now().at + timeout
        say(f"waiting for an answer: runvigil answer {self.run.run_id} {'|'.join(options)}")
        await self.report(question=question)
        notice = notices.about(self.run, notices.QUESTION, clock.now().at, question["id"])
        notice = replace(notice, chat=self.run.chat, topic=self.run.topic)
        await self.commit(lambda tx: outbox.post(tx, notice))
        give_up = time.monotonic() + timeout
        while (answer := questions.answer_to(self.context.folder, question["id"])) is None:
            stop_if_told()
            if time.monotonic() > give_up:
                questions.leave_answer(self.context.folder, question["id"], questions.TOO_LATE)
            await asyncio.sleep(_LOOK_AGAIN)
        await self.report(question=None)
        if answer not in options:
            raise if_unanswered
        if answer == options[-1]:
            raise Failure("cancelled", None)
        return answer

    async def report(self, **news: object) -> None:
        """Progress that the store takes in at once, so that it also outlasts a power cut."""

        async def take_in() -> Run:
            self.context.write_progress()
            latest = await self._latest(self.run)
            return (await reconciler.reconcile_one(self.store, latest, mark_failed=False)).run

        self.context.report(**news)
        self.run = await self.patiently(take_in)

    async def note(self, step: Step) -> Step:
        await self.commit(lambda tx: steps.put(tx, step))
        return step

    async def earlier(self) -> Run | None:
        resumes = self.context.launch.resumes
        return await runs.by_number(self.store.read, resumes.run) if resumes else None

    async def own_worktree(self) -> Worktree:
        """A new one on a new branch, or that of the run which this one resumes."""
        context, earlier = self.context, await self.earlier()
        known = earlier.details if earlier else {}
        if "worktree" in known:
            await self.report(
                resumable=True, **{k: known[k] for k in ("worktree", "branch", "base")}
            )
        repository = repository_of(context.launch.action.cwd)
        if "worktree" in known:
            return Worktree(repository, context.folder, known["worktree"], known["branch"])
        tree = Worktree.create(repository, context.folder, "worktree", self.run.run_id)
        await self.report(resumable=True, worktree=tree.place, branch=tree.branch, base=tree.head())
        return tree

    async def _latest(self, run: Run) -> Run:
        return await runs.by_number(self.store.read, run.number) or run

    def rewind(self, tree: Worktree, commit: str) -> None:
        patch = self.context.folder.path / PATCH
        if tree.rewind(commit, patch):
            say(f"what was not proved is saved in {patch.relative_to(self.context.state_dir)}")


@asynccontextmanager
async def child_runs(context: DriverContext) -> AsyncIterator[ChildRuns]:
    """However the driver ends, no child of its goes on unwatched."""
    async with AsyncExitStack() as stack:
        store = await outlast_async(
            lambda: stack.enter_async_context(open_store(context.state_dir))
        )
        await outlast_async(lambda: recovery.take_up_the_latest(store))
        run = await runs.by_number(store.read, context.folder.number)
        assert run is not None
        children = ChildRuns(context, Runner(store, context.spec.limits), run)
        try:
            yield children
        finally:
            told_to_stop.set()
            await asyncio.gather(
                *map(children.wait, await runs.open_children(store.read, run.number))
            )


def stop_if_told() -> None:
    if told_to_stop.is_set():
        raise Failure("stopped", "it was told to stop")


def failure_of(child: Run) -> Failure:
    """The child's own reason, with its words as quotable as they were."""
    if child.state == "cancelled":
        return Failure("step", f"{child.run_id} was cancelled")
    reason = f"{child.run_id} failed: {child.own_reason}"
    return Failure("step", reason, child.quote, child.quote_withheld, child.exit_code)
