"""A job as a new run's folder, spec and record. The record follows from the spec alone."""

import errno
import os
import shutil
import sys

from actions.base import clock
from actions.base.clock import Moment
from actions.base.masking import mask
from actions.catalogue.launch import Job, Limits, Request
from actions.keeper import files
from actions.runs.folder import STDIN, Orders, RunFolder, Spec
from actions.runs.judge import EXTEND_STEP
from store import runs
from store.database import Store, Writer
from store.runs import Run

_OUTLINE = "outline.json"


async def new_folder(tx: Writer, store: Store, name: str) -> tuple[int, RunFolder]:
    """Pass over a number whose id was taken by hand, or whose folder a crash has left behind."""
    number = await runs.last_number(tx)
    while True:
        number += 1
        folder = RunFolder.of(store.folder, number)
        if not folder.path.exists() and not await runs.by_id(tx, f"{name}-{number}"):
            break
    tx.if_undone(lambda: shutil.rmtree(folder.path, ignore_errors=True))
    try:
        folder.create()
    except (FileExistsError, NotADirectoryError):
        raise OSError(errno.ENOTDIR, "runs in the state folder is not a folder") from None
    return number, folder


def freeze(job: Job, request: Request, limits: Limits, folder: RunFolder) -> Spec:
    """A job whose inputs are still unread leaves only an outline, which no keeper would take."""
    spec = _spec(job, folder, limits, request, clock.now())
    _write(spec, job, folder, _OUTLINE if job.reader else files.SPEC)
    return spec


def complete(job: Job, folder: RunFolder) -> Spec | None:
    """Put the spec of the job, now read, in place of an outline, if there is one."""
    if (outline := folder.read(_OUTLINE, Spec)) is None:
        return None
    spec = _spec(job, folder, outline.limits, outline.request, outline.triggered)
    _write(spec, job, folder, files.SPEC)
    (folder.path / _OUTLINE).unlink(missing_ok=True)
    return spec


def _write(spec: Spec, job: Job, folder: RunFolder, name: str) -> None:
    if job.stdin is not None:
        (folder.path / STDIN).write_bytes(job.stdin)
    folder.write(name, spec)


def _spec(
    job: Job, folder: RunFolder, limits: Limits, request: Request | None, triggered: Moment | None
) -> Spec:
    action = job.action
    driver = [sys.executable, "-P", "-E", "-m", "actions.driver", str(folder.path)]
    orders = Orders(
        argv=driver if job.is_driven else action.command or [],
        cwd=str(action.cwd),
        stdin=None if job.stdin is None else STDIN,
        driven=job.is_driven,
        conducts=bool(job.steps),
        timeout=action.timeout,
        extend_step=EXTEND_STEP,
        heartbeat=action.heartbeat,
        stop_grace=job.stop_grace,
        quiet_after=action.quiet_after,
        leftovers="stop" if action.agent else action.leftovers,
        transcript_limit=limits.transcript,
    )
    return Spec(
        run_id=job.run_id or f"{job.id_stem}-{folder.number}",
        keeper=orders,
        job=job.frozen(),
        limits=limits,
        secrets=job.secrets,
        runs_dir=os.path.realpath(folder.path.parent),
        request=request,
        triggered=triggered,
    )


def record_of(spec: Spec, number: int) -> Run:
    job, action, request, triggered = spec.job, spec.job.action, spec.request, spec.triggered
    assert request is not None
    assert triggered is not None
    return Run(
        number=number,
        run_id=spec.run_id,
        action=job.name,
        origin=request.origin,
        request=request.key,
        chat=request.chat,
        topic=request.topic,
        parent=request.parent,
        exclusive_key=job.exclusive_key,
        needs_place=not job.steps,
        streak_key=job.streak_key,
        choices=job.choices,
        command=mask(job.command_line, job.secrets),
        executor=job.executor or job.program,
        role=action.role,
        target_issue=action.target_issue,
        repo=action.repo,
        write_scope=action.write_scope,
        prompt_template=str(action.task_file) if action.task_file else None,
        branch=job.branch,
        recovery=action.recovery and mask(action.recovery, job.secrets),
        artifact=job.artifact and mask(job.artifact, job.secrets),
        share_output=action.share_output,
        timeout_seconds=action.timeout,
        heartbeat_interval_seconds=action.heartbeat,
        stale_after=action.stale_after,
        stop_grace=job.stop_grace,
        boot=triggered.boot,
        triggered_tick=triggered.tick,
        triggered_at=triggered.at,
    )
