"""Turns a launch into a new run's folder, spec and record."""

import errno
import os
import shutil
import sys
from dataclasses import replace
from typing import Any

from actions.base import clock
from actions.base.masking import mask
from actions.catalogue.launch import Launch, Limits, Request
from actions.keeper import files
from actions.runs import versions
from actions.runs.folder import STDIN, Expectation, KeeperSpec, RunFolder, Spec
from actions.runs.judge import EXTEND_STEP
from store import lineage, runs
from store.database import Store, Writer
from store.runs import Run

_CLEAN_UP_AT_A_SHUTDOWN = 90
_FOR_THE_KEEPER = 20


async def new_folder(tx: Writer, store: Store, name: str) -> tuple[int, RunFolder]:
    """Pick a run's number and make its folder.

    A number is skipped if its id was taken by hand, or if a crash has left its folder behind.
    """
    number = await lineage.highest_run(tx)
    while True:
        number = await lineage.next_run(tx, after=number)
        folder = RunFolder.of(store.folder, number)
        if not folder.path.exists() and not await runs.by_id(tx, f"{name}-{number}"):
            break
    tx.on_rollback(lambda: shutil.rmtree(folder.path, ignore_errors=True))
    try:
        folder.create()
    except (FileExistsError, NotADirectoryError):
        raise OSError(errno.ENOTDIR, "runs in the state folder is not a folder") from None
    return number, folder


def freeze(launch: Launch, run: Run, limits: Limits, folder: RunFolder) -> None:
    """Write a run's spec.

    A launch whose inputs are unread gets none yet, so no keeper can take it.
    """
    if launch.reader:
        return
    action = launch.action
    driver = [sys.executable, "-P", "-E", "-m", "actions.driver", str(folder.path)]
    keeper_spec = KeeperSpec(
        argv=launch.argv or driver,
        cwd=str(action.cwd),
        stdin=None if launch.stdin is None else STDIN,
        driven=launch.argv is None,
        conducts=launch.runs_others,
        timeout=action.timeout,
        extend_step=EXTEND_STEP,
        heartbeat=action.heartbeat,
        stop_grace=launch.stop_grace,
        clean_up_time=launch.clean_up_time,
        quiet_after=action.quiet_after,
        leftovers=launch.leftovers,
        transcript_limit=limits.transcript,
        stop_signal=launch.stop_signal,
        stop_within=_stop_within(launch),
        memory_limit=None if launch.runs_others else action.memory_limit,
        nice=None if launch.runs_others else action.nice,
        ok_exit_codes=launch.ok_exit_codes,
        skip_exit_codes=launch.skip_exit_codes,
    )
    spec = Spec(
        run_id=run.run_id,
        keeper=keeper_spec,
        job=launch.frozen(),
        limits=limits,
        secrets=launch.secrets,
        runs_dir=os.path.realpath(folder.path.parent),
        record=runs.as_triggered(run),
        variables=versions.variables_of(launch),
        expected=Expectation.of(launch.line),
    )
    if launch.stdin is not None:
        (folder.path / STDIN).write_bytes(launch.stdin)
    folder.write(files.SPEC, spec)


def _stop_within(launch: Launch) -> float:
    """The longest that stopping can take. A parent has two graces: its driver's, and the rest's."""
    graces = launch.stop_grace * (2 if launch.runs_others else 1)
    return graces + min(launch.clean_up_time, _CLEAN_UP_AT_A_SHUTDOWN) + _FOR_THE_KEEPER


def current_environment(folder: RunFolder, launch: Launch) -> dict[str, str]:
    """The environment for a spec that was written earlier. New secrets are added to its masks.

    Raises `versions.Mismatch` if the current settings do not go with that spec.
    """

    def learn(frozen: dict[str, Any]) -> dict[str, Any]:
        steps = {"steps": [*map(learn, frozen["steps"])]} if "steps" in frozen else {}
        return frozen | {"secrets": [*frozen["secrets"], *secrets]} | steps

    secrets, spec = launch.all_secrets, folder.read(files.SPEC, Spec)
    if spec is None:
        return launch.launch_environment
    versions.check(spec, launch)
    news = {"secrets": [*spec.secrets, *secrets], "job": learn(spec.job)}
    folder.write(files.SPEC, spec.model_copy(update=news))
    launch = replace(launch, outcome=spec.job.get("outcome"))
    return launch.launch_environment | {"PWD": spec.keeper.cwd}


def relabelled(run: Run, launch: Launch) -> Run:
    """Return the run with the fields that are known only once its inputs have been read."""
    recovery = launch.action.recovery
    return replace(
        run,
        command=mask(launch.command_line, launch.secrets),
        recovery=recovery and mask(recovery, launch.secrets),
        branch=launch.branch,
        stop_grace=launch.stop_grace,
    )


def record_of(launch: Launch, request: Request, number: int) -> Run:
    action, triggered = launch.action, clock.now()
    run = Run(
        number=number,
        run_id=launch.run_id or f"{launch.id_stem}-{number}",
        action=launch.name,
        origin=request.origin,
        request=request.key,
        chat=request.chat,
        topic=request.topic,
        parent=request.parent,
        exclusive_key=launch.exclusive_key,
        needs_place=not launch.runs_others,
        locks=launch.locks,
        wait_limit=None if request.is_patient else action.wait_limit,
        clean_up_time=launch.clean_up_time,
        retries=action.retries,
        retry_delay=action.retry_delay,
        job_key=launch.job_key,
        choices=launch.choices,
        command="",
        executor=launch.executor or launch.program,
        role=action.role,
        target_issue=action.target_issue,
        repo=action.repo,
        write_scope=action.write_scope,
        prompt_template=str(launch.task_file) if launch.task_file else None,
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
    return relabelled(run, launch)
