"""Runs a cycle's roles as agent runs of their own, and keeps the cycle's board."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.agents.agent.action import Role
from actions.agents.agent.roles import MOST_PARTS
from actions.agents.cycle import briefs
from actions.agents.cycle.action import RolesLaunch
from actions.agents.cycle.board import Board, BoardNotice, Diagnosed, Phase
from actions.agents.cycle.routing.route import route
from actions.agents.cycle.routing.rules import Tier, TierName
from actions.base import clock
from actions.base.errors import GitError
from actions.base.git import commit_named, git
from actions.base.masking import showable
from actions.catalogue.launch import Host
from actions.driver.child import told_to_stop
from actions.driver.child_runs import ChildRuns
from actions.driver.limits import Halt, halt_of
from actions.driver.own_run import say
from actions.driver.worktree import BRANCHES, Worktree
from actions.keeper import files
from actions.runs.folder import Spec, answer_path
from store import outbox, steps
from store.database import Writer
from store.report import Report
from store.runs import Run
from store.steps import Step

_WORK_SO_FAR = (
    "\n\n## Work so far\n\nAn earlier attempt at your part did not finish. What it had done is in "
    "the folder, uncommitted: check it, and go on from there."
)


class RoleRunner:
    def __init__(self, children: ChildRuns, launch: RolesLaunch) -> None:
        self.children = children
        self.launch = launch
        self.interrupted = InterruptedParts(children)
        run, now = children.run, clock.now().at
        self.board = Board(
            title=run.run_id,
            subject=outbox.subject_of(run.number),
            run=run.number,
            chat=run.chat,
            topic=run.topic,
            began_at=now,
            phase_since=now,
            side_by_side=self.launch.action.parallel,
        )

    def player(self, role: Role, routed_by: str = "", tier: TierName | None = None) -> Tier:
        """The agent and the model for a role. A worker's follow from the text `routed_by`."""
        return self.launch.tiers.player(
            tier or self._tier(role, routed_by), self.launch.action.own_player
        )

    def step(self, position: int, name: str) -> Step:
        return Step(self.children.run.number, position, name)

    async def start(
        self,
        role: Role,
        cwd: Path,
        brief: str,
        step: Step | None,
        player: Tier | None = None,
        *,
        host: Host | None = None,
        owes_a_change: bool = False,
    ) -> Run:
        [launch] = (launch for launch in self.launch.roles if launch.action.cycle_role == role)
        player = player or self.player(role)
        await self.children.limits.clear_to_start(player.agent)
        action = launch.action.model_copy(update={"cwd": cwd, **dict(player)})
        environment = launch.environment | {"PWD": str(cwd)}
        cast = replace(
            launch, action=action, environment=environment, prompt=f"{launch.prompt}{brief}"
        )
        cast = replace(cast, host=host, owes_a_change=owes_a_change)
        return await self.children.start(cast, step)

    async def play(self, role: Role, cwd: Path, brief: str, position: int) -> Run:
        return await self.wait(await self.start(role, cwd, brief, self.step(position, role)))

    async def wait(self, child: Run) -> Run:
        """Wait for a role's run. Raises Halt if it met a limit, which is no failure of its part."""
        child = await self.children.wait(child)
        self.children.limits.halt_with(child)
        return child

    async def diagnose(
        self, what: str, why: str | None, output: str, cwd: Path, *, is_minor: bool = False
    ) -> str | None:
        if told_to_stop.is_set():
            return None
        try:
            brief = briefs.for_debugger(f"{what}: {why}", output)
            debugger = await self.start("debugger", cwd, brief, step=None)
        except Halt as halt:
            say(f"no diagnosis of {what}: {halt.reason}")
            return None
        debugger = await self.children.wait(debugger)
        if halt_of(debugger):  # Its last words are about the limit.
            return None
        if diagnosis := self.children.answer_of(debugger):
            say(f"diagnosis of {what}: {diagnosis}")
            file = answer_path(debugger.number)
            shown = self.shared(diagnosis)
            await self.tell(Diagnosed(self.board.title, what, shown, file, is_minor))
        return diagnosis

    async def enter(self, phase: Phase) -> None:
        say(phase.lower())
        await self.children.report(Report(phase=phase.lower()))
        await self.update(lambda tx: self.board.enter(tx, phase, clock.now().at))

    async def tell(self, notice: BoardNotice) -> None:
        await self.update(lambda tx: self.board.tell(tx, notice, clock.now().at))

    async def update(self, change: Callable[[Writer], Awaitable[object]]) -> None:
        """Change the board in a transaction, and undo the change if that fails."""

        async def attempt(tx: Writer) -> None:
            tx.on_rollback(self.board.undoing())
            await change(tx)

        if self.launch.tells_progress:
            await self.children.commit(attempt)

    def shared(self, models_text: str) -> str | None:
        if self.launch.action.share_output == "none":
            return None
        return showable(models_text, self.launch.secrets)[:500]

    def _tier(self, role: Role, text: str) -> TierName:
        tiers = self.launch.tiers
        if role == "worker":
            return route(text[:100_000], tiers.routing, tiers.models).tier
        tier: TierName = getattr(tiers.routing.roles, role)
        return tier


class InterruptedParts:
    """Gives a resumed part the files that its last attempt left."""

    def __init__(self, children: ChildRuns) -> None:
        self._children = children
        self._seen: set[int] = set()

    async def restore(self, part: int, own: Worktree) -> str:
        """Bring the part's earlier work into its worktree. Return a note for its worker."""
        branch = None if _slot(part) in self._seen else await self._branch_of(part)
        self._seen.add(_slot(part))
        commit = branch and commit_named(own.repository, f"refs/heads/{branch}")
        if not commit:
            return ""
        try:
            git(own.path, "merge", "--squash", "--ff", commit, env=own.identity())
        except GitError:
            with suppress(GitError):
                git(own.path, "reset", "--merge")
            say(f"{branch} is left out, since it conflicts with the parts that are done")
            return ""
        return _WORK_SO_FAR if git(own.path, "diff", "--cached", "--name-only") else ""

    async def _branch_of(self, part: int) -> str | None:
        """The part's branch in the latest earlier run that came to that part."""
        context, db = self._children.context, self._children.store.read
        spec: Spec | None = context.spec
        while spec and (resumes := spec.job.get("resumes")):
            for step, child in reversed(await steps.with_children(db, resumes["run"])):
                if _slot(step.position) == _slot(part) and child:
                    is_its_own = (child.branch or "").startswith(BRANCHES)
                    return child.branch if is_its_own else None
            spec = context.folder_of(resumes["run"]).read(files.SPEC, Spec)
        return None


def _slot(number: int) -> int:
    """All repairs share one slot, so that a new one takes over the last one's work."""
    return min(number, MOST_PARTS + 1)
