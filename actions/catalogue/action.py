"""An action as its owner declares it: the keys that every kind has, and what a kind may change."""

import hashlib
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, cast

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

from actions.base.durations import HOUR, MINUTE
from actions.base.owner_files import UnreadableFile, read_prompt, read_variables
from actions.base.values import (
    Argument,
    Duration,
    DurationOrNever,
    LocalPath,
    LockName,
    Pattern,
    Positive,
    Retries,
    Schedule,
    Size,
    Table,
    Text,
    expand_home,
    is_stored,
    optional_table,
)
from actions.catalogue.process_keys import MemoryLimit, Nice, StopSignal
from store import codec
from store.report import Report
from store.runs import Sharing

Argv = Annotated[list[Argument], Field(min_length=1)]
Choice = Annotated[list[Annotated[Text, Field(min_length=1)]], Field(min_length=1)]
T = TypeVar("T")

DIGEST = "2:"
"""Begins a digest. One without it is 0.1.0's, and cannot be compared."""

MOST_OFFERS = 8

_ONLY_FOR_THE_REGISTERED = {
    *("proof", "choices", "confirm", "schedule", "lock", "retries", "offer", "step_only")
}
_MOST_SCHEDULED_CHOICES = 100


def _is_not_meant_as_days(keep: object) -> object:
    if not is_stored() and re.fullmatch(r"[0-9]{1,4}", str(keep)) and 0 < int(str(keep)) < HOUR:
        raise ValueError(
            f'{keep} would prune history after {keep} seconds: write "{keep}d" or "{keep}s"'
        )
    return keep


Keep = Annotated[Duration, BeforeValidator(_is_not_meant_as_days)]


class Proof(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    files: list[Argument] = Field(default_factory=list)
    min_size: Size | None = None
    output: Pattern | None = None
    command: Argv | None = None
    findings: StrictBool | Argument = False
    only_paths: list[Text] | None = None
    protect: list[Text] = Field(default_factory=list)
    tests: list[Text] = Field(default_factory=list)
    timeout: Duration = 10 * MINUTE

    @property
    def is_asked(self) -> bool:
        return any((self.files, self.output, self.command, self.findings, self.limits_changes))

    @property
    def limits_changes(self) -> bool:
        return self.only_paths is not None or bool(self.protect)


@dataclass(frozen=True, slots=True)
class Listing:
    choices: dict[str, list[str]]
    refused: Mapping[str, str]
    """By file name, why that file cannot be a choice."""


class Action(Table):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: ClassVar[str]
    """The key that makes an action one of this kind."""
    task_key: ClassVar[str] = "prompt"
    """What errors call the kind's task file."""
    not_from_defaults: ClassVar[set[str]] = set()
    answers_with_findings: ClassVar[bool] = False
    branches_off: ClassVar[bool] = False
    """The kind always works on a new branch of its own."""
    lists_its_choices: ClassVar[bool] = False
    """`choices` has only what a schedule needs, and `list_choices` finds them all."""

    description: str | None = None
    choices: dict[str, Choice] = Field(default_factory=dict)
    cwd: LocalPath = Field(default=Path(), validate_default=True)
    env: dict[Text, Text] = Field(default_factory=dict)
    env_file: LocalPath | None = None

    role: str | None = None
    target_issue: str | None = None
    repo: str | None = None
    write_scope: str | None = None
    recovery: str | None = None

    timeout: DurationOrNever = 15 * MINUTE
    heartbeat: Duration = 10
    stale_after: Duration = 5 * MINUTE
    stop_signal: StopSignal = "TERM"
    stop_grace: Duration = 5
    quiet_after: Duration | None = None
    memory_limit: MemoryLimit | None = None
    nice: Nice | None = None
    leftovers: Literal["keep", "stop"] = "keep"
    proof: Proof = optional_table()

    share_output: Sharing = "none"
    share_files: bool = False
    tell_success: bool = False
    confirm: bool = False
    step_only: bool = False
    operators: list[Positive] | None = None
    remote: bool = False
    overlap: bool = False
    lock: LockName = None
    wait_limit: DurationOrNever = HOUR
    retries: Retries = 0
    retry_delay: Duration = 30
    schedule: Schedule | None = None
    schedule_choices: Literal["first", "all"] = "first"
    catch_up: bool = False
    grace: Duration = 5 * MINUTE
    probe: bool = False
    alert_after: Positive = 1
    urgent: bool = False
    warn_unusual: bool = True
    keep: Keep | None = None
    offer: list[str] = Field(default_factory=list)

    @field_validator("env")
    @classmethod
    def _names_variables(cls, env: dict[str, str]) -> dict[str, str]:
        if any(not name or "=" in name for name in env):
            raise ValueError('a name is empty or holds "=": write { NAME = "value" }')
        return env

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if is_stored():
            return self
        if self.confirm and self.schedule:
            raise ValueError("confirm and schedule exclude each other: remove one")
        if self.step_only and self.schedule:
            raise ValueError("step_only and schedule exclude each other: remove one")
        combinations = math.prod(map(len, self.choices.values()))
        if self.schedule_choices == "all" and combinations > _MOST_SCHEDULED_CHOICES:
            raise ValueError(
                f"schedule_choices would start {combinations:,} runs, and"
                f" {_MOST_SCHEDULED_CHOICES} is the limit: list fewer choices"
            )
        if self.stale_after <= self.heartbeat:
            raise ValueError("stale_after must be longer than heartbeat: raise it")
        return self

    @classmethod
    def of(cls, base: "Action", **keys: Any) -> Self:
        """With what `base` sets of this kind's keys, and `keys` on top. All are checked already."""
        return cls._taking(base.model_fields_set, base, keys)

    @classmethod
    def ad_hoc(cls, defaults: "Action", **keys: Any) -> Self:
        """An unregistered action: a built-in, or what the owner types at the terminal."""
        suited = defaults.model_fields_set - _ONLY_FOR_THE_REGISTERED - cls.not_from_defaults
        return cls._taking(suited, defaults, {"proof": Proof(), "overlap": True} | keys)

    @classmethod
    def _taking(cls, names: set[str], base: "Action", keys: dict[str, Any]) -> Self:
        given = {name: getattr(base, name) for name in names & cls.model_fields.keys()} | keys
        values: dict[str, Any] = {"cwd": base.cwd, "proof": base.proof} | given
        return cast(Self, cls.model_construct(set(given), **values))

    def check(self, name: str, declared: "Declarations") -> None:
        """Check a registered action. Raises ValueError, with the key and the remedy."""
        if self.proof.findings and (self.proof.findings is True) != self.answers_with_findings:
            wanted = "true" if self.answers_with_findings else "the path of the report"
            raise ValueError(f"actions.{name}.proof.findings: write {wanted}")
        has_own_size = self.proof.min_size not in (None, declared.defaults.proof.min_size)
        if has_own_size and not self.proof.files:
            remedy = 'name them, as in proof.files = ["dump.sql"]'
            raise ValueError(f"actions.{name}.proof.min_size is for files: {remedy}")
        if self.share_files and not self.proof.files:
            remedy = 'name the files, as in proof.files = ["report.png"]'
            raise ValueError(f"actions.{name}.share_files sends only proved files: {remedy}")
        self.check_offer(f"actions.{name}", declared.actions)
        if name in self.offer and self.offer != declared.defaults.offer:
            raise ValueError(f"actions.{name}.offer: {name} is the action itself: remove it")

    def check_offer(self, table: str, actions: Mapping[str, "Action"]) -> None:
        if len(self.offer) > MOST_OFFERS:
            raise ValueError(f"{table}.offer: over the limit of {MOST_OFFERS}: remove some")
        for name in self.offer:
            if name not in actions:
                remedy = "write the name of one of your [actions], without choices"
                raise ValueError(f"{table}.offer: {name[:60]!r} is no action: {remedy}")
            if actions[name].step_only:
                raise ValueError(f"{table}.offer: {name} is step_only: offer its pipeline")
            if self.offer.count(name) > 1:
                raise ValueError(f"{table}.offer: {name} is there twice: remove one")

    def check_it_has_a_folder(self, name: str) -> None:
        if "cwd" not in self.model_fields_set:
            raise ValueError(f"actions.{name}.cwd is missing: name the project's folder")

    def members(self, name: str, actions: Mapping[str, "Action"]) -> list[tuple[str, "Action"]]:
        """The actions that this one runs. One that is not registered is `NAME-something`."""
        return []

    @property
    def uses(self) -> list[str]:
        """The registered actions that this one names as its members."""
        return []

    @property
    def guards_its_steps(self) -> bool:
        """Whether running one of its members alone would bypass this action's restrictions."""
        return False

    def again(self, declared: "Declarations") -> Self | None:
        """This unregistered action with today's defaults, if its kind can resume one."""
        return None

    @property
    def argv(self) -> list[str]:
        """A program that the owner has named, with its arguments."""
        return []

    def with_its_program_pinned(self) -> Self:
        """A copy whose program is still found from another folder."""
        return self

    @property
    def task_file(self) -> Path | None:
        return None

    @property
    def has_a_worktree(self) -> bool:
        return False

    @property
    def needs_vetting(self) -> bool:
        """Whether its worker is a model that may change files."""
        return False

    def read_secrets(self) -> list[str]:
        """The secrets that the worker may come across outside its environment."""
        return []

    def read_task(self) -> str:
        return read_prompt(self.task_file) if self.task_file else ""

    def read_env_file(self) -> dict[str, str]:
        return read_variables(self.env_file) if self.env_file else {}

    def list_choices(self) -> Listing:
        """Find every choice. This may hang on the owner's mount. Raises UnreadableFile."""
        return Listing(self.choices, {})

    @property
    def first_choices(self) -> dict[str, str]:
        """What is chosen where nobody is there to choose."""
        return {name: values[0] for name, values in self.choices.items()}

    @property
    def scheduled_choices(self) -> list[list[str]]:
        """The choices of each run that the schedule starts, in order."""
        if self.schedule_choices == "first":
            return [[*self.first_choices.values()]]
        return [[*values] for values in dict.fromkeys(itertools.product(*self.choices.values()))]

    def allows(self, operator: int) -> bool:
        return self.operators is None or operator in self.operators

    def with_choices(self, chosen: Mapping[str, str]) -> Self:
        """Put the chosen values in place of their {names}. Any other braces stay as they are."""
        findings, paths = self.proof.findings, self.proof.only_paths
        if isinstance(findings, str):
            findings = expand_home(fill(findings, chosen))
        proof = self.proof.model_copy(
            update={
                "files": [expand_home(fill(pattern, chosen)) for pattern in self.proof.files],
                "only_paths": paths and [fill(pattern, chosen) for pattern in paths],
                "protect": [fill(pattern, chosen) for pattern in self.proof.protect],
                "tests": [fill(pattern, chosen) for pattern in self.proof.tests],
                "findings": findings,
                "output": self.proof.output and fill(self.proof.output, chosen, re.escape),
                "command": self.proof.command and [fill(a, chosen) for a in self.proof.command],
            }
        )
        env = {name: fill(value, chosen) for name, value in self.env.items()}
        cwd = Path(fill(str(self.cwd), chosen))
        lock = self.lock and fill(self.lock, chosen)
        return self.model_copy(update={"cwd": cwd, "env": env, "proof": proof, "lock": lock})


@dataclass(frozen=True, slots=True)
class Declarations:
    """All that the settings declare of actions."""

    actions: Mapping[str, Action]
    defaults: Action
    own_secrets: Sequence[str] = ()
    tables: Sequence[object] = ()
    """What a kind has in the settings outside its actions."""

    def table(self, shape: type[T]) -> T | None:
        return next((table for table in self.tables if isinstance(table, shape)), None)

    def digest(self, name: str) -> str | None:
        """Changes whenever anything about the action does, its steps and prompts included."""
        if (own := self.actions.get(name)) is None:
            return None
        digest = hashlib.sha256()
        for _, action in [(name, own), *own.members(name, self.actions)]:
            # Only what is set, so that a release with a new key gives the same digest.
            digest.update(codec.dumps(action.model_dump(exclude_unset=True)).encode())
            with suppress(UnreadableFile):
                digest.update(action.read_task().encode())
        return DIGEST + digest.hexdigest()


def fill(text: str, chosen: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda m: quote(chosen[m[1]]) if m[1] in chosen else m[0], text)


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write an amount in US dollars, as in 2.50")
    return value


Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_switch)]


class BudgetedAction(Action):
    """An action that may spend on models, itself or through its members."""

    max_cost: Dollars | None = None
    max_tokens: Positive | None = None

    def overspent(self, used: Report) -> str | None:
        """Which budget is used up, if any, so that nothing more may be started."""
        if self.max_cost and (cost := used.cost_usd or 0) >= self.max_cost:
            return f"max_cost is reached, with {cost:.2f} USD spent"
        if self.max_tokens and used.tokens >= self.max_tokens:
            return f"max_tokens is reached, with {used.tokens:,} tokens used"
        return None

    def within(self, parent: "BudgetedAction", used: Report) -> Self:
        """A copy whose budgets are no more than its parent has left."""
        cost = _least(self.max_cost, parent.max_cost, used.cost_usd or 0)
        tokens = _least(self.max_tokens, parent.max_tokens, used.tokens)
        return self.model_copy(update={"max_cost": cost, "max_tokens": tokens})


def _least(own: float | None, shared: float | None, used: float) -> float | None:
    """A clean-up still starts when nothing is left, and then has only its own budget."""
    return own if shared is None or shared <= used else min(own or shared, shared - used)
