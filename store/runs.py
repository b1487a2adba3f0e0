"""Runs and their events. Every change of state is guarded, so one of two racers writes nothing."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from store import codec
from store.cause import SKIPPED, Cause, as_tests
from store.database import COLUMN, Reader, Writer
from store.report import Report

State = Literal["triggered", "started", "completed", "failed", "cancelled"]
Origin = Literal[
    "chat", "terminal", "schedule", "exec", "cron", "step", "drill", "import", "ledger"
]
"""What asked for a run. The properties of `Run` say what follows from that."""
BY_HAND: tuple[Origin, ...] = ("chat", "terminal", "exec")
FOR_OTHER_WORK: Origin = "ledger"
Sharing = Literal["none", "tail", "file"]

RESUMES = "resume "
"""Followed by a run's number, this is the `request` of the run that resumes it."""

ITS_RETRY = "its retry delay"
ITS_PAUSE = "the end of its pause"
"""What a scheduled run waits for while its schedule is paused. No `wait_limit` applies then."""

OPEN = "state IN ('triggered', 'started')"
LIVE = f"({OPEN} OR remains)"
_LISTED = f"origin NOT IN ('drill', '{FOR_OTHER_WORK}')"


@dataclass(frozen=True, slots=True)
class Run:
    number: int
    run_id: str
    action: str
    origin: Origin
    command: str
    triggered_at: float
    timeout_seconds: float | None
    heartbeat_interval_seconds: float
    stale_after: float
    stop_grace: float
    state: State = "triggered"
    choices: list[str] = field(default_factory=list)
    share_output: Sharing = "none"

    request: str | None = None
    """What asked for the run, such as a Telegram update. One request never starts two runs."""
    chat: int | None = None
    topic: int | None = None
    exclusive_key: str | None = None
    job_key: str | None = field(default=None, metadata={COLUMN: "streak_key"})
    line: str | None = None
    """What the run's cron line was called at the time."""
    needs_place: bool = True
    waiting_for: str | None = None
    """Until the run is admitted, what it waits for, in words."""
    awaited_key: str | None = None
    """The exclusive key that the run takes once it is admitted."""
    locks: list[str] = field(default_factory=list)
    behind: int | None = None
    """The run whose end this one waits for. Until then nobody needs to look at it."""
    not_before: float | None = None
    """For a retry: its trigger plus its delay, by the wall clock of that moment."""
    wait_limit: float | None = None
    clean_up_time: float = 0
    """How long its `always` steps may take, on top of its deadline and its grace."""

    attempt: int = 1
    retries: int = 0
    retry_delay: float = 0
    first_attempt: int | None = None
    next_attempt: int | None = None
    """The number of the retry. A failure that has one is neither counted nor told."""

    role: str | None = None
    target_issue: str | None = None
    repo: str | None = None
    executor: str | None = None
    write_scope: str | None = None
    prompt_template: str | None = None
    branch: str | None = None
    recovery: str | None = None

    boot: str | None = None
    triggered_tick: float = 0.0
    """While the run waits, the tick that its wait counts from. Then, that of its admission."""
    started_at: float | None = None
    heartbeat_at: float | None = None
    output_at: float | None = None
    deadline_at: float | None = None
    pid: int | None = None
    warnings: list[str] = field(default_factory=list, metadata={COLUMN: "concerns"})
    """What is amiss with the run while it is open."""

    completed_at: float | None = None
    cause: Cause | None = None
    exit_code: int | None = None
    failure_reason: str | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    artifact: str | None = None
    artifact_matched: bool = False
    """The artifact is a match of the owner's `proof.output`, and so may be shown as a link."""
    has_orphans: bool = field(default=False, metadata={COLUMN: "remains"})
    """The run ended without a result from its keeper, and its processes must still be stopped."""
    imported: dict[str, Any] | None = None

    parent: int | None = None
    """The run whose step this is, and which tells of its failure."""
    report: Report = field(default=Report(), metadata={COLUMN: "details"})
    """The driver's latest report."""
    quote: str | None = None
    """The end of the reason, where that is the worker's own words."""
    quote_withheld: bool = False

    usual_seconds: float | None = None
    slow_after: float | None = None
    usual_bytes: int | None = None
    """These three are the job's at the trigger. The last two are set only if it may warn."""
    proof_bytes: int | None = None
    is_pruned: bool = False
    """The action's `keep` has removed the run's folder."""
    tells_success: bool = False
    shared_files: int = 0

    @property
    def is_a_drill(self) -> bool:
        """Whether `failure-test` made it, to prove that an alert arrives."""
        return self.origin == "drill"

    @property
    def was_due(self) -> bool:
        """Whether a schedule or a cron line started it."""
        return self.origin in ("schedule", "cron")

    @property
    def serves_other_work(self) -> bool:
        """Whether it was started for work that runs elsewhere, which tells of its result."""
        return self.origin == FOR_OTHER_WORK

    @property
    def carries_a_message(self) -> bool:
        """Whether that work gave it a message to deliver, which only its requester has."""
        return self.serves_other_work and self.request is not None

    @property
    def will_recur(self) -> bool:
        """Whether what started it will start its action again."""
        return self.origin == "schedule" or self.serves_other_work

    @property
    def counts_for_a_job(self) -> bool:
        """A step counts under its parent. A drill and an imported record count for nothing."""
        return not (self.parent or self.origin in ("drill", "import"))

    @property
    def own_reason(self) -> str | None:
        reason = self.failure_reason
        return reason.removesuffix(f": {self.quote}") if reason and self.quote else reason

    @property
    def told_reason(self) -> str | None:
        """`own_reason` for a message, where a proof command on a branch is its tests."""
        reason = self.own_reason
        return as_tests(reason) if reason and self.works_on_a_branch else reason

    @property
    def works_on_a_branch(self) -> bool:
        """Whether it adds to a branch of runvigil's. An offered command only uses one."""
        if self.report.offered_by:
            return self.report.base is not None
        is_a_step_there = self.parent and (self.branch or "").startswith("runvigil/")
        return bool(self.report.worktree or is_a_step_there)

    @property
    def caution_kinds(self) -> list[str]:
        """Each once, the gravest first."""
        return [*dict.fromkeys(each.kind for each in self.report.cautions or [])]

    @property
    def passed_with(self) -> list[str]:
        """The kinds of its cautions if it has completed. It must then not be shown as green."""
        return self.caution_kinds if self.state == "completed" else []

    @property
    def was_skipped(self) -> bool:
        return self.state == "cancelled" and self.failure_reason == SKIPPED

    @property
    def can_be_resumed(self) -> bool:
        can_be_made_again = (
            self.origin in ("chat", "terminal", "schedule") or self.report.worktree is not None
        )
        has_stopped = self.state in ("failed", "cancelled") and not (
            self.is_pruned or self.next_attempt
        )
        return can_be_made_again and has_stopped and bool(self.report.resumable)

    @property
    def delay(self) -> float:
        """How long a retry waits before it takes its turn."""
        return self.not_before - self.triggered_at if self.not_before else 0

    @property
    def ready_tick(self) -> float:
        return self.triggered_tick + self.delay

    def has_waited_too_long(self, boot: str, tick: float) -> bool:
        if self.waiting_for in (None, ITS_PAUSE) or self.wait_limit is None:
            return False
        return boot == self.boot and tick >= self.ready_tick + self.wait_limit

    @property
    def askers(self) -> list[str]:
        """The ids of the runs that wait for an answer: this one, and those below it."""
        own = [self.run_id] if self.report.question else []
        return [*own, *(self.report.askers or [])] if self.is_open else []

    @property
    def first_number(self) -> int:
        """The number of its first attempt, which all its attempts share."""
        return self.first_attempt or self.number

    @property
    def is_open(self) -> bool:
        return self.state in ("triggered", "started")


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """The latest signs of life of a worker that has started."""

    pid: int | None
    started_at: float
    heartbeat_at: float
    output_at: float | None
    deadline_at: float | None
    report: Report = field(default=Report())


@dataclass(frozen=True, slots=True)
class Ending:
    state: State
    cause: Cause
    at: float
    reason: str | None = None
    exit_code: int | None = None
    artifact: str | None = None
    artifact_matched: bool = False
    has_orphans: bool = False
    quote: str | None = None
    quote_withheld: bool = False
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    proof_bytes: int | None = None
    shared_files: int = 0


@dataclass(frozen=True, slots=True)
class Event:
    run: int
    at: float
    kind: str
    detail: str | None = None


def as_triggered(run: Run) -> dict[str, Any]:
    """A new run for its spec file, as it will be once it has been admitted."""
    key = run.exclusive_key or run.awaited_key
    admitted = replace(run, waiting_for=None, awaited_key=None, behind=None, exclusive_key=key)
    stored: dict[str, Any] = codec.dump(admitted, defaults=False)
    return stored


def from_triggered(stored: dict[str, Any]) -> Run | None:
    """The reverse of `as_triggered`, or None if the record is damaged."""
    try:  # A spec may leave out a timeout that the run does not have.
        return codec.load(Run, {"timeout_seconds": None} | stored)
    except ValueError:
        return None


async def add(tx: Writer, run: Run) -> None:
    await tx.insert("runs", run)
    await note(tx, Event(run.number, run.triggered_at, "triggered", run.origin))


async def relabel(tx: Writer, run: Run) -> None:
    """Record what was known only once the run's inputs had been read."""
    await tx.change(
        "UPDATE runs SET command = ?, recovery = ?, branch = ?, stop_grace = ? WHERE number = ?",
        *(run.command, run.recovery, run.branch, run.stop_grace, run.number),
    )


async def take_heartbeat(tx: Writer, run: Run, heartbeat: Heartbeat) -> bool:
    """Record a start or a heartbeat, unless another reader has recorded an end."""
    number = run.number
    if run.state == "triggered" and await tx.change(
        "UPDATE runs SET state = 'started', waiting_for = NULL"
        " WHERE number = ? AND state = 'triggered'",
        number,
    ):
        await note(tx, Event(number, heartbeat.started_at, "started", f"pid {heartbeat.pid}"))
    return bool(
        await tx.change(
            "UPDATE runs SET pid = ?, started_at = ?, heartbeat_at = ?, output_at = ?,"
            " deadline_at = ?, details = ?, branch = coalesce(?, branch)"
            f" WHERE number = ? AND {OPEN}",
            *(heartbeat.pid, heartbeat.started_at, heartbeat.heartbeat_at, heartbeat.output_at),
            *(heartbeat.deadline_at, heartbeat.report, heartbeat.report.branch, number),
        )
    )


async def swap_warnings(tx: Writer, run: Run, warnings: list[str]) -> bool:
    return bool(
        await tx.change(
            f"UPDATE runs SET concerns = ? WHERE number = ? AND concerns = ? AND {OPEN}",
            *(warnings, run.number, run.warnings),
        )
    )


async def end(tx: Writer, number: int, ending: Ending) -> bool:
    """End an open run. Only the caller who gets True has ended it, and may tell of that."""
    won = await tx.change(
        "UPDATE runs SET state = ?, cause = ?, completed_at = ?, failure_reason = ?, exit_code = ?,"
        " artifact = coalesce(?, artifact), artifact_matched = ?, remains = ?, concerns = '[]',"
        " quote = ?, quote_withheld = ?, proof_bytes = ?, shared_files = ?, waiting_for = NULL,"
        # A step's keeper may outlive its parent's, which then never learns of that step's peak.
        " cpu_seconds = ?, peak_memory_bytes = (SELECT max(peak) FROM (SELECT ? AS peak"
        "  UNION ALL SELECT peak_memory_bytes FROM runs WHERE parent = ?))"
        f" WHERE number = ? AND {OPEN}",
        *(ending.state, ending.cause, ending.at, ending.reason, ending.exit_code),
        *(ending.artifact, ending.artifact_matched, ending.has_orphans),
        *(ending.quote, ending.quote_withheld, ending.proof_bytes, ending.shared_files),
        *(ending.cpu_seconds, ending.peak_memory_bytes, number, number),
    )
    if won:
        await note(tx, Event(number, ending.at, ending.state, ending.reason))
    return bool(won)


async def clear_orphans(tx: Writer, number: int) -> None:
    await tx.change("UPDATE runs SET remains = 0 WHERE number = ?", number)


async def note(tx: Writer, event: Event) -> None:
    await tx.insert("events", event)


async def events(db: Reader, number: int) -> list[Event]:
    return await db.all(Event, "FROM events WHERE run = ? ORDER BY id", number)


async def last_number(db: Reader) -> int:
    """The highest number ever given, pruned runs included."""
    return int(await db.value("SELECT seq FROM sqlite_sequence WHERE name = 'runs'") or 0)


async def by_number(db: Reader, number: int) -> Run | None:
    return await db.one(Run, "FROM runs WHERE number = ?", number)


async def latest_attempt(db: Reader, run: Run) -> Run:
    while run.next_attempt and (following := await by_number(db, run.next_attempt)):
        run = following
    return run


async def deciding_attempt(db: Reader, last: Run) -> Run:
    """The attempt whose result counts: the last, or the one before if the last was skipped."""
    if not (last.was_skipped and last.first_attempt):
        return last
    sql = "FROM runs WHERE number >= ? AND next_attempt = ?"
    return await db.one(Run, sql, last.first_attempt, last.number) or last


async def root_of(db: Reader, run: Run) -> Run:
    """The run that was asked for, of which this one is a part."""
    parent = await by_number(db, run.parent) if run.parent else None
    return await root_of(db, parent) if parent else run


async def by_id(db: Reader, run_id: str) -> Run | None:
    return await db.one(Run, "FROM runs WHERE run_id = ?", run_id)


async def by_request(db: Reader, request: str) -> Run | None:
    return await db.one(Run, "FROM runs WHERE request = ?", request)


async def resumed_by(db: Reader, run: Run) -> Run | None:
    before, _, number = (run.request or "").partition(RESUMES)
    return await by_number(db, int(number)) if number and not before else None


async def latest_of(db: Reader, action: str) -> Run | None:
    return await db.one(Run, "FROM runs WHERE action = ? ORDER BY number DESC", action)


async def holding(db: Reader, exclusive_key: str) -> Run | None:
    return await db.one(Run, f"FROM runs WHERE exclusive_key = ? AND {LIVE}", exclusive_key)


async def live(db: Reader) -> list[Run]:
    return await db.all(Run, f"FROM runs INDEXED BY runs_live WHERE {LIVE} ORDER BY number")


async def still_open(db: Reader) -> list[Run]:
    return [run for run in await live(db) if run.is_open]


async def with_warnings(db: Reader) -> list[Run]:
    """The open runs that have a warning, or that have met an agent's limit."""
    amiss = "concerns != '[]' OR json_extract(details, '$.limit') IS NOT NULL"
    source = f"FROM runs INDEXED BY runs_live WHERE {LIVE} AND {OPEN} AND ({amiss})"
    return await db.all(Run, source)


async def last_end(db: Reader) -> float:
    return float(await db.value("SELECT max(completed_at) FROM runs") or 0)


async def open_children(db: Reader, parent: int) -> list[Run]:
    return await db.all(Run, f"FROM runs WHERE parent = ? AND {OPEN}", parent)


async def unknown_among(db: Reader, numbers: list[int]) -> list[int]:
    sql = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT number FROM runs)"
    return await db.column(sql, numbers)


async def latest_ended(db: Reader, limit: int) -> list[Run]:
    return await db.all(
        Run,
        f"FROM runs INDEXED BY runs_by_end WHERE completed_at IS NOT NULL AND {_LISTED}"
        " ORDER BY completed_at DESC LIMIT ?",
        limit,
    )


async def count_ended(db: Reader, state: State, since: float, at_most: int) -> int:
    return int(
        await db.value(
            "SELECT count(*) FROM (SELECT 1 FROM runs"
            f" WHERE state = ? AND completed_at >= ? AND {_LISTED} AND origin != 'step'"
            " AND next_attempt IS NULL LIMIT ?)",
            *(state, since, at_most),
        )
    )


async def after(db: Reader, number: int, limit: int) -> list[Run]:
    return await db.all(Run, "FROM runs WHERE number > ? ORDER BY number LIMIT ?", number, limit)
