"""A launch as a new run's folder, spec and record. The record follows from the spec alone."""

import errno
import os
import shutil
import sys

from actions.base import clock
from actions.base.clock import Moment
from actions.base.masking import mask
from actions.catalogue.launch import Launch, Limits, Request
from actions.keeper import files
from actions.runs.folder import STDIN, KeeperSpec, RunFolder, Spec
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


def freeze(launch: Launch, request: Request, limits: Limits, folder: RunFolder) -> Spec:
    """A launch whose inputs are still unread leaves only an outline, which no keeper would take."""
    spec = _spec(launch, folder, limits, request, clock.now())
    _write(spec, launch, folder, _OUTLINE if launch.reader else files.SPEC)
    return spec


def complete(launch: Launch, folder: RunFolder) -> Spec | None:
    """Put the spec of the launch, now read, in place of an outline, if there is one."""
    if (outline := folder.read(_OUTLINE, Spec)) is None:
        return None
    spec = _spec(launch, folder, outline.limits, outline.request, outline.triggered)
    _write(spec, launch, folder, files.SPEC)
    (folder.path / _OUTLINE).unlink(missing_ok=True)
    return spec


def _write(spec: Spec, launch: Launch, folder: RunFolder, name: str) -> None:
    if launch.stdin is not None:
        (folder.path / STDIN).write_bytes(launch.stdin)
    folder.write(name, spec)


def _spec(
    launch: Launch,
    folder: RunFolder,
    limits: Limits,
    request: Request | None,
    triggered: Moment | None,
) -> Spec:
    action = launch.action
    driver = [sys.executable, "-P", "-E", "-m", "actions.driver", str(folder.path)]
    keeper_spec = KeeperSpec(
        argv=driver if launch.is_driven else action.command or [],
        cwd=str(action.cwd),
        stdin=None if launch.stdin is None else STDIN,
        driven=launch.is_driven,
        conducts=bool(launch.steps),
        timeout=action.timeout,
        extend_step=EXTEND_STEP,
        heartbeat=action.heartbeat,
        stop_grace=launch.stop_grace,
        quiet_after=action.quiet_after,
        leftovers="stop" if action.agent else action.leftovers,
        transcript_limit=limits.transcript,
    )
    return Spec(
        run_id=launch.run_id or f"{launch.id_stem}-{folder.number}",
        keeper=keeper_spec,
        job=launch.frozen(),
        limits=limits,
        secrets=launch.secrets,
        runs_dir=os.path.realpath(folder.path.parent),
        request=request,
        triggered=triggered,
    )


def record_of(spec: Spec, number: int) -> Run:
    launch, action, request, triggered = (
        spec.job,
        spec.job.action,
        spec.request,
        spec.triggered,
    )
    assert request is not None
    assert triggered is not None
    return Run(
        number=number,
        run_id=spec.run_id,
        action=launch.name,
        origin=request.origin,
        request=request.key,
        chat=request.chat,
        topic=request.topic,
        parent=request.parent,
        exclusive_key=launch.exclusive_key,
        needs_place=not launch.steps,
        streak_key=launch.streak_key,
        choices=launch.choices,
        command=mask(launch.command_line, launch.secrets),
        executor=launch.executor or launch.program,
        role=action.role,
        target_issue=action.target_issue,
        repo=action.repo,
        write_scope=action.write_scope,
        prompt_template=str(action.task_file) if action.task_file else None,
        branch=launch.branch,
        recovery=action.recovery and mask(action.recovery, launch.secrets),
        artifact=launch.artifact and mask(launch.artifact, launch.secrets),
        share_output=action.share_output,
        timeout_seconds=action.timeout,
        heartbeat_interval_seconds=action.heartbeat,
        stale_after=action.stale_after,
        stop_grace=launch.stop_grace,
        boot=triggered.boot,
        triggered_tick=triggered.tick,
        triggered_at=triggered.at,
    )
