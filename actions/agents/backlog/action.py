"""A backlog's keys, and its launch: that of one task's cycle, or of them all in turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from actions.agents.agent.action import with_the_task
from actions.agents.backlog import tasks
from actions.agents.backlog.tasks import ALL, Task
from actions.agents.cycle.action import CycleKeys, RepairCount, RolesLaunch
from actions.base.fingerprint import fingerprints
from actions.base.owner_files import UnreadableFile
from actions.base.values import LocalPath
from actions.catalogue.action import Action, Declarations, Listing, fill
from actions.catalogue.launch import Kind, Launch

CHOICE = "task"


class BacklogAction(CycleKeys):
    kind: ClassVar[str] = "tasks"
    not_from_defaults: ClassVar[set[str]] = CycleKeys.not_from_defaults | {"choices"}
    lists_its_choices: ClassVar[bool] = True

    tasks: LocalPath
    repairs: RepairCount = 2
    warn_unusual: bool = False
    """No two nights have the same tasks."""

    @classmethod
    def of(cls, base: Action, **keys: Any) -> Self:
        return super().of(base, **keys | {"choices": base.choices or {CHOICE: [ALL]}})

    def check(self, name: str, declared: Declarations) -> None:
        super().check(name, declared)
        if self.choices != {CHOICE: [ALL]}:
            raise ValueError(f"actions.{name}.choices: a backlog's are its tasks: remove them")

    def list_choices(self) -> Listing:
        found = tasks.find(self.tasks)
        names = [task.name for task in found if not task.fault]
        refused = {task.name: task.fault for task in found if task.fault}
        return Listing({CHOICE: [ALL, *names]}, refused)

    def members(self, name: str, actions: Mapping[str, Action]) -> list[tuple[str, Action]]:
        """The roles, without choices. `BacklogLaunch.for_task` gives them their task."""
        roles = super().members(name, actions)
        return [(role, action.model_copy(update={"choices": {}})) for role, action in roles]

    def read_task(self) -> str:
        return "\0".join(f"{t.name}\0{tasks.read(t).text}" for t in tasks.find(self.tasks))

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        if chosen.get(CHOICE) == ALL:
            return self
        return super().with_choices(chosen).model_copy(update={"wait_limit": None})


@dataclass(frozen=True, kw_only=True)
class BacklogLaunch(RolesLaunch):
    action: BacklogAction
    tasks: list[Task] = field(default_factory=list)
    """The tasks as of the request, so that no agent can write itself a later task."""

    @property
    def is_for_all(self) -> bool:
        return self.choices == [ALL]

    @property
    def task_file(self) -> Path | None:
        file = self.tasks[0].file if self.tasks and not self.is_for_all else None
        return Path(file) if file else None

    def read_task(self) -> str:
        return ""

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        own = replace(super().with_inputs(inherited, declared), branch=None)  # Not the owner's.
        if own.launch_error:
            return own
        try:
            found = tasks.find(self.action.tasks)
        except UnreadableFile as error:
            return replace(own, launch_error=f"tasks: {error}")
        if self.is_for_all:
            return replace(own, tasks=[*map(tasks.read, found)])
        [name] = self.choices
        gone = Task(name, "", fault=f"{name} is no longer among its files")
        return own.for_task(tasks.read(next((t for t in found if t.name == name), gone)))

    def for_task(self, task: Task) -> Self:
        own = replace(self, choices=[task.name], tasks=[task])
        if task.fault:
            return replace(own, launch_error=f"task: {task.fault}")
        chosen = {CHOICE: task.name}
        roles: list[Launch] = [
            replace(
                role,
                action=role.action.with_choices(chosen),
                environment=_filled(role.environment, chosen),
                prompt=with_the_task(fill(role.prompt or "", chosen), task.text),
            )
            for role in self.roles
        ]
        return replace(
            own,
            action=self.action.with_choices(chosen),
            environment=_filled(self.environment, chosen),
            steps=roles,
            branch_name=task.name,
        )

    def as_a_turn(self, task: Task) -> Self:
        """One task's launch as a child of the run for all, which holds the place and reports."""
        own = self.for_task(task)
        own = own.masking(fingerprints(own.action.read_secrets()))  # As its turn will copy them.
        alone = own.action.model_copy(update={"overlap": True, "timeout": None, "retries": 0})
        return replace(own, action=alone, job_key=None, resumes=None, tells_progress=False)


def _filled(environment: Mapping[str, str], chosen: Mapping[str, str]) -> dict[str, str]:
    return {name: fill(value, chosen) for name, value in environment.items()}


KIND = Kind(BacklogAction, BacklogLaunch)
