"""Drives a cycle: plan, work and review, until there is a proved branch or a question."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.agents.agent import roles
from actions.agents.agent.roles import Plan, Review
from actions.agents.cycle import board, briefs
from actions.agents.cycle.action import RolesLaunch
from actions.agents.cycle.parts import Round, label, put_aside
from actions.agents.cycle.repairs import Repairs
from actions.agents.cycle.role_runner import RoleRunner
from actions.agents.report import GapQuestion, OpenGap
from actions.base import atomic
from actions.base.durations import worded
from actions.base.errors import GitError
from actions.base.git import commit_named, git
from actions.driver.answers import InvalidAnswer
from actions.driver.asking import ask
from actions.driver.child_runs import ChildRuns, failure_of, with_children
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved
from actions.driver.own_run import say
from actions.driver.retrying import keep_trying
from actions.driver.vetting import cautions
from actions.driver.worktree import BRANCHES, Worktree
from store.cause import CHANGED_NOTHING, Cause
from store.report import Question, Report

_PLAN = "plan.json"
_ROUNDS_UNASKED = 1
_REVIEW = 1000
"""The review's position among the steps: after every part and repair."""


def drive(context: DriverContext, launch: RolesLaunch) -> Proved:
    return with_children(context, lambda children: run_cycle(children, launch))


async def run_cycle(children: ChildRuns, launch: RolesLaunch) -> Proved:
    return await Cycle(children, launch, await children.own_worktree(launch.action)).run()


class Cycle:
    def __init__(self, children: ChildRuns, launch: RolesLaunch, tree: Worktree) -> None:
        self._children = children
        self._context = children.context
        self._launch = launch
        self._role_runner = RoleRunner(children, launch)
        self._tree = tree

    @property
    def _cwd(self) -> Path:
        return self._tree.folder_for(self._launch.action.cwd)

    async def run(self) -> Proved:
        try:
            return await self._run()
        except BaseException as error:
            with suppress(Failure, GitError, OSError):
                self._tree.restore()
                if isinstance(error, Failure) and error.reason == CHANGED_NOTHING:
                    self._children.drop_an_empty_branch()  # A resume could only fail again.
            raise

    async def _run(self) -> Proved:
        plan, merged = await self._take_over()
        done = {position for position in merged if position <= roles.MOST_PARTS}
        vetting = self._children.vetting
        assert vetting is not None
        vetting.check_the_base()
        repairs = Repairs(self._role_runner, vetting, done=len(merged - done))
        plan = plan or await self._plan()
        if to_do := [part for part in plan.parts if part.number not in done]:
            await self._role_runner.enter("WORKING")
            await Round(self._role_runner, self._tree).work(to_do, done_before=len(done))
        proved, is_approved = await self._prove_and_review(plan, repairs)
        repairs.finish()
        say(f"proved on {self._tree.branch}")
        if not self._launch.action.proof.files:
            self._tree.tidy_up()
        if self._children.run.chat is None and not self._children.run.parent:
            self._context.report(Report(has_news=True))
            await self._role_runner.enter("COMPLETE")
        branch = self._tree.branch + ("" if is_approved else " (accepted with open gaps)")
        return Proved(branch, files=proved.files, shared=proved.shared)

    async def _take_over(self) -> tuple[Plan | None, set[int]]:
        """Return the plan of the run that this one resumes, and the parts that it has merged."""
        if (earlier := self._context.earlier_folder) is None:
            return None, set()
        left_by_a_kill = [*earlier.path.glob("part-*"), *earlier.path.glob("repair-*")]
        for place in left_by_a_kill:
            with suppress(GitError):
                branch = git(place, "branch", "--show-current")
                # One that was merged has no branch left, and stayed for what it left out.
                if branch.startswith(BRANCHES) and commit_named(self._tree.repository, branch):
                    left = str(place.relative_to(self._context.state_dir))
                    put_aside(replace(self._tree, place=left, branch=branch))
        plan, merged = None, []
        with suppress(FileNotFoundError, InvalidAnswer):
            self._keep(plan := roles.read_plan((earlier.path / _PLAN).read_text()))
            merged = await self._children.take_over(lambda step, _: bool(step.commit_id))
        self._children.rewind(self._tree, self._tree.head(), self._launch.action)
        return plan, {step.position for step in merged}

    async def _plan(self) -> Plan:
        await self._role_runner.enter("PLANNING")
        planner = await self._role_runner.play("planner", self._cwd, "", position=0)
        if planner.state != "completed":
            raise failure_of(planner)
        self._keep(plan := roles.read_plan(self._children.answer_of(planner)))
        for part in plan.parts:
            say(f"{label(part)}: {part.title}")
        return plan

    def _keep(self, plan: Plan) -> None:
        content = plan.model_dump_json(ensure_ascii=True).encode()
        keep_trying(atomic.write, self._context.folder.path / _PLAN, content)

    async def _prove_and_review(self, plan: Plan, repairs: Repairs) -> tuple[Proved, bool]:
        """Return the proof, and whether it was approved rather than accepted with gaps."""
        loops = 0
        while True:
            self._change()  # No proof is worth checking without one.
            proved = await repairs.prove(plan)
            if not (gaps := (await self._review(plan, repairs)).gaps):
                return proved, True
            loops += 1
            for gap in gaps:
                say(f"gap in part {gap.part} ({gap.kind}): {gap.cause} Fix: {gap.fix}")
            shared = self._role_runner.shared
            told = [OpenGap(g.part, g.kind, shared(g.fix), shared(g.cause)) for g in gaps]
            if loops <= _ROUNDS_UNASKED:
                title = self._role_runner.board.title
                await self._role_runner.tell(board.GapsFound(title, told, loops, _ROUNDS_UNASKED))
            elif await self._ask(told, loops) == "accept":
                text = "you accepted gaps that the review found"
                cautions.note(self._context, "gaps-accepted", text, quote=gaps[0].cause)
                return proved, False
            await self._role_runner.enter("WORKING")
            concerned = [part for part in plan.parts if part.number in {gap.part for gap in gaps}]
            await Round(self._role_runner, self._tree, gaps).work(concerned)

    def _change(self) -> str:
        base = self._context.progress.base or ""
        if not (change := git(self._tree.path, "diff-tree", "--patch", "-M", base, "HEAD")):
            raise Failure(Cause.NO_PROOF, CHANGED_NOTHING)
        return change

    async def _review(self, plan: Plan, repairs: Repairs) -> Review:
        await self._role_runner.enter("REVIEWING")
        story = repairs.failures, repairs.done, self._context.progress
        brief = briefs.for_reviewer(plan, self._change(), *story)
        reviewer = await self._role_runner.play("reviewer", self._cwd, brief, _REVIEW)
        if reviewer.state != "completed":
            raise failure_of(reviewer)
        review = roles.read_review(self._children.answer_of(reviewer))
        if any(not 1 <= gap.part <= len(plan.parts) for gap in review.gaps):
            raise Failure(Cause.NO_PROOF, "no valid review: it names an unknown part")
        return review

    async def _ask(self, gaps: list[OpenGap], loops: int) -> str:
        within = self._launch.action.answer_within
        silence = Failure(Cause.UNANSWERED, f"gaps remain, and no answer came in {worded(within)}")
        found = GapQuestion(gaps, loops)
        question = Question("gap", ["again", "accept", "stop"], extra=found.extra)
        return await ask(self._context, question, within, silence)
