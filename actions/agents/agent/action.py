"""An agent's keys, and its launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from actions.agents.agent.custom import CustomAgents
from actions.agents.report import AgentReport
from actions.base.durations import HOUR
from actions.base.owner_files import read_prompt
from actions.base.values import Argument, Duration, LocalPath, Text
from actions.catalogue.action import Action, BudgetedAction, Declarations, fill
from actions.catalogue.launch import EXEC, Kind, Launch
from actions.catalogue.worktree_keys import WorktreeKeys
from store.runs import Run

Access = Literal["read-only", "exec", "write"]
Role = Literal["planner", "worker", "reviewer", "debugger"]

ROLES: Mapping[Role, Access] = {
    "planner": "read-only",
    "worker": "write",
    "reviewer": "read-only",
    "debugger": "exec",
}


def with_the_task(role_prompt: str, task: str) -> str:
    return f"{role_prompt}\n## The task\n\n{task}" if task else role_prompt


class ModelKeys(BudgetedAction):
    """The keys that a cycle has too, and hands to its roles."""

    model: Text | None = None
    extra_args: list[Argument] = Field(default_factory=list)
    prompts: dict[Role, LocalPath] = Field(default_factory=dict)
    on_limit: Literal["fail", "wait"] = "fail"
    questions: bool | None = None
    answer_within: Duration = HOUR

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        filled = {
            "model": self.model and fill(self.model, chosen),
            "extra_args": [fill(argument, chosen) for argument in self.extra_args],
        }
        return super().with_choices(chosen).model_copy(update=filled)


class AgentAction(ModelKeys, WorktreeKeys):
    kind: ClassVar[str] = "agent"
    answers_with_findings: ClassVar[bool] = True
    not_from_defaults: ClassVar[set[str]] = {"worktree"}

    agent: Text
    prompt: LocalPath | None = None
    access: Access = "read-only"
    cycle_role: Role | None = None
    worktree: bool = False

    @classmethod
    def of(cls, base: Action, **keys: Any) -> Self:
        action = super().of(base, **keys)
        if action.cycle_role and "access" not in action.model_fields_set:
            return action.model_copy(update={"access": ROLES[action.cycle_role]})
        return action

    @property
    def has_a_worktree(self) -> bool:
        return self.worktree

    @property
    def needs_vetting(self) -> bool:
        return self.access == "write"

    @property
    def task_file(self) -> Path | None:
        return self.prompt

    def read_task(self) -> str:
        task = super().read_task()
        if (role := self.cycle_role) is None:
            return task
        packaged = Path(__file__).with_name("prompts") / f"{role}.md"
        return with_the_task(read_prompt(self.prompts.get(role) or packaged), task)

    def check(self, name: str, declared: Declarations) -> None:
        CustomAgents.of(declared).check(f"actions.{name}", self.agent, self.model)
        if not (self.prompt or self.cycle_role):
            raise ValueError(f"actions.{name}.prompt is missing: name a file that holds the task")
        self.check_it_has_a_folder(name)
        super().check(name, declared)


@dataclass(frozen=True, kw_only=True)
class AgentLaunch(Launch):
    action: AgentAction
    serves_a_cycle: bool = False
    """If so, a review that finds a gap has done its job, and is no failure."""
    owes_a_change: bool = False
    """It is a step or a part, so others build on what it changes."""
    custom_commands: dict[str, list[str]] = field(default_factory=dict)
    """The commands of all custom agents, since a cycle chooses a role's agent as it goes."""

    @property
    def custom_command(self) -> list[str] | None:
        return self.custom_commands.get(self.action.agent)

    @property
    def program(self) -> str:
        return self.action.agent

    @property
    def leftovers(self) -> str:
        return "stop"

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        whole = super().with_inputs(inherited, declared)
        return replace(whole, custom_commands=CustomAgents.of(declared).commands)

    def as_a_step(self, appendix: str) -> Self:
        return replace(super().as_a_step(appendix), owes_a_change=True)

    def resuming(self, earlier: Run) -> Self:
        resumes = super().resuming(earlier).resumes
        session = AgentReport.of(earlier.report).session_id
        return replace(self, resumes=resumes and replace(resumes, session=session))

    def is_told_how_to_ask(self, has_sessions: bool) -> bool:
        """Whether the prompt explains how to ask a question.

        Not by default with no session, where an answer costs the whole task again, nor for `exec`.
        """
        if self.action.questions is None:
            return has_sessions and self.name != EXEC
        return self.action.questions


KIND = Kind(AgentAction, AgentLaunch)
