"""Runs a cycle's roles as agent runs of their own, and keeps the cycle's board."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from actions.base import clock
from actions.base.masking import showable
from actions.driver.child import told_to_stop
from actions.driver.child_runs import ChildRuns
from actions.driver.limits import Halt, halt_of
from actions.driver.transcript import say
from actions.kinds.agent.action import Role
from actions.kinds.cycle import briefs
from actions.kinds.cycle.action import RolesLaunch
from actions.kinds.cycle.board import Board, BoardNotice, Diagnosed, Phase
from actions.kinds.cycle.interrupted import InterruptedParts
from actions.kinds.cycle.routing.route import route
from actions.kinds.cycle.routing.rules import Tier, TierName
from actions.runs.folder import answer_path
from store import outbox
from store.database import Writer
from store.report import Report
from store.runs import Run
from store.steps import Step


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
        return self.launch.tiers.player(
            tier or self._tier(role, routed_by), self.launch.action.own_player
        )

    def step(self, position: int, name: str) -> Step:
        return Step(self.children.run.number, position, name)

    async def start(
        self, role: Role, cwd: Path, brief: str, step: Step | None, player: Tier | None = None
    ) -> Run:
        [launch] = (launch for launch in self.launch.roles if launch.action.cycle_role == role)
        player = player or self.player(role)
        await self.children.limits.clear_to_start(player.agent)
        action = launch.action.model_copy(update={"cwd": cwd, **dict(player)})
        environment = launch.environment | {"PWD": str(cwd)}
        cast = replace(
            launch, action=action, environment=environment, prompt=f"{launch.prompt}{brief}"
        )
        return await self.children.start(cast, step)

    async def play(self, role: Role, cwd: Path, brief: str, position: int) -> Run:
        return await self.wait(await self.start(role, cwd, brief, self.step(position, role)))

    async def wait(self, child: Run) -> Run:
        """Raises Halt if it has met a limit, which is no failure of its part."""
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
        """What the board remembers of its notices goes back with a transaction that fails."""

        async def attempt(tx: Writer) -> None:
            tx.if_undone(self.board.undoing())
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
