"""Drives a cycle: plan, work and review, until there is a proved branch or a question."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from actions.base import atomic
from actions.base.clock import worded
from actions.base.git import GitError, git
from actions.driver.answers import Misshapen
from actions.driver.child_runs import Conductor, conducting, failure_of
from actions.driver.context import Assignment, Failure, Proved, say
from actions.driver.proof import Prover
from actions.driver.trouble import outlast
from actions.driver.worktree import BRANCHES, Worktree
from actions.kinds.agent import roles
from actions.kinds.agent.roles import Plan, Review
from actions.kinds.cycle import board, briefs
from actions.kinds.cycle.parts import Round, label, put_aside
from actions.kinds.cycle.role_runner import Troupe
from store import steps

_PLAN = "plan.json"
_ROUNDS_UNASKED = 1


async def drive(assignment: Assignment) -> Proved:
    async with conducting(assignment) as conductor:
        return await Cycle(conductor, await conductor.own_worktree()).run()


class Cycle:
    def __init__(self, conductor: Conductor, tree: Worktree) -> None:
        self._conductor = conductor
        self._assignment = conductor.assignment
        self._job = conductor.assignment.job
        self._troupe = Troupe(conductor)
        self._tree = tree

    @property
    def _cwd(self) -> Path:
        return self._tree.folder_for(self._job.action.cwd)

    async def run(self) -> Proved:
        plan, done = await self._take_over()
        prover = Prover(self._assignment, self._job.action.model_copy(update={"cwd": self._cwd}))
        plan = plan or await self._plan()
        if to_do := [part for part in plan.parts if part.number not in done]:
            await self._troupe.enter("WORKING")
            await Round(self._troupe, self._tree).work(to_do, done_before=len(done))
        is_approved = await self._review_and_mend(plan)
        await self._prove(prover)
        say(f"proved on {self._tree.branch}")
        self._tree.release(keep_files=bool(self._job.action.proof.files))
        if self._conductor.run.chat is None:  # Otherwise its result says so.
            await self._troupe.enter("COMPLETE")
        return Proved(self._tree.branch + ("" if is_approved else " (accepted with open gaps)"))

    async def _take_over(self) -> tuple[Plan | None, set[int]]:
        """Of the run that this one resumes: its plan, and the parts that it has merged."""
        if self._job.resumes is None:
            return None, set()
        self._conductor.rewind(self._tree, self._tree.head())
        earlier, read = self._job.resumes.run, self._conductor.store.read
        for place in self._assignment.folder_of(earlier).path.glob("part-*"):  # After a kill.
            with suppress(GitError):
                branch = git(place, "branch", "--show-current")
                if branch.startswith(BRANCHES):
                    left = str(place.relative_to(self._assignment.state_dir))
                    put_aside(replace(self._tree, place=left, branch=branch))
        with suppress(FileNotFoundError, Misshapen):
            plan = roles.read_plan((self._assignment.folder_of(earlier).path / _PLAN).read_text())
            self._keep(plan)
            merged = [step for step in await steps.of(read, earlier) if step.commit_id]
            for step in merged:
                await self._conductor.note(replace(step, run=self._conductor.run.number))
            return plan, {step.position for step in merged}
        return None, set()

    async def _plan(self) -> Plan:
        await self._troupe.enter("PLANNING")
        planner = await self._troupe.play("planner", self._cwd, "", position=0)
        if planner.state != "completed":
            raise failure_of(planner)
        self._keep(plan := roles.read_plan(self._conductor.answer_of(planner)))
        for part in plan.parts:
            say(f"{label(part)}: {part.title}")
        return plan

    def _keep(self, plan: Plan) -> None:
        content = plan.model_dump_json(ensure_ascii=True).encode()
        outlast(lambda: atomic.write(self._assignment.folder.path / _PLAN, content))

    async def _review_and_mend(self, plan: Plan) -> bool:
        """Return True once approved, or False if the operator accepts the gaps."""
        loops = 0
        while gaps := (await self._review(plan)).gaps:
            loops += 1
            for gap in gaps:
                say(f"gap in part {gap.part} ({gap.kind}): {gap.cause} Fix: {gap.fix}")
            told = [
                {"part": g.part, "kind": g.kind, "fix": self._troupe.shared(g.fix)} for g in gaps
            ]
            if loops <= _ROUNDS_UNASKED:
                await self._troupe.tell(board.GAP, gaps=told, loop=loops)
            elif await self._ask(told, loops) == "accept":
                return False
            await self._troupe.enter("WORKING")
            concerned = [part for part in plan.parts if part.number in {gap.part for gap in gaps}]
            await Round(self._troupe, self._tree, gaps).work(concerned)
        return True

    async def _review(self, plan: Plan) -> Review:
        base = self._assignment.progress.base or ""
        if not (change := git(self._tree.path, "diff-tree", "--patch", "-M", base, "HEAD")):
            raise Failure("no proof", "no proof: its workers changed nothing")
        await self._troupe.enter("REVIEWING")
        brief = briefs.for_reviewer(plan, change)
        reviewer = await self._troupe.play("reviewer", self._cwd, brief, len(plan.parts) + 1)
        if reviewer.state != "completed":
            raise failure_of(reviewer)
        review = roles.read_review(self._conductor.answer_of(reviewer))
        if any(not 1 <= gap.part <= len(plan.parts) for gap in review.gaps):
            raise Failure("no proof", "no valid review: it names an unknown part")
        return review

    async def _ask(self, gaps: list[dict[str, Any]], loops: int) -> str:
        within = worded(self._job.action.answer_within)
        silence = Failure("unanswered", f"gaps remain, and no answer came in {within}")
        options = ("again", "accept", "stop")
        return await self._conductor.ask("gap", options, silence, gaps=gaps, loop=loops)

    async def _prove(self, prover: Prover) -> None:
        try:
            prover.prove()
        except Failure as failure:
            await self._conductor.report(phase="diagnosing its failed proof")
            await self._troupe.tell(board.PROOF_FAILED, reason=failure.reason)
            await self._troupe.diagnose(
                "the proof", failure.reason, self._assignment.folder, self._cwd
            )
            raise
