"""Checks that a run has changed nothing beyond what it may."""

import os
from pathlib import Path

from wcmatch.glob import DOTGLOB, GLOBSTAR, globmatch

from actions.base.snapshot import Folder
from actions.driver.changes import Baseline
from actions.driver.outcome import Unproved, some_files
from actions.driver.own_folder import OwnFolder
from actions.driver.own_run import OwnRun
from actions.runs.folder import RunFolder
from store.cause import Cause

_BASELINE = "baseline"


def take_baseline(own_run: OwnRun, cwd: Folder) -> Baseline:
    baseline = Baseline(Path(cwd), OwnFolder(own_run.folder), _BASELINE)
    baseline.take(RunFolder(Path(own_run.earlier_path)) if own_run.earlier_path else None)
    return baseline


def check(changed: list[str], only_paths: list[str], read_only_as: str | None) -> None:
    if read_only_as:
        reason = f"it changed files with {read_only_as} access"
        raise Unproved(Cause.FORBIDDEN_CHANGE, reason, some_files(changed))
    folders = [os.path.normpath(pattern) for pattern in only_paths]
    allowed = [*folders, *(f"{folder}/**" for folder in folders)]
    if stray := [p for p in changed if not globmatch(p, allowed, flags=GLOBSTAR | DOTGLOB)]:
        reason = "it changed files outside only_paths"
        raise Unproved(Cause.FORBIDDEN_CHANGE, reason, some_files(stray))
