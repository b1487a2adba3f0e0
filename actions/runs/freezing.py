"""Turns a launch into a new run's folder, spec and record.

A run that starts late must not mix two versions of its settings. Its spec was frozen when it was
asked for. Its variables may be secrets, so they are read anew from the settings. The two belong
together only if one of them has not changed: then the run is wholly as it was asked for, or wholly
as the settings are now.
"""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from actions.base import clock
from actions.base.masking import digest, mask
from actions.base.variables import is_ours, used_in
from actions.catalogue.launch import Launch, Limits, Request
from actions.keeper import files
from actions.runs.folder import STDIN, Expectation, KeeperSpec, RunFolder, Spec, Variables
from actions.runs.judge import EXTEND_STEP
from store import codec, lineage, runs
from store.database import Store, Writer
from store.runs import Run

_CLEAN_UP_AT_A_SHUTDOWN = 90
_FOR_THE_KEEPER = 20
_CHANGED = "its settings changed while it waited, so it was not started"
_NOT_COMPARED = {"env", "env_file", "overlap"}
"""A round of a schedule sets `overlap` for itself."""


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
        variables=_variables_of(launch),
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

    Raises `Mismatch` if the current settings do not go with that spec.
    """

    def learn(frozen: dict[str, Any]) -> dict[str, Any]:
        steps = {"steps": [*map(learn, frozen["steps"])]} if "steps" in frozen else {}
        return frozen | {"secrets": [*frozen["secrets"], *masks]} | steps

    masks, spec = launch.all_secrets, folder.read(files.SPEC, Spec)
    if spec is None:
        return launch.launch_environment
    _check_the_variables(spec, launch)
    news = {"secrets": [*spec.secrets, *masks], "job": learn(spec.job)}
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


class Mismatch(Exception):
    """A spec cannot be run with the current variables. The text is the run's failure reason."""


def _variables_of(launch: Launch, salt: str | None = None) -> Variables:
    salt, steps = salt or secrets.token_hex(8), launch.by_step.items()
    return Variables(
        salt=salt,
        digests={name: digest(salt, repr(sorted(step.variables.items()))) for name, step in steps},
        used={name: _set_and_used(step) for name, step in steps},
    )


def _check_the_variables(spec: Spec, current: Launch) -> None:
    """Raise Mismatch unless the spec goes with the variables of the current launch."""
    if spec.variables is None:  # Nothing tells whether they have changed.
        if not _is_otherwise_the_same(spec.job, current):
            raise Mismatch(_CHANGED)
    elif _are_the_same(spec.variables, current):
        if name := _lost_variable(spec.variables, current):
            raise Mismatch(f"its command uses ${name}, which only its asker had: put it in env")
    elif (
        _is_bound_to_its_variables(spec.job, current)
        or not _is_otherwise_the_same(spec.job, current)
        or _lost_variable(spec.variables, current)
    ):
        raise Mismatch(_CHANGED)


def _set_and_used(launch: Launch) -> list[str]:
    used = used_in(launch.command_line)
    return sorted(name for name in used if name in launch.environment and not is_ours(name))


def _are_the_same(frozen: Variables, current: Launch) -> bool:
    """Whether the variables are unchanged.

    A step that was added since is not run, and is ignored.
    """
    digests = _variables_of(current, frozen.salt).digests
    return all(digests.get(step) == was for step, was in frozen.digests.items())


def _lost_variable(frozen: Variables, current: Launch) -> str | None:
    """A variable that the command uses, and that only the original requester's environment had."""
    steps = current.by_step
    lost = (
        n for step, used in frozen.used.items() for n in used if n not in steps[step].environment
    )
    return next(lost, None)


def _is_bound_to_its_variables(frozen: Mapping[str, Any], current: Launch) -> bool:
    """Whether the run may not take new variables.

    A confirmation holds only for the action as it was, and after a rename they may mean other work.
    """
    is_confirmed = frozen.get("is_approved") or frozen["action"].get("confirm")
    return bool(is_confirmed) or frozen["name"] != current.name


def _is_otherwise_the_same(frozen: Mapping[str, Any], current: Launch) -> bool:
    """Whether all but the variables is unchanged. Only the keys that the spec has are compared."""
    was, now = frozen["action"], codec.dump(current.action)
    now["proof"] = {key: now["proof"].get(key) for key in was["proof"]}
    steps = frozen.get("steps", [])
    return (
        all(was[key] == now.get(key) for key in was.keys() - _NOT_COMPARED)
        and frozen.get("prompt") == current.prompt
        and [step["name"] for step in steps] == [step.name for step in current.members]
        and all(map(_is_otherwise_the_same, steps, current.members))
    )
