"""A pipeline's keys, which actions it runs, and its launch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from actions.base.durations import DAY, MINUTE
from actions.base.fingerprint import fingerprints
from actions.catalogue.action import Action, Declarations
from actions.catalogue.launch import Kind, Launch
from actions.catalogue.parent import ParentAction, ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from store.queue import lock_key

MOST_STEPS = 50
MOST_NESTED = 50

_FOR_ITS_STEPS = {"stop_signal", "memory_limit", "nice"}
"""Keys that say how to treat a worker. A step that does not set one takes its pipeline's."""


class PipelineAction(ParentAction, WorktreeKeys):
    kind: ClassVar[str] = "steps"
    not_from_defaults: ClassVar[set[str]] = ParentAction.not_from_defaults | {
        "always",
        *_FOR_ITS_STEPS,
    }

    steps: Annotated[list[str], Field(min_length=1)]
    always: list[str] = Field(default_factory=list)
    worktree: bool = False

    @property
    def has_a_worktree(self) -> bool:
        return self.worktree

    def check(self, name: str, declared: Declarations) -> None:
        if self.worktree:
            self.check_it_has_a_folder(name)
        super().check(name, declared)
        self.members(name, declared.actions)

    def members(self, name: str, actions: Mapping[str, Action]) -> list[tuple[str, Action]]:
        """The steps, then the clean-ups. Raises ValueError, with the key and the remedy."""
        return [*self.listed("steps", name, actions), *self.listed("always", name, actions)]

    @property
    def uses(self) -> list[str]:
        return [*self.steps, *self.always]

    @property
    def guards_its_steps(self) -> bool:
        return self.confirm or self.step_only or bool(self.always) or self.operators is not None

    def listed(
        self, key: Literal["steps", "always"], name: str, actions: Mapping[str, Action]
    ) -> list[tuple[str, Action]]:
        found: list[tuple[str, Action]] = []
        for step_name, step in self._flattened([name], self, key, actions):
            first = next((each for _, each in found if each.has_a_worktree), None)
            has_a_folder = any("cwd" in a.model_fields_set for a in (self, actions[step_name]))
            if first and not has_a_folder and step.cwd == self.cwd:
                step = step.with_its_program_pinned().model_copy(update={"cwd": first.cwd})
            self._check_fits(name, step_name, step)
            if key == "always" and step.confirm:
                remedy = "remove its confirm, or name it under offer"
                raise ValueError(
                    f"actions.{name}.always: {step_name} would wait to be confirmed: {remedy}"
                )
            if not step.lock and "wait_limit" not in step.model_fields_set:
                step = step.model_copy(update={"wait_limit": None})
            found.append((step_name, step))
            if len(found) > MOST_STEPS:
                raise ValueError(f"actions.{name}.{key}: over the limit of {MOST_STEPS}: split it")
        return found

    def _flattened(
        self, path: list[str], owner: "PipelineAction", listed: str, actions: Mapping[str, Action]
    ) -> Iterator[tuple[str, Action]]:
        key = f"actions.{path[-1]}.{listed}"
        for name in getattr(owner, listed):
            if name not in actions:
                raise ValueError(f"{key}: {name[:60]!r} is no action: add it, or fix the name")
            if name in path:
                raise ValueError(f"{key}: {' → '.join([*path, name])} is a loop: remove a step")
            step = actions[name]
            if isinstance(step, PipelineAction):
                if len(path) >= MOST_NESTED:
                    limit = f"pipelines are nested over the limit of {MOST_NESTED} deep"
                    raise ValueError(f"actions.{path[0]}: {limit}: name their steps instead")
                if self._would_lose_terms_of(step):
                    remedy = "name its steps instead"
                    raise ValueError(f"{key}: {name} has terms of its own to lose: {remedy}")
                yield from self._flattened([*path, name], step, "steps", actions)
            elif step.branches_off and (step.lists_its_choices or listed == "always"):
                why = f"{name} is {'a backlog' if step.lists_its_choices else 'no clean-up'}"
                raise ValueError(f"{key}: {why}: run it alone")
            else:
                yield name, self._handing_down(owner._handing_down(step, "cwd"))

    def _handing_down(self, step: Action, *also: str) -> Action:
        keys = {*also, *(_FOR_ITS_STEPS & self.model_fields_set)} - step.model_fields_set
        return step.model_copy(update={key: getattr(self, key) for key in keys})

    def _would_lose_terms_of(self, inner: "PipelineAction") -> bool:
        terms = inner.confirm, inner.timeout, inner.proof.is_asked, inner.operators
        set_ups = [(each.setup, each.copy, each.base) for each in (inner, self)]
        if inner.worktree and any(set_ups[0]) and set_ups[0] != set_ups[1]:
            return True
        has_another_lock = inner.lock and lock_key(inner.lock) != lock_key(self.lock or "")
        turns = inner.always, inner.retries, has_another_lock
        return any(
            [*terms, *turns, inner.env, inner.env_file, inner.worktree and not self.worktree]
        )

    def _check_fits(self, name: str, step_name: str, step: Action) -> None:
        for choice, values in step.choices.items():
            if choice not in self.choices or not set(self.choices[choice]) <= set(values):
                remedy = f"declare it here too, with values that {step_name} allows"
                raise ValueError(f"actions.{name}.choices: {step_name} needs a {choice}: {remedy}")
        if step.operators is not None and (
            self.operators is None or not set(self.operators) <= set(step.operators)
        ):
            remedy = f"list only operators of its step {step_name}"
            raise ValueError(f"actions.{name}.operators: {remedy}")


@dataclass(frozen=True, kw_only=True)
class PipelineLaunch(ParentLaunch):
    action: PipelineAction
    is_confirmed: bool = False
    digests: dict[str, str | None] = field(default_factory=dict)
    """The digest of each step that needs confirmation, as of the pipeline's request."""
    clean_ups: int = 0
    """How many of the steps, at their end, are the pipeline's `always`."""

    @property
    def branches_off(self) -> bool:
        return any(step.branches_off for step in self.steps)

    @property
    def worktree_keys(self) -> WorktreeKeys | None:
        """The pipeline's own with `worktree`, or else those of the first step that has one."""
        if self.action.worktree:
            return self.action
        first = next((step.action for step in self.steps if step.action.has_a_worktree), None)
        return first if isinstance(first, WorktreeKeys) else None

    @property
    def first_clean_up(self) -> int:
        return len(self.steps) - self.clean_ups

    @property
    def clean_up_time(self) -> float:
        """A generous bound for the clean-ups, which only serves to end a driver that hangs."""
        return sum(map(_at_its_longest, self.steps[self.first_clean_up :]))

    def with_members(self, members: list[Launch], declared: Declarations) -> Self:
        clean_ups = len(self.action.listed("always", self.name, declared.actions))
        return replace(super().with_members(members, declared), clean_ups=clean_ups)

    def confirmed(self) -> Self:
        asks = any(step.action.confirm for step in self.steps)
        return replace(self, is_confirmed=True, is_approved=asks)

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        digests = {s.name: declared.digest(s.name) for s in self.steps if s.action.confirm}
        own = replace(super().with_inputs(inherited, declared), digests=digests)
        if (keys := self.worktree_keys) is None:
            return own
        if keys is not self.action:
            own = own.masking(fingerprints(keys.read_secrets()))
        # Its commits and its diff hold what its steps have written.
        theirs = [secret for step in own.steps for secret in step.secrets]
        return replace(own, secrets=[*dict.fromkeys([*own.secrets, *theirs])])


def _at_its_longest(step: Launch) -> float:
    action = step.action
    waits = (action.wait_limit or DAY) + min(action.retry_delay * 2**action.retries, DAY)
    return float(
        (action.retries + 1) * (waits + (action.timeout or DAY) + step.stop_grace + MINUTE)
    )


KIND = Kind(PipelineAction, PipelineLaunch)
