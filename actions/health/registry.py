"""Which job a run belongs to, and what that job is called."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from actions.catalogue.catalogue import SELF_TEST
from actions.catalogue.launch import EXEC, Launch
from actions.health import usual
from store import jobs, runs
from store.database import Reader, Writer
from store.jobs import Job
from store.runs import Run

_NAMED = "line:"
_SHELL = re.compile(r"(ba|da|z|k|a)?sh")
_BEFORE_A_SCRIPT = re.compile(r"-[a-z]*c[a-z]*")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_A_NAME = re.compile(r"[^\W\d][\w.+-]{0,39}|\d[\w.+-]{0,38}[^\W\d]")
_SEPARATOR = re.compile(r"[;&|\n]+")
_LEADS_TO_THE_PROGRAM = {"exec", "command", "time", "!"}
_ONLY_PREPARES = {"cd", "set", "export", "umask", "ulimit", "source", ".", "sleep", "test", "["}
_MAY_HIDE_A_SEPARATOR = re.compile(r"\$\(|`|<<|\$\{[^}]*[\s;&|]|\\[;&|]|['\"][;&|\n]+['\"]")


def key_of_a_named_line(name: str) -> str:
    return _NAMED + name.lower()


async def note_trigger(tx: Writer, run: Run, launch: Launch) -> Run:
    """Update a job for a new run and its settings. Return the run with the job's name and norms."""
    line, action = launch.line, launch.action
    run = replace(run, line=line.name) if line and line.name else run
    job = await job_of(tx, run, line.taken if line else ())
    if job is None or job.kind == "one-off":
        return run
    job = replace(job, alert_after=action.alert_after, last_run_id=run.run_id)
    if line is None:
        is_scheduled = action.schedule and run.choices in action.scheduled_choices
        job = replace(job, recurs=bool(is_scheduled) or run.will_recur)
    elif line.due_at or run.origin == "cron":  # A run by hand leaves the expectation as it is.
        late_at = line.due_at and line.due_at + line.grace
        job = replace(job, recurs=True, due_at=line.due_at, late_at=late_at, not_run=None)
    await jobs.put(tx, job)
    successes = await jobs.successes(tx, job, usual.WINDOW)
    run = usual.with_norms(run, job, successes, warns=action.warn_unusual)
    run = replace(run, tells_success=action.tell_success and run.was_due)
    return replace(run, line=job.name) if job.is_a_line else run


async def note_refusal(tx: Writer, draft: Run, launch: Launch, why: str) -> None:
    """Record why a cron line's run was refused. A line without `--expect` is late at once."""
    line, now = launch.line, draft.triggered_at
    draft = replace(draft, line=line.name) if line else draft
    if job := await job_of(tx, draft, line.taken if line else ()):
        grace = line.grace if line and line.due_at else 0
        job = job if job.late_at else replace(job, due_at=now, late_at=now + grace)
        await jobs.put(tx, replace(job, not_run=why))


async def job_of(tx: Writer, run: Run, taken: Collection[str] = ()) -> Job | None:
    """The job of a run, new and unsaved if this is its first. A step or a drill has none.

    `taken` are the names that a cron line must not have.
    """
    if not run.counts_for_a_job:
        return None
    key = await key_of(tx, run)
    known = await jobs.get(tx, key)
    if run.action not in (EXEC, SELF_TEST):
        return known or Job(key, key, run.action, "action", run.will_recur)
    if known and known.is_a_line and known.name.lower() not in taken:
        return known
    if key.startswith(_NAMED):
        return known or await _named_line(tx, key, run, taken)
    if run.origin == "cron" or (known and known.is_a_line):
        name = await _free_name(tx, run.line or label_of(_argv(run)), taken)
        return replace(known or Job(key, "", EXEC, "line"), name=name, kind="line", recurs=True)
    one_off = known or Job(key, "", run.action, "one-off")
    return replace(one_off, name=run.run_id, last_run_id=run.run_id)


async def key_of(db: Reader, run: Run) -> str:
    """The key of a run's job. A one-off shares its key with the runs that resume it."""
    if run.job_key or run.action != EXEC:
        return run.job_key or " ".join([run.action, *run.choices])
    while earlier := await runs.resumed_by(db, run):
        run = earlier
    return f"run:{run.number}"


async def _named_line(tx: Writer, key: str, run: Run, taken: Collection[str]) -> Job:
    """Make the job of a line with `--name`. A line that had this name as its label is renamed."""
    name = run.line or key.removeprefix(_NAMED)
    if labelled := await jobs.line_named(tx, name):
        await jobs.put(tx, replace(labelled, name=await _free_name(tx, name, taken)))
    return Job(key, name, EXEC, "named line", recurs=run.origin == "cron")


async def _free_name(tx: Writer, label: str, taken: Collection[str]) -> str:
    """The label, with a number added if it is taken."""
    for number in count(1):
        name = label if number == 1 else f"{label}#{number}"
        if name.lower() not in taken and not await jobs.line_named(tx, name):
            break
    return name


def _argv(run: Run) -> list[str]:
    with suppress(ValueError):
        return shlex.split(run.command)
    return []


def label_of(argv: Sequence[str]) -> str:
    """Name a cron line after its program, or in doubt after its shell.

    An argument or a variable is never used, since it may be a secret.
    """
    program = os.path.basename(argv[0]) if argv else ""
    if not _A_NAME.fullmatch(program):
        return "line"
    flags = next((n for n, word in enumerate(argv) if _BEFORE_A_SCRIPT.fullmatch(word)), len(argv))
    is_a_script = all(word.startswith("-") or word == "pipefail" for word in argv[1:flags])
    if _SHELL.fullmatch(program) and is_a_script and argv[flags + 1 :]:
        with suppress(ValueError):
            return _program_in(argv[flags + 1]) or program
    return program


def _program_in(script: str) -> str | None:
    first = None
    for words in _commands(script):
        while words and (_ASSIGNMENT.fullmatch(words[0]) or words[0] in _LEADS_TO_THE_PROGRAM):
            del words[0]
        name = os.path.basename(words[0]) if words else None
        if name in _ONLY_PREPARES:
            first = first or (name if name in ("sleep", "test") else None)
        elif name:
            is_a_keyword = name in ("if", "for", "while", "until", "case", "exit")
            return name if _A_NAME.fullmatch(name) and not is_a_keyword else first
    return first


def _commands(script: str) -> Iterator[list[str]]:
    """Split a script into commands, up to the point where only a shell could parse it."""
    if unclear := _MAY_HIDE_A_SEPARATOR.search(script):
        script = re.sub(r"""(["'][^"']*|\S*)$""", "", script[: unclear.start()], count=1)
    words = shlex.shlex(script, posix=True, punctuation_chars=";&|\n")
    words.whitespace, words.whitespace_split = " \t\r", True
    command: list[str] = []
    for word in words:
        if not _SEPARATOR.fullmatch(word):
            command.append(word)
        elif not (command and command[-1].endswith((">", "<"))):  # As in 2>&1.
            yield command
            command = []
    yield command
