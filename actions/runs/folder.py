"""A run's folder, and the models of the JSON files that the launcher, keeper and driver write."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from actions.base.fingerprint import Fingerprint
from actions.catalogue.launch import CronLine, Limits
from actions.keeper import files
from store import codec
from store.cause import Cause
from store.report import Caution, Report

RUNS = "runs"
STDIN = "stdin"
ANSWER = "answer.md"
DIFF = "changes.diff"
WORKTREE = "worktree"
TRIAL = "trial-"
"""Begins the name of a scratch folder, in which a proof has a fresh clone."""
TOLD = "told"
"""Marks a run whose failure was alerted. It is a file, so that it survives a lost database."""


class Form(BaseModel):
    """The base of every file's model. Unknown fields are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


FormT = TypeVar("FormT", bound=Form)
CInt = Annotated[int, Field(ge=-(2**31), lt=2**31)]
"""A pid or an exit status. A larger number means a damaged file, and would not fit the store."""


class KeeperSpec(Form):
    """The part of the spec that the keeper reads."""

    argv: list[str]
    cwd: str
    stdin: str | None
    driven: bool
    conducts: bool
    """The worker runs other runs, and is given the time to cancel them before all is stopped."""
    timeout: float | None
    extend_step: float
    heartbeat: float
    stop_grace: float
    clean_up_time: float = 0
    quiet_after: float | None
    leftovers: str
    transcript_limit: int
    stop_signal: str = "TERM"
    stop_within: float | None = None
    """How long a shutdown should wait for the run to stop."""
    memory_limit: int | None = None
    nice: int | None = None
    ok_exit_codes: list[int] = Field(default_factory=lambda: [0])
    skip_exit_codes: list[int] = Field(default_factory=list)


class Expectation(Form):
    """When a cron line is next due, by its `--expect`."""

    cron: str
    zone: str
    due_at: float
    grace: float

    @classmethod
    def of(cls, line: CronLine | None) -> "Expectation | None":
        if line is None or line.due_at is None:
            return None
        return cls(cron=line.cron, zone=line.zone, due_at=line.due_at, grace=line.grace)


class Masks(Form):
    """The part of the spec that is needed to mask the run's output."""

    secrets: list[Fingerprint]


class Variables(Form):
    """Digests that show whether the settings still give a run and its steps the same variables."""

    salt: str
    digests: dict[str, str]
    used: dict[str, list[str]]
    """The variables that the command line uses. Like `digests`, it is keyed by step."""


class Spec(Masks):
    """A run as it was at its trigger. It holds no environment, and so no secret."""

    version: int = 1
    run_id: str
    keeper: KeeperSpec
    job: dict[str, Any]
    """The launch, which only its kind can read."""
    limits: Limits
    runs_dir: str | None = None
    """The folder of all runs at the trigger. The run's processes carry it as a marker."""
    record: dict[str, Any] | None = None
    """The run's row at the trigger, from which a lost row is rebuilt. See `migration.read_spec`."""
    variables: Variables | None = None
    expected: Expectation | None = None
    cautions: list[Caution] | None = None
    """For a retry, those of the earlier attempts that starting anew does not undo."""


class WorkerStatus(Form):
    """What the keeper's heartbeat says of the worker."""

    pid: CInt | None
    birth: str | None = None
    is_a_driver: bool = False
    started_at: float
    started_tick: float
    heartbeat_at: float
    output_at: float | None = None
    allowed: float | None
    """The timeout with its extensions."""
    deadline_at: float | None
    is_held: bool = False
    silences: int = 0
    quiet: Literal["busy", "idle"] | None = None
    output_fault: str | None = None
    is_shutting_down: bool = False


class KeeperHeartbeat(Form):
    keeper: int | None
    tick: float
    worker: WorkerStatus | None = None


class Result(Form):
    """How the worker ended, as the keeper writes it."""

    cause: Cause
    status: CInt | None
    """The exit status, or minus the number of the signal that ended the worker."""
    is_ok: bool | None = None
    """Whether that status means success. If this is not stated, only 0 does."""
    is_a_skip: bool = False
    """Whether that status means that there was nothing to do."""
    detail: str | None = None
    at: float
    out_of_memory: bool = False
    """One of the run's processes was killed for lack of memory."""
    cpu_seconds: float | None = None
    peak_memory_bytes: Annotated[int, Field(ge=0, lt=2**63)] | None = None

    @property
    def exited_well(self) -> bool:
        return self.status == 0 if self.is_ok is None else self.is_ok


class Progress(Form):
    pid: CInt | None = None
    report: Report

    @model_validator(mode="before")
    @classmethod
    def _is_a_report(cls, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        json.dumps(stored, allow_nan=False)  # `extra` is unchecked, and SQLite cannot query a NaN.
        return {"pid": stored.pop("pid", None), "report": stored}


class SharedFile(Form):
    name: str
    size: int
    left_out: Literal["too large", "too many", "link", "changed", "fault"] | None = None
    fault: str | None = None


class DriverVerdict(Form):
    """A driver's account of how its run ended.

    A driver exits 0 only if all is well, so a lost verdict can never pass a failed run.
    """

    passed: bool = False
    cause: Cause = Cause.EXIT
    reason: str | None = None
    quote: str | None = None
    quote_withheld: bool = False
    status: CInt | None
    artifact: str | None = None
    artifact_matched: bool = False
    proof_bytes: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    shared: list[SharedFile] = Field(default_factory=list)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def path(self) -> Path:
        return self._path

    @classmethod
    def of(cls, state_dir: Path, number: int) -> "RunFolder":
        return cls(state_dir.joinpath(RUNS, str(number)))

    @property
    def number(self) -> int:
        return int(self.path.name)

    @property
    def transcript(self) -> Path:
        return self.path / files.TRANSCRIPT

    @property
    def copies(self) -> Path:
        return self.path / files.SHARED

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self.path.mkdir(mode=0o700)
        self.transcript.touch(mode=0o600)
        (self.path / files.SPARE_CANCEL).touch(mode=0o600)

    def write(self, name: str, form: object) -> None:
        draft = self.path / f"{name}.draft"
        draft.write_text(codec.dumps(form), "ascii")
        draft.replace(self.path / name)

    def read(self, name: str, form: type[FormT]) -> FormT | None:
        """Read one of the run's files. Return None if it is missing or damaged."""
        try:
            # Every open run is read each second, and pathlib would take longer than the reading.
            with open(f"{self.path}/{name}", "rb", buffering=0) as file:
                return codec.loads(form, file.read())
        except (FileNotFoundError, ValueError):
            return None

    def mark_told(self) -> None:
        with suppress(OSError):
            (self.path / TOLD).touch()

    def answer(self) -> str | None:
        """What an agent answered or a command reported, if it did."""
        try:
            return (self.path / ANSWER).read_text("utf-8")
        except FileNotFoundError:
            return None

    def leave_answer(self, text: str) -> None:
        (self.path / ANSWER).write_text(text, "utf-8", errors="replace")


def transcript_path(number: int) -> str:
    """A transcript's path relative to the state folder, as messages and records give it."""
    return f"{RUNS}/{number}/{files.TRANSCRIPT}"


def answer_path(number: int) -> str:
    return f"{RUNS}/{number}/{ANSWER}"
