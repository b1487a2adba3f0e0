"""The older runner's record (`version: 1`), and how it maps to a run and back."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from actions.base.clock import plain_number
from actions.base.durations import DAY
from actions.base.masking import mask
from actions.base.owner_files import SIZE_LIMIT, UnreadableFile, read_text
from actions.base.refusal import Refusal
from actions.base.values import Whole, usable_id
from actions.catalogue.launch import EXEC
from actions.runs.judge import START_WITHIN
from store.cause import Cause
from store.runs import Run

CANCELLED = "cancelled in runvigil"
"""The format has no such state, so a cancelled run is written as failed, for this reason."""

_USUAL_HEARTBEAT = 10
_STALE_SLACK = 5
_TIMES = ("triggered_at", "started_at", "heartbeat_at", "deadline_at", "completed_at")
_LABELS = ("role", "target_issue", "repo", "executor", "write_scope", "prompt_template")
_AS_THEY_ARE = (*_LABELS, "run_id", "pid", "exit_code")
_AS_FREE_TEXT = ("command", "artifact", "recovery", "failure_reason")
FileResult = Literal["added", "updated", "unchanged", "skipped"]


def _instant(text: object) -> float:
    try:
        time = datetime.fromisoformat(text) if isinstance(text, str) else None
    except ValueError:
        time = None
    if time is None or time.tzinfo is None or not 1970 < time.year < 9999:
        raise ValueError("write a time with its zone, as in 2026-01-31T09:30:00Z")
    return time.timestamp()


def _id(word: str) -> str:
    try:
        return usable_id(word, "id")
    except Refusal:  # It skips one record, and does not refuse the whole import.
        remedy = "use up to 64 letters, digits, dots, dashes or _, not digits alone"
        raise ValueError(remedy) from None


LegacyId = Annotated[str, AfterValidator(_id)]
Instant = Annotated[float, BeforeValidator(_instant)]
Seconds = Annotated[float, Field(strict=True, ge=0, le=36500 * DAY)]


class LegacyRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    run_id: LegacyId
    version: Literal[1] = 1
    state: Literal["triggered", "started", "completed", "failed"]
    command: str
    transcript: str | None = None

    triggered_at: Instant
    started_at: Instant | None = None
    heartbeat_at: Instant | None = None
    deadline_at: Instant | None = None
    completed_at: Instant | None = None
    timeout_seconds: Seconds | None = None
    heartbeat_interval_seconds: Seconds | None = None
    trigger_grace_seconds: Seconds | None = None

    pid: Whole | None = None
    exit_code: Whole | None = None
    failure_reason: str | None = None
    artifact: str | None = None
    recovery: str | None = None
    role: str | None = None
    target_issue: str | None = None
    repo: str | None = None
    executor: str | None = None
    write_scope: str | None = None
    prompt_template: str | None = None


def read(file: Path) -> Run:
    """The run that a file describes. It has no number until it is stored."""
    original = strict_json(file)
    if not isinstance(original, dict) or "run_id" not in original:
        raise UnreadableFile(f"{file.name} is not the record of one run: it has no run_id")
    try:
        return _as_run(LegacyRecord.model_validate(original), original)
    except ValidationError as error:
        raise UnreadableFile(f"{file.name}: {first_fault(error)}") from None


def strict_json(file: Path, limit: int = SIZE_LIMIT) -> Any:
    """Read JSON with no repeated key and no NaN, so that it can be written back as it came."""
    try:
        whole = json.loads(read_text(file, limit), object_pairs_hook=_each_key_once)
        json.dumps(whole, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(f"{file.name} is torn or not JSON ({error}): fix it") from None
    return whole


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    why = fault["msg"].removeprefix("Value error, ").replace("Input", "it")
    why = "it is missing: add it" if fault["type"] == "missing" else why
    return ": ".join(map(str, [*fault["loc"][:1], why]))


def from_run(run: Run, transcript: str) -> dict[str, Any]:
    """A run's record. An imported run keeps its own, changed only if the run was ended here."""
    ending = {
        "state": "failed" if run.state == "cancelled" else run.state,
        "failure_reason": CANCELLED if run.state == "cancelled" else run.failure_reason,
        "completed_at": timestamp(run.completed_at),
    }
    if run.imported:
        return run.imported if run.is_open or run.cause == Cause.IMPORTED else run.imported | ending
    return {
        **{name: getattr(run, name) for name in (*_AS_THEY_ARE, *_AS_FREE_TEXT)},
        **{name: timestamp(getattr(run, name)) for name in _TIMES},
        **ending,
        "timeout_seconds": plain_number(run.timeout_seconds),
        "heartbeat_interval_seconds": plain_number(run.heartbeat_interval_seconds),
        "trigger_grace_seconds": START_WITHIN,
        "transcript": transcript,
        "version": 1,
    }


def is_same_run(one: Run, other: Run) -> bool:
    """The older runner gives an id out again once its file is gone, so the id alone won't do."""
    return _identity(one) == _identity(other)


def _identity(run: Run) -> tuple[str, str | None, bytes]:
    return run.run_id, timestamp(run.triggered_at), mask(run.command).encode(errors="replace")


def _as_run(record: LegacyRecord, original: dict[str, Any]) -> Run:
    fields = {name: getattr(record, name) for name in (*_AS_THEY_ARE, *_TIMES, "state")}
    fields |= {name: (text := getattr(record, name)) and mask(text) for name in _AS_FREE_TEXT}
    if record.state in ("triggered", "started"):
        fields["completed_at"] = None
    else:
        last_sign = record.heartbeat_at or record.started_at or record.triggered_at
        fields |= {"cause": "imported", "completed_at": record.completed_at or last_sign}
    if (record.state, record.failure_reason) == ("failed", CANCELLED):
        fields |= {"state": "cancelled", "failure_reason": None}
    interval = record.heartbeat_interval_seconds or _USUAL_HEARTBEAT
    return Run(
        number=0,
        action=EXEC,
        origin="import",
        timeout_seconds=record.timeout_seconds,
        heartbeat_interval_seconds=interval,
        stale_after=2 * interval + _STALE_SLACK,
        stop_grace=0,
        imported=original,
        **fields,
    )


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key[:40]!r} is given twice")
        found[key] = value
    return found


def timestamp(at: float | None) -> str | None:
    return None if at is None else f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True, slots=True)
class FileOutcome:
    """What an import or an export did with one record."""

    file: str
    result: FileResult
    run_id: str | None = None
    note: str | None = None
    """Why it was skipped, or what its owner would not expect. It names the file."""
    is_open: bool = False
    is_expired: bool = False
    """It ended longer ago than history is kept."""
