"""A launch: an action made ready to run, with its choices filled in and its environment known."""

import asyncio
import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from actions.base import masking
from actions.base.clock import Moment
from actions.base.fingerprint import Fingerprint, fingerprints
from actions.base.git import branch_of
from actions.base.owner_files import UnreadableFile
from actions.base.owner_paths import on_its_own_thread
from actions.catalogue.action import Action, Declarations, fill
from store.report import Caution
from store.runs import RESUMES, Origin, Run, State
from store.steps import Step

EXEC = "exec"
"""The name of a launch that is asked for at the terminal, and is no registered action."""
OUTCOME = "RUNVIGIL_OUTCOME"
"""Tells a clean-up how its pipeline went."""
UNSTORED = {"stored": False}
"""The metadata of a field that never goes into the spec."""
QUICK_READ = 0.1
READ_TIMEOUT = 20.0
"""Long enough for a sleeping disk to spin up."""

_OF_TESTS = r"(?<!la)test|rspec|verify|check\b"
_NO_ANSWER = "its folder (cwd) or its files do not answer: check their mount"


@dataclass(frozen=True, slots=True)
class Limits:
    max_running: int = 200
    transcript: int = 32_000_000


@dataclass(frozen=True, slots=True)
class Resumption:
    run: int
    session: str | None = None
    worktree: str | None = None
    branch: str | None = None
    base: str | None = None
    base_name: str | None = None
    cautions: list[Caution] | None = None


@dataclass(frozen=True, slots=True)
class OnBranch:
    """Another run's branch, how a worktree on it is set up, and what holds for work on it."""

    run: int
    branch: str
    cwd: Path
    setup: list[str] | None
    setup_timeout: float
    copy: list[str]
    protect: list[str] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Host:
    """The worktree into which a launch has been moved."""

    on: OnBranch
    repository: Path
    place: str
    base: str


@dataclass(frozen=True, slots=True)
class CronLine:
    """What `exec` knows of its line."""

    taken: frozenset[str]
    """The names that the line cannot have, in lower case."""
    name: str | None = None
    due_at: float | None = None
    """When the line is expected to run next."""
    grace: float = 0
    cron: str = ""
    zone: str = ""
    """`due_at` was calculated from `cron` and `zone`."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A kind narrows `action`, adds what its driver needs, and overrides what differs."""

    runs_others: ClassVar[bool] = False

    name: str
    action: Action
    choices: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict, metadata=UNSTORED)
    """It may hold secrets, so it goes to the keeper through a pipe."""
    variables: dict[str, str] = field(default_factory=dict, metadata=UNSTORED)
    """The part of its environment that its `env_file` and its `env` give."""
    secrets: list[Fingerprint] = field(default_factory=list)
    prompt: str | None = None
    branch: str | None = None
    branch_name: str | None = None
    """What a branch of its own is named after, if not its run."""
    resumes: Resumption | None = None
    on_branch: OnBranch | None = None
    """Set for an action that a result has offered."""
    host: Host | None = None
    outcome: State | None = None
    """For a clean-up, that of its pipeline."""
    is_approved: bool = False
    """Someone has confirmed this launch, though its own action may not ask for that."""
    launch_error: str | None = None
    """Why it cannot start. It still becomes a run, so that the failure is recorded and sent."""
    reader: Callable[[Any], Any] | None = field(default=None, metadata=UNSTORED)
    """Set while its inputs are unread: its env_file, prompt and branch. Reading them may hang."""
    is_frozen: bool = field(default=False, metadata=UNSTORED)
    """Its run has its spec already, and needs only an environment."""

    run_id: str | None = None
    job_key: str | None = None
    line: CronLine | None = field(default=None, metadata=UNSTORED)
    is_piped: bool = field(default=False, metadata=UNSTORED)
    """Its worker gets the stdin and stdout of the process that launches it."""
    executor: str | None = None
    artifact: str | None = None

    @property
    def argv(self) -> list[str] | None:
        """What the keeper starts. None: the kind's driver."""
        return None

    @property
    def stdin(self) -> bytes | None:
        return None

    @property
    def program(self) -> str | None:
        return None

    @property
    def command_line(self) -> str:
        return self.program or self.action.kind

    @property
    def task_file(self) -> Path | None:
        return self.action.task_file

    @property
    def id_stem(self) -> str:
        return self.name

    @property
    def exclusive_key(self) -> str | None:
        """While a run holds this key, a second request joins that run."""
        return None if self.action.overlap else self.name

    @property
    def locks(self) -> list[str]:
        return [self.action.lock] if self.action.lock else []

    @property
    def clean_up_time(self) -> float:
        return 0

    @property
    def ok_exit_codes(self) -> list[int]:
        """The exit codes that mean success, for the process that the keeper starts."""
        return [0]

    @property
    def skip_exit_codes(self) -> list[int]:
        return []

    @property
    def stop_signal(self) -> str:
        return "TERM" if self.runs_others else self.action.stop_signal

    @property
    def stop_grace(self) -> float:
        return self.action.stop_grace

    @property
    def leftovers(self) -> str:
        return self.action.leftovers

    @property
    def launch_environment(self) -> dict[str, str]:
        return self.environment | ({OUTCOME: self.outcome} if self.outcome else {})

    @property
    def members(self) -> list["Launch"]:
        """Its steps or its roles."""
        return []

    @property
    def by_step(self) -> dict[str, "Launch"]:
        """Its members by their names, and itself under "", which no renaming changes."""
        return {"": self} | {member.name: member for member in self.members}

    @property
    def all_secrets(self) -> list[Fingerprint]:
        return self.secrets

    @property
    def branches_off(self) -> bool:
        """Whether it starts a branch of its own from another run's, and cannot work on that one."""
        return self.action.branches_off

    @property
    def seems_to_run_tests(self) -> bool:
        """Whether it is a command that its owner may well take for a proof."""
        argv = self.action.argv
        return bool(argv and re.search(_OF_TESTS, " ".join([self.name, *argv])))

    @property
    def needs_vetting(self) -> bool:
        """Whether what it or a member leaves on a branch is a model's work."""
        return self.action.needs_vetting or any(member.needs_vetting for member in self.members)

    @property
    def worktree_keys(self) -> Action | None:
        """The action that says how its worktree is made, if that is not its own."""
        return None

    def resuming(self, earlier: Run) -> Self:
        """A copy that goes on where an earlier run stopped. A kind may add a `session`."""
        report = earlier.report
        branch = report.worktree, report.branch, report.base, report.base_name
        return replace(self, resumes=Resumption(earlier.number, None, *branch, report.cautions))

    def as_a_step(self, appendix: str) -> Self:
        """A copy whose prompt has what a pipeline adds to it."""
        return replace(self, prompt=self.prompt and self.prompt + appendix)

    def confirmed(self) -> Self:
        """A copy for which every confirmation on the way has been given in advance."""
        return self

    def masking(self, secrets: Sequence[Fingerprint]) -> Self:
        return replace(self, secrets=[*self.secrets, *secrets])

    def with_members(self, members: list["Launch"], declared: Declarations) -> Self:
        return self

    def with_inputs(self, inherited: Mapping[str, str], declared: Declarations) -> Self:
        action, prompt, variables, error = self.action, self.prompt, {}, None
        try:
            variables = action.read_env_file()
        except UnreadableFile as unreadable:
            error = f"env_file: {unreadable}"
        try:
            chosen = dict(zip(action.choices, self.choices, strict=True))
            prompt = fill(self.read_task(), chosen) or prompt
        except UnreadableFile as unreadable:
            error = error if self.is_frozen else f"{action.task_key}: {unreadable}"
        variables |= action.env
        environment = {**inherited, "PWD": str(action.cwd), **variables}
        return replace(
            self,
            variables=variables,
            environment=environment,
            secrets=[*secrets_in(environment, declared), *fingerprints(action.read_secrets())],
            launch_error=error,
            prompt=prompt,
            branch=branch_of(action.cwd),
        )

    def read_task(self) -> str:
        return self.action.read_task()

    def read(self) -> Self:
        if self.reader is None:
            return self
        whole: Self = self.reader(replace(self, reader=None))
        return whole

    def frozen(self) -> dict[str, Any]:
        """The launch as it is written to the spec: without anything that may be a secret."""
        stored = (each.name for each in fields(self) if each.metadata != UNSTORED)
        action = self.action.model_copy(update={"env": {}})
        return {name: getattr(self, name) for name in stored} | {"action": action}

    def with_environment(self, launch_environment: MutableMapping[str, str]) -> Self:
        """The reverse of `launch_environment`, for its driver."""
        return replace(self, environment=dict(launch_environment))


@dataclass(frozen=True, slots=True)
class Kind:
    action: type[Action]
    launch: type[Launch]


@dataclass(frozen=True, slots=True)
class Request:
    """Where a launch was asked for, and where its result is awaited."""

    origin: Origin
    key: str | None = None
    """The same key never starts a second run."""
    chat: int | None = None
    topic: int | None = None
    parent: int | None = None
    queues: bool = False
    """The run waits for its turn, where it would otherwise join another or be refused."""
    is_patient: bool = False
    """No `wait_limit` applies to the run."""
    step: Step | None = None
    """The parent's step that the run is for. Both are committed together, before it starts."""
    until: Moment | None = None
    """No run is recorded after this."""


def secrets_in(environment: Mapping[str, str], declared: Declarations) -> list[Fingerprint]:
    return fingerprints([*masking.secret_values(environment), *declared.own_secrets])


def resume_key(earlier: Run) -> str:
    """The request key by which a run is resumed only once. The new run can be resumed too."""
    return f"{RESUMES}{earlier.number}"


class Inputs:
    """Reads a launch's env_file, prompt and branch, without hanging on their mount."""

    def __init__(self) -> None:
        self._hung: dict[str, asyncio.Future[Launch]] = {}
        """The reads that hang, by action. Each holds a thread, so no second one is started."""

    async def read_if_quick(self, launch: Launch) -> Launch:
        """A launch that comes back unread is recorded as it is, and read at its launch."""
        return await self._within(QUICK_READ, launch) or launch

    async def read(self, launch: Launch) -> Launch:
        return await self._within(READ_TIMEOUT, launch) or replace(
            launch, reader=None, launch_error=_NO_ANSWER
        )

    async def _within(self, seconds: float, launch: Launch) -> Launch | None:
        if launch.reader is None:
            return launch
        reading = None
        try:
            async with asyncio.timeout(seconds):
                while (hung := self._hung.get(launch.name)) and not hung.done():
                    await asyncio.wait([hung])
                reading = on_its_own_thread(launch.read)
                return await asyncio.shield(reading)
        except TimeoutError:
            if reading:
                self._hung[launch.name] = reading
            return None
