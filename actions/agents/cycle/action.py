"""A cycle's keys, its roles, and its launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AliasChoices, Field

from actions.agents.agent.action import ROLES, AgentAction, AgentLaunch, ModelKeys
from actions.agents.agent.custom import CustomAgents
from actions.agents.cycle.routing.rules import ModelTiers, Tier
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.base.values import Duration, LocalPath, Positive, Text
from actions.catalogue.action import Action, Declarations, Proof
from actions.catalogue.launch import EXEC, Kind, Launch
from actions.catalogue.parent import ParentAction, ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys

RepairCount = Annotated[int, Field(ge=0, le=20, strict=True)]


class CycleKeys(ParentAction, ModelKeys, WorktreeKeys):
    """A cycle's keys, except the one that says where its task comes from."""

    branches_off: ClassVar[bool] = True

    agent: Text | None = None
    parallel: Positive = 2
    repairs: RepairCount = 0
    role_timeout: Duration = 30 * MINUTE

    @property
    def own_player(self) -> Tier | None:
        keys = {"model": self.model, "extra_args": self.extra_args}
        return (
            Tier.model_construct(agent=self.agent).model_copy(update=keys) if self.agent else None
        )

    def check(self, name: str, declared: Declarations) -> None:
        self.check_it_has_a_folder(name)
        super().check(name, declared)
        if self.agent is not None:
            CustomAgents.of(declared).check(f"actions.{name}", self.agent, self.model)
        if not self._has_players(declared):
            remedy = 'set it, as in "codex", or add [models]'
            raise ValueError(f"actions.{name}.agent is missing: {remedy}")

    def members(self, name: str, actions: Mapping[str, Action]) -> list[tuple[str, Action]]:
        """The roles as agent actions. The driver chooses their models and their folders."""
        stem = self.kind if name == EXEC else name
        shared = {"prompt": self.task_file, "agent": self.agent or "codex"}
        single = {"timeout": self.role_timeout, "proof": Proof(), "overlap": True}
        single |= {"retries": 0, "wait_limit": None, "share_files": False}
        return [
            (f"{stem}-{role}", AgentAction.of(self, cycle_role=role, **shared, **single))
            for role in ROLES
        ]

    def _has_players(self, declared: Declarations) -> bool:
        return bool(self.agent or ModelTiers.of(declared).models)


class CycleAction(CycleKeys):
    kind: ClassVar[str] = "cycle"
    task_key: ClassVar[str] = "task"

    cycle: LocalPath

    @classmethod
    def for_the_terminal(
        cls, declared: Declarations, task: Path, cwd: Path, proof: Proof, agent: str | None
    ) -> Self:
        keys = {"cycle": task, "cwd": cwd, "proof": proof} | ({"agent": agent} if agent else {})
        action = cls.ad_hoc(declared.defaults, **keys)
        if action.agent not in (None, *(known := CustomAgents.of(declared).names)):
            raise Refusal("Unknown agent", f"Choose from: {', '.join(known)}.", action.agent)
        if not action._has_players(declared):
            remedy = "Add --agent codex, or [models] to the settings."
            raise Refusal("A cycle needs an agent", remedy)
        return action

    @property
    def task_file(self) -> Path:
        return self.cycle

    def again(self, declared: Declarations) -> Self:
        return self.for_the_terminal(declared, self.cycle, self.cwd, self.proof, self.agent)


@dataclass(frozen=True, kw_only=True)
class RolesLaunch(ParentLaunch):
    """What a cycle's driver needs, wherever the task has come from."""

    action: CycleKeys
    tells_progress: bool = True
    tiers: Annotated[ModelTiers, Field(validation_alias=AliasChoices("tiers", "casting"))] = field(
        default_factory=ModelTiers
    )

    @property
    def id_stem(self) -> str:
        return self.action.kind if self.name == EXEC else self.name

    @property
    def leftovers(self) -> str:
        return "stop" if self.action.agent else self.action.leftovers

    @property
    def roles(self) -> list[AgentLaunch]:
        return [step for step in self.steps if isinstance(step, AgentLaunch)]

    def as_a_step(self, appendix: str) -> Self:
        steps = [step.as_a_step(appendix) for step in self.steps]
        return replace(self, steps=steps, tells_progress=False)

    def with_members(self, members: list[Launch], declared: Declarations) -> Self:
        roles = replace(self, steps=members).roles
        steps: list[Launch] = [replace(role, serves_a_cycle=True) for role in roles]
        return replace(self, steps=steps, tiers=ModelTiers.of(declared))


@dataclass(frozen=True, kw_only=True)
class CycleLaunch(RolesLaunch):
    action: CycleAction


KIND = Kind(CycleAction, CycleLaunch)
