"""Problems, and what each channel was last told of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from store.database import COLUMN, THESE, Reader, Writer

JOB_KINDS = "failing", "flapping", "clean-up", "late", "stuck", "shrunk"
"""The worst first. The core's only other kind is a "fault". A feature may add any, with `note`."""

FRONT = ""
"""The channel that faces the operators: Telegram, or on a fleet's machine its hub."""

_OPEN = "FROM problems WHERE ended_at IS NULL"
CHANNELS = f"(SELECT '{FRONT}' AS name UNION SELECT name FROM channels)"


@dataclass(frozen=True, slots=True)
class Problem:
    subject: str
    """A job's key. Any other subject begins with "!"."""
    name: str
    kind: str
    since: float
    reason: str | None = None
    key: str = ""
    """A subject has at most one open problem for each key."""
    run: int | None = None
    run_id: str | None = None
    """These two name the run that is the latest evidence, or that has ended the problem."""
    raised_by: int | None = None
    """The run in the headline of the alert."""
    failures: int = 0
    alert_after: int = 0
    insists: int = 0
    """Each increase raises a new alert, even if the subject has had one."""
    is_quiet: bool = False
    """The problem is shown in views, and has so far been worth no alert."""
    is_held: bool = False
    """The alert waits for a run that may end the problem."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The details that belong to the problem's kind."""
    machine: str | None = None
    ended_at: float | None = None
    ending: str | None = None
    """How the problem ended, in words that follow its name."""
    is_set_aside: bool = False
    """The problem ended with no evidence that all is well, so it gets no all-clear."""
    raised_at: float = 0
    """When the problem last gave cause for a new message."""
    id: int | None = None
    revision: int = 1

    muted_until: float | None = field(default=None, metadata={COLUMN: None})
    last_seen_at: float | None = field(default=None, metadata={COLUMN: None})
    """These two are for views. The second is set if its machine is out of reach."""

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def rank(self) -> int:
        """The place of its kind in a tally: a job's kinds, then the features', and faults last."""
        if self.kind in JOB_KINDS:
            return JOB_KINDS.index(self.kind)
        return len(JOB_KINDS) + self.casts_doubt + (self.kind == "fault")

    @property
    def is_derived(self) -> bool:
        """Whether its feature finds it afresh for each view, and stores it only to have it told."""
        return bool(self.facts.get("is_derived"))

    @property
    def casts_doubt(self) -> bool:
        """Whether other problems may go unseen because of this one, which is then listed first."""
        return self.kind == "fault" or bool(self.facts.get("casts_doubt"))

    @property
    def is_worth_an_alert(self) -> bool:
        return not (self.is_quiet or self.is_held) and self.failures >= self.alert_after

    @property
    def is_lasting(self) -> bool:
        """False for a connection that has failed only once or twice, which views leave out."""
        return self.kind != "fault" or self.failures >= self.alert_after

    @property
    def failed_runs(self) -> int:
        return self.failures if self.kind != "fault" else 0

    def with_cautions(self, kinds: list[str]) -> "Problem":
        """Note that a success with these cautions has ended it, so its all-clear is not green."""
        noted = {"is_no_good_news": True, "cautions": kinds}
        return replace(self, facts=self.facts | noted) if kinds else self

    def ended(self, at: float, how: str, *, is_set_aside: bool = False) -> "Problem":
        return replace(self, ended_at=at, ending=how, is_set_aside=is_set_aside, is_held=False)


@dataclass(frozen=True, slots=True)
class Told:
    """What one channel was last told of one problem."""

    problem: int
    channel: str
    revision: int = 0
    insists: int = 0
    """These two are the problem's, when the channel last dealt with it."""
    at: float = 0
    """When that last happened outside a mute."""
    said: str | None = None
    """The kind that the subject's alert names, for as long as that is the last word."""
    chat: int | None = None
    message_id: int | None = None
    in_doubt: bool = False
    """A send has begun and nothing says that it failed, so the message may have arrived."""
    is_done: bool = False


Row = tuple[Problem, Told]


async def still_open(db: Reader) -> list[Problem]:
    """This machine's own open problems."""
    return await db.all(Problem, f"{_OPEN} AND machine IS NULL")


async def about(db: Reader, subject: str) -> list[Problem]:
    return await db.all(Problem, f"{_OPEN} AND subject = ?", subject)


async def of_kinds(db: Reader, *kinds: str) -> list[Problem]:
    return await db.all(Problem, f"{_OPEN} AND kind IN {THESE} AND machine IS NULL", kinds)


async def from_a_machine(db: Reader, machine: str) -> list[Problem]:
    return await db.all(Problem, f"{_OPEN} AND machine = ?", machine)


async def count_from(db: Reader, machine: str) -> int:
    """Count a machine's stored problems, open or ended."""
    return int(await db.value("SELECT count(*) FROM problems WHERE machine = ?", machine))


async def subjects(db: Reader) -> list[str]:
    """The subjects of all stored problems, open or ended."""
    return await db.column("SELECT DISTINCT subject FROM problems ORDER BY 1")


async def save(tx: Writer, changed: Iterable[Problem], now: float) -> None:
    """Add each that is new, and revise each that differs from what is stored."""
    for problem in sorted(changed, key=lambda each: each.is_open):
        old = await tx.one(Problem, "FROM problems WHERE id = ?", problem.id)
        if old == problem:
            continue
        if old is None or _cause_to_tell(old) != _cause_to_tell(problem):
            problem = replace(problem, raised_at=now)
        await tx.put("problems", "id", replace(problem, revision=old.revision + 1 if old else 1))


async def note(
    tx: Writer, kind: str, name: str, reason: str | None, now: float, job: str | None = None
) -> None:
    """Open or update a feature's problem, or end it if `reason` is None. Call it at every check.

    `kind` is an adjective in lower case, as in "/var low: 3% free". With the key of a `job`, the
    problem is that job's, and the job's mutes hold for it.
    """
    new = Problem(job or f"!{kind} {name}", name, kind, now, key=kind)
    old = await tx.one(Problem, f"{_OPEN} AND subject = ? AND key = ?", new.subject, kind)
    if reason is not None:
        await save(tx, [replace(old or new, reason=reason)], now)
    elif old:
        await save(tx, [old.ended(now, f"is no longer {kind}")], now)


async def set_aside(tx: Writer, kinds: Sequence[str], now: float) -> None:
    """End this machine's problems of these kinds with no all-clear: nothing checks them now."""
    found = await tx.all(Problem, f"{_OPEN} AND kind IN {THESE}", [*kinds])
    ours = (each for each in found if not each.machine)
    await save(tx, [p.ended(now, "It is no longer checked.", is_set_aside=True) for p in ours], now)


async def move(tx: Writer, old: str, new: str) -> None:
    """Follow a renamed action. A job's key is the action's name, and then its choices."""
    sql = "UPDATE OR IGNORE problems SET subject = ?2 || substr(subject, length(?1) + 1)"
    await tx.change(f"{sql} WHERE subject >= ?1 AND subject < ?1 || '!'", old, new)


async def add_as_told(tx: Writer, ended: Problem, channels: list[str], now: float) -> None:
    """Add an alarm that has ended, so that the channels that had its alert get an all-clear."""
    await save(tx, [ended], now)
    problem = await tx.value("SELECT last_insert_rowid()")
    known = set(await tx.column("SELECT name FROM channels"))
    await note_told(tx, (Told(problem, name, said=ended.kind) for name in known & {*channels}))


def _cause_to_tell(problem: Problem) -> object:
    return problem.is_open, problem.is_worth_an_alert, problem.insists


async def behind(db: Reader, channel: str, last_mute_end: float) -> list[str]:
    """The subjects that have changed, or been muted, since the channel last dealt with them."""
    return await db.column(
        "SELECT DISTINCT subject FROM problems LEFT JOIN told ON problem = id AND channel = ?"
        " WHERE told.revision IS NOT problems.revision OR in_doubt"
        " OR (ended_at IS NULL AND at < ?)",
        *(channel, last_mute_end),
    )


async def as_told(db: Reader, channel: str, subjects: list[str]) -> dict[str, list[Row]]:
    """By subject, the problems that the channel is not done with, the oldest first."""
    ids = f"(SELECT id FROM problems WHERE subject IN {THESE})"
    known = await db.all(Problem, f"FROM problems WHERE id IN {ids} ORDER BY id", subjects)
    source = f"FROM told WHERE channel = ? AND problem IN {ids}"
    by_problem = {told.problem: told for told in await db.all(Told, source, channel, subjects)}
    found: dict[str, list[Row]] = {subject: [] for subject in subjects}
    for problem in known:
        told = by_problem.get(problem.id or 0) or Told(problem.id or 0, channel)
        found[problem.subject] += [] if told.is_done else [(problem, told)]
    return found


async def note_told(tx: Writer, records: Iterable[Told]) -> None:
    for told in records:
        if await tx.value("SELECT 1 FROM problems WHERE id = ?", told.problem):
            await tx.put("told", "problem, channel", told)
    await _drop_the_done(tx)


async def assume_told(tx: Writer, subject: str, now: float, only: str | None = None) -> None:
    """Record that a database, now lost, has told every channel (or `only` one) of a subject."""
    for channel in await tx.column(f"SELECT name FROM {CHANNELS}"):
        rows = (await as_told(tx, channel, [subject]))[subject] if only in (None, channel) else []
        rung = [p for p, told in rows if p.is_open and (p.is_worth_an_alert or told.said)]
        said = min(rung, key=lambda each: each.rank).kind if rung else None
        for p, told in rows:
            told = replace(told, revision=p.revision, insists=p.insists, at=now, in_doubt=False)
            await note_told(tx, [replace(told, said=said, is_done=not p.is_open)])


async def up_to_date(db: Reader, subject: str) -> list[str]:
    """The channels that are owed no news of a subject."""
    return await db.column(
        f"SELECT name FROM {CHANNELS} AS every WHERE NOT EXISTS (SELECT 1 FROM problems"
        " LEFT JOIN told ON problem = id AND channel = every.name"
        " WHERE subject = ? AND told.revision IS NOT problems.revision"
        " AND (failures >= alert_after OR said IS NOT NULL))",
        subject,
    )


async def add_channel(tx: Writer, name: str) -> None:
    """A new channel is not sent what the front has already been told."""
    await tx.change(
        "INSERT OR IGNORE INTO told (problem, channel, revision, insists, at, is_done)"
        " SELECT problem, ?, revision, insists, at, is_done FROM told WHERE channel = ?",
        *(name, FRONT),
    )


async def drop_channel(tx: Writer, name: str) -> None:
    await tx.change("DELETE FROM told WHERE channel = ?", name)
    await _drop_the_done(tx)


async def _drop_the_done(tx: Writer) -> None:
    await tx.change(
        "DELETE FROM problems WHERE ended_at IS NOT NULL AND (SELECT count(*) FROM told"
        f" WHERE problem = id AND is_done) >= (SELECT count(*) FROM {CHANNELS})"
    )
