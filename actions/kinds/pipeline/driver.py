"""Drives a pipeline: each step is a run of its own, and starts once the one before is proved."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.base.clock import worded
from actions.base.git import GitError, git
from actions.base.masking import mask
from actions.catalogue.launch import Job, Resumption
from actions.driver.child_runs import Conductor, conducting, failure_of
from actions.driver.context import Assignment, Failure, Proved
from actions.driver.proof import Prover
from actions.driver.trouble import outlast
from actions.driver.worktree import Worktree
from store import steps
from store.database import Writer
from store.runs import Run
from store.steps import Step

_QUOTED_OF_AN_ARTIFACT = 20_000


async def drive(assignment: Assignment) -> Proved:
    async with conducting(assignment) as conductor:
        return await Pipeline(conductor).run()


class Pipeline:
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._assignment = conductor.assignment
        self._job = conductor.assignment.job
        self._tree: Worktree | None = None
        self._done: list[Run] = []
        self._unfinished: Run | None = None

    @property
    def _cwd(self) -> Path:
        cwd = self._job.action.cwd
        return self._tree.folder_for(cwd) if self._tree else cwd

    async def run(self) -> Proved:
        plan = await self._plan()
        if self._job.action.worktree:
            await self._enter_the_worktree(plan)
        await self._conductor.report(resumable=True)
        prover = Prover(self._assignment, self._job.action.model_copy(update={"cwd": self._cwd}))
        for step, job in list(zip(plan, self._job.steps, strict=True))[len(self._done) :]:
            await self._take(step, job)
        for child in self._done:
            prover.hear(f"{child.artifact or ''}\n".encode())
        proved = prover.prove()
        if self._tree:
            jobs = (self._job, *self._job.steps)
            self._tree.release(keep_files=any(job.action.proof.files for job in jobs))
        last = self._done[-1]
        return proved if proved.artifact else Proved(last.artifact, last.artifact_matched)

    async def _plan(self) -> list[Step]:
        """All the steps, of which a resumed run takes over those that were completed."""
        store, number = self._conductor.store, self._conductor.run.number
        plan = [Step(number, place, job.name) for place, job in enumerate(self._job.steps)]
        resumes = self._job.resumes
        before = await steps.with_children(store.read, resumes.run) if resumes else []
        for step, (earlier, child) in zip(plan, before, strict=False):
            if earlier.name != step.name or child is None:
                break
            plan[step.position] = replace(earlier, run=number)
            if child.state != "completed":
                self._unfinished = child
                break
            self._done.append(child)

        async def put(tx: Writer) -> None:
            for step in plan:
                await steps.put(tx, step)

        await self._conductor.commit(put)
        return plan

    async def _enter_the_worktree(self, plan: list[Step]) -> None:
        tree = self._tree = await self._conductor.own_worktree()
        if self._job.resumes:
            self._conductor.rewind(tree, await self._last_proved_commit(tree, plan))
            self._unfinished = None
        for job in self._job.steps:
            tree.move_in(job, self._cwd)  # One that cannot be is refused before any has run.

    async def _last_proved_commit(self, tree: Worktree, plan: list[Step]) -> str:
        while self._done:
            last = plan[len(self._done) - 1]
            with suppress(Failure, GitError):  # It was stopped at its commit, or just before.
                last = last if last.commit_id else await self._commit(last, self._done[-1])
            if last.commit_id:
                return last.commit_id
            self._done.pop()
        # With nothing proved, the branch starts anew, from whatever the owner has mended since.
        await self._conductor.report(base=(base := git(tree.repository, "rev-parse", "HEAD")))
        return base

    async def _take(self, step: Step, job: Job) -> None:
        await self._conductor.report(
            phase=f"{job.name}, step {step.position + 1} of {len(self._job.steps)}"
        )
        if job.action.confirm and not self._job.is_confirmed:
            await self._confirm(job)
        child = await self._conductor.start(outlast(self._prepared, job))
        self._unfinished = None
        step = await self._conductor.note(replace(step, child=child.number))
        child = await self._conductor.wait(child)
        if child.state != "completed":
            raise failure_of(child)
        await self._commit(step, child)
        self._done.append(child)

    async def _confirm(self, job: Job) -> None:
        within = worded(self._job.action.answer_within)
        silence = Failure("unconfirmed", f"{job.name} was not confirmed within {within}")
        await self._conductor.ask(
            "step", ("yes", "no"), silence, action=job.name, digest=job.digest
        )

    def _prepared(self, job: Job) -> Job:
        if self._tree:
            job = self._tree.move_in(job, self._cwd)
        # With no worktree to rewind, the step answers for what its last attempt changed too.
        unfinished = self._unfinished
        secrets = [secret for step in self._job.steps for secret in step.secrets]
        # Masked, since a step may well publish them.
        artifacts = {c.action: mask(self._conductor.answer_of(c), secrets) for c in self._done}
        return replace(
            job,
            resumes=Resumption(unfinished.number) if unfinished else None,
            prompt=job.prompt and job.prompt + _quoted(artifacts),
            environment=job.environment | {"RUNVIGIL_ARTIFACTS": str(self._lay_out(artifacts))},
        )

    def _lay_out(self, artifacts: dict[str, str]) -> Path:
        folder = self._assignment.folder.path / "artifacts"
        folder.mkdir(exist_ok=True)
        for action, text in artifacts.items():
            (folder / action).write_text(text, "utf-8")
        return folder

    async def _commit(self, step: Step, child: Run) -> Step:
        if not self._tree:
            return step
        message = f"{step.name}\n\nProved by run {child.run_id} of {self._conductor.run.run_id}."
        return await self._conductor.note(replace(step, commit_id=self._tree.commit(message)))


def _quoted(artifacts: dict[str, str]) -> str:
    return "".join(
        f"\n\n## What the earlier step {action} left\n\n{text[:_QUOTED_OF_AN_ARTIFACT]}"
        for action, text in artifacts.items()
        if text
    )
