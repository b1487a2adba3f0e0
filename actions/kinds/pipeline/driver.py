"""Drives a pipeline: each step is a run of its own, and starts once the one before is proved."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.base.durations import worded
from actions.base.errors import GitError
from actions.base.git import commit_named
from actions.base.masking import mask
from actions.catalogue.launch import Launch, Resumption
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import own_branch, setup
from actions.driver.asking import ask
from actions.driver.child_runs import ChildRuns, failure_of, with_children
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved, Skipped
from actions.driver.proof import Prover
from actions.driver.retrying import keep_trying
from actions.driver.vetting import cautions
from actions.driver.worktree import Worktree, start_of
from actions.kinds.pipeline.action import PipelineLaunch
from actions.kinds.pipeline.clean_up import cleaning_up
from store.cause import Cause
from store.report import Caution, Question, Report
from store.runs import Run
from store.steps import Step

_QUOTED_OF_AN_ARTIFACT = 20_000


def drive(context: DriverContext, launch: PipelineLaunch) -> Proved:
    return with_children(context, lambda children: Pipeline(children, launch).run())


class Pipeline:
    def __init__(self, children: ChildRuns, launch: PipelineLaunch) -> None:
        self._children = children
        self._context = children.context
        self._launch = launch
        self._tree: Worktree | None = None
        self._vetting = own_branch.vetting_in_its_host(self._context)
        self._accepted: list[Caution] = []
        self._done: list[Run] = []
        self._unfinished: Run | None = None

    @property
    def _cwd(self) -> Path:
        cwd = self._launch.action.cwd
        return self._tree.folder_for(cwd) if self._tree and self._moves_in(self._launch) else cwd

    @property
    def _keys(self) -> WorktreeKeys:
        return self._launch.worktree_keys or self._launch.action

    def _moves_in(self, launch: Launch) -> bool:
        """Whether a launch works in the worktree.

        If only a step asked for the worktree, launches outside its repository stay where they are.
        """
        is_inside = self._tree and self._tree.place_of(launch.action.cwd)
        return self._launch.action.worktree or bool(is_inside)

    async def run(self) -> Proved:
        plan = await self._plan()
        resumes = self._launch.resumes
        if self._launch.action.worktree or (
            self._launch.worktree_keys and resumes and resumes.branch
        ):
            await self._enter_the_worktree(plan)
        # A clean-up may undo a step, which a resumed run would then take for done.
        is_resumable = self._tree is not None or not self._launch.clean_ups
        await self._children.report(Report(resumable=is_resumable))
        clean_ups = list(zip(plan, self._launch.steps, strict=True))[self._launch.first_clean_up :]
        try:
            async with cleaning_up(self._children, clean_ups, self._prepared):
                proved = await self._take_the_steps(plan[: self._launch.first_clean_up])
        except Skipped:  # It raises no alert, so nobody would come to discard its worktree.
            has_news = self._children.has_commits
            await self._children.report(Report(resumable=False, has_news=has_news))
            if self._tree and not self._leaves_files(len(self._done)):
                self._tree.tidy_up(is_an_agents=self._launch.needs_vetting)
                if not resumes:  # Or the branch is also the earlier run's, whose alert offers it.
                    self._children.drop_an_empty_branch()
            raise
        if self._tree and not self._leaves_files(len(self._launch.steps)):
            self._tree.tidy_up(is_an_agents=self._launch.needs_vetting)
        last = self._done[-1]
        return proved if proved.artifact else Proved(last.artifact, last.artifact_matched)

    def _leaves_files(self, steps_done: int) -> bool:
        launches = (self._launch, *self._launch.steps[:steps_done]) if steps_done else ()
        return any(launch.action.proof.files for launch in launches)

    async def _take_the_steps(self, plan: list[Step]) -> Proved:
        if self._vetting:
            self._vetting.check_the_base()
        prover = self._prover()
        for step, launch in list(zip(plan, self._launch.steps, strict=False))[len(self._done) :]:
            if launch.action.has_a_worktree and not self._tree:
                await self._make_the_worktree()
                if self._vetting:
                    self._vetting.check_the_base()
                prover = self._prover() if self._moves_in(self._launch) else prover
            await self._take(step, launch)
        for child in self._done:
            prover.hear(f"{child.artifact or ''}\n".encode())
        proved = prover.prove()
        self._doubt_its_test_steps(proved_by=self._launch.action.proof.command)
        return proved

    def _prover(self) -> Prover:
        action = self._launch.action.model_copy(update={"cwd": self._cwd})
        if not (vetting := self._vetting):
            return Prover(self._context.own_run, action)
        return Prover(self._context.own_run, action, verify=vetting.verifier(vetting.tree.snapshot))

    async def _plan(self) -> list[Step]:
        """Record all the steps. A resumed run takes over those that were completed."""
        names, last = [launch.name for launch in self._launch.steps], self._launch.first_clean_up

        def is_next(step: Step, child: Run | None) -> bool:
            follows_on = step.position == len(self._done) and not self._unfinished
            if not (child and follows_on and names[step.position : last][:1] == [step.name]):
                return False
            if child.state == "completed":
                self._done.append(child)
            else:
                self._unfinished = child
            return True

        taken, number = await self._children.take_over(is_next), self._children.run.number
        rest = [
            Step(number, place, name, is_a_clean_up=place >= last)
            for place, name in enumerate(names)
        ][len(taken) :]
        await self._children.note(*rest)
        return [*taken, *rest]

    async def _make_the_worktree(self) -> Worktree:
        self._tree = await self._children.own_worktree(self._keys)
        self._vetting = self._children.vetting
        return self._tree

    def _moved_in(self, tree: Worktree, launch: Launch) -> Launch:
        return tree.move_in(
            launch, self._cwd, own_branch.as_a_host(self._context, tree, self._keys)
        )

    async def _enter_the_worktree(self, plan: list[Step]) -> None:
        tree = await self._make_the_worktree()
        if self._launch.resumes:
            commit = await self._last_proved_commit(tree, plan)
            self._children.rewind(tree, commit, self._keys)
            if self._unfinished and not self._launch.steps[len(self._done)].branches_off:
                self._unfinished = None
        for launch in filter(self._moves_in, self._launch.steps):
            self._moved_in(tree, launch)  # One that cannot be is refused before any has run.

    async def _last_proved_commit(self, tree: Worktree, plan: list[Step]) -> str:
        if tree.has_moved_on():
            return tree.head()
        tree.reopen()
        while self._done:
            last = plan[len(self._done) - 1]
            with suppress(Failure, GitError):  # It was stopped at its commit, or just before.
                last = last if last.commit_id else await self._commit(last, self._done[-1])
            if last.commit_id:
                return last.commit_id
            self._done.pop()
        # With nothing proved, the branch starts anew, from whatever the owner has fixed since.
        base = start_of(tree.repository, self._keys)
        await self._children.report(Report(base=base))
        return base

    async def _take(self, step: Step, launch: Launch) -> None:
        phase = f"{launch.name}, step {step.position + 1} of {self._launch.first_clean_up}"
        await self._children.report(Report(phase=phase))
        self._children.limits.check_the_budget()
        self._doubt_its_test_steps()
        await self._ask_about_the_cautions(launch)
        if launch.action.confirm and not self._launch.is_confirmed:
            await self._confirm(launch)
        prepared, self._unfinished = keep_trying(self._prepared, launch), None
        child = await self._children.take(prepared, step)
        if child.was_skipped:  # The later steps build on what it has not done.
            raise Skipped(child.exit_code)
        try:
            if child.state != "completed":
                raise failure_of(child)
            await self._commit(step, child)
        except (Failure, GitError):
            self._note_the_failed_work(step, child)
            raise
        self._done.append(child)
        if self._tree:
            setup.bring_up_to_date(self._tree, self._keys)

    def _note_the_failed_work(self, step: Step, child: Run) -> None:
        if child.state == "completed":
            self._children.could_not_merge(step)
        if not (self._tree and self._vetting):
            return
        self._vetting.has_offended |= child.cause == Cause.FORBIDDEN_CHANGE
        tree, branch = self._tree, child.report.branch  # Only a cycle has one of its own.
        with suppress(Failure, GitError):
            work = commit_named(tree.repository, branch) if branch else tree.snapshot()
            self._children.unmerged += filter(None, [work])

    def _doubt_its_test_steps(self, proved_by: list[str] | None = None) -> None:
        """Doubt the steps that have run tests after an agent, unless a proof ran the same."""
        agent, unchecked = None, []
        for launch in self._launch.steps[: len(self._done)]:
            if launch.needs_vetting:
                agent = launch
            elif agent and launch.seems_to_run_tests:
                is_proved = launch.action.argv in (agent.action.proof.command, proved_by)
                unchecked += [] if is_proved else [launch]
        if self._vetting and unchecked:
            self._vetting.doubt_the_test_steps(unchecked)

    async def _ask_about_the_cautions(self, launch: Launch) -> None:
        """No confirmation that was given in advance covers this, since nobody knew of it then."""
        found = self._context.progress.cautions or ()
        doubts = [each for each in found if each.kind in cautions.DOUBTS_THE_PROOF]
        if new := [each for each in doubts if each not in self._accepted]:
            within = self._launch.action.answer_within
            why = f"it stopped at {new[0].kind}, and no answer came in {worded(within)}"
            question = Question("caution", ["yes", "no"], action=launch.name)
            await ask(self._context, question, within, Failure(Cause.UNCONFIRMED, why))
            self._accepted += new

    async def _confirm(self, launch: Launch) -> None:
        within, name = self._launch.action.answer_within, launch.name
        silence = Failure(Cause.UNCONFIRMED, f"{name} was not confirmed within {worded(within)}")
        digest = self._launch.digests.get(name)
        question = Question("step", ["yes", "no"], action=name, digest=digest)
        await ask(self._context, question, within, silence)

    def _prepared(self, launch: Launch) -> Launch:
        if self._tree and self._moves_in(launch):
            launch = self._moved_in(self._tree, launch)
        # With no worktree to rewind, the step answers for what its last attempt changed too.
        unfinished = self._unfinished
        secrets = [secret for step in self._launch.steps for secret in step.secrets]
        # Masked, since a step may well publish them.
        done = zip(self._launch.steps, self._done, strict=False)  # An action may have been renamed.
        artifacts = {step.name: mask(self._children.answer_of(run), secrets) for step, run in done}
        resumes = Resumption(unfinished.number) if unfinished else None
        if unfinished and launch.branches_off:
            goes_on = unfinished.action == launch.name and unfinished.can_be_resumed
            resumes = launch.resuming(unfinished).resumes if goes_on else None
        return replace(
            launch.as_a_step(_quoted(artifacts)),
            resumes=resumes,
            environment=launch.environment | {"RUNVIGIL_ARTIFACTS": str(self._lay_out(artifacts))},
        )

    def _lay_out(self, artifacts: dict[str, str]) -> Path:
        folder = self._context.folder.path / "artifacts"
        folder.mkdir(exist_ok=True)
        for action, text in artifacts.items():
            (folder / action).write_text(text, "utf-8")
        return folder

    async def _commit(self, step: Step, child: Run) -> Step:
        is_in_ours = self._tree and child.report.repository == str(self._tree.repository)
        if self._tree and is_in_ours and (branch := child.report.branch):  # A cycle's.
            self._tree.merge(replace(self._tree, branch=branch))
        if self._vetting:
            self._vetting.inspect(self._vetting.tree.snapshot())
        if not self._tree:
            return step
        message = f"{step.name}\n\nProved by run {child.run_id} of {self._children.run.run_id}."
        step = replace(step, child=child.number, commit_id=self._tree.commit(message))
        await self._children.note(step)
        return step


def _quoted(artifacts: dict[str, str]) -> str:
    return "".join(
        f"\n\n## What the earlier step {action} left\n\n{text[:_QUOTED_OF_AN_ARTIFACT]}"
        for action, text in artifacts.items()
        if text
    )
