"""What a driver needs to run other runs: start them, wait for them, and ask the operator."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from actions import clock, keepers, notices, questions, waiting, watchdog
from actions.driver.assignment import Assignment, Failure, say
from actions.driver.child import told_to_stop
from actions.driver.worktree import Worktree, repository_of
from actions.job import Job, Request
from actions.keeper import files
from actions.refusal import Refusal
from actions.runner import Runner
from store import outbox, runs, steps
from store.database import open_store
from store.runs import Run
from store.steps import Step

PATCH = "unproved.patch"

_LOOK_AGAIN = 0.1


class Conductor:
    def __init__(self, assignment: Assignment, runner: Runner, run: Run) -> None:
        self.assignment = assignment
        self.runner = runner
        self.store = runner.store
        self.run = run

    async def start(self, job: Job) -> Run:
        """If the action is under way for someone else, wait for our turn."""
        request = Request("step", parent=self.run.number)
        while True:
            stop_if_told()
            try:
                triggered = await self.runner.start(job, request)
            except Refusal as refusal:
                raise Failure("step", f"{job.name} could not start: {refusal.cause}") from None
            if triggered.is_new:
                say(f"{triggered.run.run_id} started")
                return triggered.run
            say(f"waiting for {triggered.run.run_id}")
            async for _ in waiting.following(self.runner, triggered.run):
                stop_if_told()

    async def wait(self, child: Run) -> Run:
        async for latest in waiting.following(self.runner, child):
            child = latest
            if told_to_stop.is_set():
                keepers.ask(self.assignment.folder_of(child.number), files.CANCEL)
        self.runner.keepers.reap()
        say(f"{child.run_id} {child.state}")
        return child

    def answer_of(self, child: Run) -> str:
        """What an agent answered or a command reported, or else the run's artifact."""
        answer = self.assignment.folder_of(child.number).answer()
        return (child.artifact or "") if answer is None else answer

    async def ask(
        self, kind: str, options: Sequence[str], if_unanswered: Failure, **facts: Any
    ) -> str:
        """Put a question to the operator. The last of the options cancels the run."""
        patience = self.assignment.job.action.answer_within
        question = {"id": f"{time.monotonic_ns():x}", "kind": kind, "options": [*options], **facts}
        question["until"] = clock.now().at + patience
        say(f"waiting for an answer: runvigil answer {self.run.run_id} {'|'.join(options)}")
        await self.report(question=question)
        notice = notices.about(self.run, notices.QUESTION, clock.now().at, question["id"])
        async with self.store.write() as tx:
            await outbox.post(tx, replace(notice, chat=self.run.chat, topic=self.run.topic))
        give_up = time.monotonic() + patience
        while (answer := questions.answer_to(self.assignment.folder, question["id"])) is None:
            stop_if_told()
            if time.monotonic() > give_up:
                questions.leave_answer(self.assignment.folder, question["id"], questions.TOO_LATE)
            await asyncio.sleep(_LOOK_AGAIN)
        await self.report(question=None)
        if answer not in options:
            raise if_unanswered
        if answer == options[-1]:
            raise Failure("cancelled", None)
        return answer

    async def report(self, **news: object) -> None:
        """Progress that the store takes in at once, so that it also outlasts a power cut."""
        self.assignment.report(**news)
        latest = await runs.by_number(self.store.read, self.run.number) or self.run
        self.run = (await watchdog.settle_one(self.store, latest, convict=False)).run

    async def note(self, step: Step) -> Step:
        async with self.store.write() as tx:
            await steps.put(tx, step)
        return step

    async def earlier(self) -> Run | None:
        resumes = self.assignment.job.resumes
        return await runs.by_number(self.store.read, resumes.run) if resumes else None

    async def own_worktree(self) -> Worktree:
        """A new one on a new branch, or that of the run which this one resumes."""
        assignment, earlier = self.assignment, await self.earlier()
        known = earlier.details if earlier else {}
        if "worktree" in known:
            await self.report(
                resumable=True, **{k: known[k] for k in ("worktree", "branch", "base")}
            )
        repository = repository_of(assignment.job.action.cwd)
        if "worktree" in known:
            return Worktree(repository, assignment.state_dir / known["worktree"], known["branch"])
        tree = Worktree.create(repository, assignment.folder.path / "worktree", self.run.run_id)
        place = str(tree.path.relative_to(assignment.state_dir))
        await self.report(resumable=True, worktree=place, branch=tree.branch, base=tree.head())
        return tree

    def rewind(self, tree: Worktree, commit: str) -> None:
        patch = self.assignment.folder.path / PATCH
        if tree.rewind(commit, patch):
            say(f"what was not proved is saved in {patch.relative_to(self.assignment.state_dir)}")


@asynccontextmanager
async def conducting(assignment: Assignment) -> AsyncIterator[Conductor]:
    """However the driver ends, no child of its goes on unwatched."""
    async with open_store(assignment.state_dir) as store:
        run = await runs.by_number(store.read, int(assignment.folder.path.name))
        assert run is not None
        conductor = Conductor(assignment, Runner(store, assignment.spec.limits), run)
        try:
            yield conductor
        finally:
            told_to_stop.set()
            await asyncio.gather(
                *map(conductor.wait, await runs.open_children(store.read, run.number))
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
