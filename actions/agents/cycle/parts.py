"""One round of a cycle's work: each part in a worktree of its own, merged when it is proved."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from actions.agents.agent.roles import MOST_PARTS, Gap, Part
from actions.agents.cycle import briefs
from actions.agents.cycle.role_runner import RoleRunner
from actions.agents.cycle.routing.rules import Tier, TierName
from actions.agents.report import AgentReport
from actions.base import clock
from actions.base.errors import GitError
from actions.driver.child_runs import failure_of
from actions.driver.outcome import Failure, git_failure, stop_if_told
from actions.driver.own_branch import as_a_host
from actions.driver.own_run import say
from actions.driver.setup import set_up
from actions.driver.setup_files import SetupFiles
from actions.driver.worktree import Worktree
from actions.runs import output
from store.cause import Cause
from store.runs import Run
from store.steps import Step

_SHOWN_TO_THE_DEBUGGER = 20_000


class Repair(Part):
    """Work on a failed proof. Its number comes after any that a plan can have."""

    @classmethod
    def numbered(cls, count: int, brief: str) -> "Repair":
        title, number = "Make the proof hold", MOST_PARTS + count
        return cls(number=number, title=title, instructions=brief, acceptance=[], depends_on=[])


def label(part: Part) -> str:
    is_a_repair = isinstance(part, Repair)
    return f"repair {part.number - MOST_PARTS}" if is_a_repair else f"part {part.number}"


def put_aside(own: Worktree) -> None:
    """Leave a part's unproved work on its branch. What cannot be committed stays where it is."""
    with suppress(GitError, Failure):
        if SetupFiles.of(own.path).is_half_made:  # No worker has begun.
            own.restore()
        own.save(f"{own.path.name}, not proved")
        own.tidy_up()


class Round:
    def __init__(self, role_runner: RoleRunner, tree: Worktree, gaps: Sequence[Gap] = ()) -> None:
        self._role_runner = role_runner
        self._children = role_runner.children
        self._tree = tree
        self._gaps = gaps
        self._turn = asyncio.Semaphore(role_runner.launch.action.parallel)
        self._failures: dict[int, Failure] = {}
        self._skipped: list[int] = []

    async def work(self, parts: Sequence[Part], done_before: int = 0) -> None:
        """Do the parts. Raises Failure, but only after every part that could be done has been."""
        board = self._role_runner.board
        board.workers, board.expected = {}, done_before + len(parts)
        board.done_before, board.skipped = done_before, 0
        tasks: dict[int, asyncio.Task[bool]] = {}
        if not self._gaps:
            await self._children.note(*map(self._step_of, parts))
        for part in parts:
            tasks[part.number] = asyncio.create_task(self._when_ready(part, tasks))
        outcomes = await asyncio.gather(*tasks.values(), return_exceptions=True)
        await self._role_runner.update(board.flush)
        stop_if_told()
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        if self._failures and isinstance(parts[0], Repair):
            raise self._with_the_reason(f"its proof fails, and {label(parts[0])} did not succeed")
        if self._failures:
            raise self._failure(board.expected)

    async def _when_ready(self, part: Part, tasks: Mapping[int, asyncio.Task[bool]]) -> bool:
        if not all([await tasks[number] for number in part.depends_on if number in tasks]):
            self._skipped.append(part.number)
            self._role_runner.board.skipped += 1
            return False
        is_merged, is_ready, own = False, False, None
        try:
            async with self._turn:
                tier: TierName | None = "strong" if isinstance(part, Repair) else None
                player = self._role_runner.player("worker", briefs.of_part(part), tier)
                await self._children.limits.clear_to_start(player.agent)  # Before any set-up.
                stop_if_told()
                own = self._worktree_for(part)
                await asyncio.to_thread(set_up, own, self._role_runner.launch.action)
                is_ready = True
                child = await self._work_on(part, own, player)
                is_merged = child.state == "completed" and await self._merge(part, own, child)
            if child.state == "failed":  # Out of turn, so that no other part waits for it.
                folder = self._children.context.folder_of(child.number)
                cwd = own.folder_for(self._role_runner.launch.action.cwd)
                said = output.whole(folder, _SHOWN_TO_THE_DEBUGGER).decode(errors="replace")
                await self._role_runner.diagnose(label(part), child.failure_reason, said, cwd)
            return is_merged
        finally:
            if own and (is_merged or not is_ready):
                own.discard(is_an_agents=is_ready)
            elif own:
                put_aside(own)
                self._children.unmerged.append(own.head())

    def _step_of(self, part: Part) -> Step:
        return self._role_runner.step(part.number, label(part))

    def _worktree_for(self, part: Part) -> Worktree:
        tree, folder = self._tree, label(part).replace(" ", "-")
        name = f"{self._children.run.run_id}-{folder}"
        return Worktree.create(tree.repository, tree.owner, folder, name, tree.head())

    async def _work_on(self, part: Part, own: Worktree, player: Tier) -> Run:
        role_runner, name = self._role_runner, label(part)
        cwd = own.folder_for(role_runner.launch.action.cwd)
        brief = briefs.for_worker(part, [gap for gap in self._gaps if gap.part == part.number])
        so_far = await role_runner.interrupted.restore(part.number, own)
        # A part that is being fixed has been merged once, and a resumed run goes to the review.
        step = replace(self._step_of(part), commit_id=self._tree.head() if self._gaps else None)
        host = as_a_host(self._children.context, own, role_runner.launch.action)
        is_new = not (so_far or self._gaps)
        child = await role_runner.start(
            "worker", cwd, brief + so_far, step, player, host=host, owes_a_change=is_new
        )
        role_runner.board.start(name, None, clock.now().at, role_runner.shared(part.title))
        child = await role_runner.wait(child)
        stop_if_told()
        role_runner.board.workers[name].model = AgentReport.of(child.report).model or child.executor
        if child.state != "completed":
            await self._fail(part, failure_of(child), child=child.number)
        return child

    async def _merge(self, part: Part, own: Worktree, child: Run) -> bool:
        role_runner, name = self._role_runner, label(part)
        try:
            body = f"{name.capitalize()} of {self._children.run.run_id}, by run {child.run_id}."
            own.commit(f"{part.title.strip() or name}\n\n{body}")
            head = self._tree.merge(own)
        except (Failure, GitError) as error:
            self._children.could_not_merge(self._step_of(part))
            await self._fail(part, error if isinstance(error, Failure) else git_failure(error))
            return False
        await self._children.note(replace(self._step_of(part), child=child.number, commit_id=head))
        await role_runner.update(lambda tx: role_runner.board.succeed(tx, name, clock.now().at))
        return True

    async def _fail(self, part: Part, failure: Failure, child: int | None = None) -> None:
        say(f"{label(part)} failed: {failure.reason}")
        self._failures[part.number] = failure
        board, reason = self._role_runner.board, None if child else failure.reason
        await self._role_runner.update(
            lambda tx: board.fail(tx, label(part), clock.now().at, reason, child=child)
        )

    def _failure(self, parts: int) -> Failure:
        """Sum up the failed parts, each of which has had its own alert."""
        failed = ", ".join(map(str, sorted(self._failures)))
        skipped = ", ".join(map(str, sorted(self._skipped)))
        done = parts - len(self._failures) - len(self._skipped)
        reason = f"part {failed} did not succeed" + (
            f", so {skipped} never began" if skipped else ""
        )
        return self._with_the_reason(f"{reason} ({done} of {parts} done)")

    def _with_the_reason(self, summary: str) -> Failure:
        """A backlog's task and a step tell no progress, so this may be all that is heard."""
        first = self._failures[min(self._failures)]
        why = (first.reason or "").partition(" failed: ")[2] if first.cause == Cause.STEP else ""
        reason = f"{summary}: {why or first.reason}"
        return Failure(Cause.PARTS, reason, first.quote, first.quote_withheld)
