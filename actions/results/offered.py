"""Aims an offered action at the branch of the run that offers it. This reads the owner's paths."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.base.fingerprint import fingerprints
from actions.base.git import top_of
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import Launch, OnBranch
from actions.catalogue.parent import ParentLaunch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.keeper import files
from actions.kinds.loading import thaw
from actions.runs.folder import RunFolder, Spec
from store.runs import Run


def frozen_launch(folder: RunFolder) -> Launch | None:
    spec = folder.read(files.SPEC, Spec)
    with suppress(ValueError):
        return thaw(spec.job) if spec else None
    return None


def offerer(folder: RunFolder, run: Run) -> int | None:
    """The number of the run on whose branch this one was asked for."""
    spec = None if run.report.offered_by else folder.read(files.SPEC, Spec)
    on_branch = spec.job.get("on_branch") if spec else None
    return on_branch["run"] if on_branch else run.report.offered_by


def branch_of(folder: RunFolder, run: Run) -> OnBranch:
    """A run's branch, with the set-up that the run itself had."""
    launch = frozen_launch(folder)
    if launch is None or run.report.branch is None:
        raise Refusal(f"The folder of {run.run_id} has been pruned", "Use its branch by hand.")
    keys = launch.worktree_keys or launch.action
    assert isinstance(keys, WorktreeKeys)
    on = keys.for_the_branch(run.number, run.report.branch)
    return replace(on, protect=launch.action.proof.protect, cautions=run.report.cautions or [])


def aimed(catalogue: Catalogue, launch: Launch, on: OnBranch) -> Launch:
    """The launch on that branch. One whose cwd is outside the branch's repository is unchanged."""
    launch = launch.read()
    if "cwd" not in catalogue.actions[launch.name].model_fields_set:
        launch = _in_the_folder(launch, on.cwd)
    if (top := top_of(on.cwd)) is None:
        raise Refusal("The repository of that branch is gone", "Put it back, then try again.")
    if not launch.action.cwd.resolve().is_relative_to(top):
        return launch
    copied = WorktreeKeys.on(on).read_secrets()
    launch = replace(launch.masking(fingerprints(copied)), on_branch=on, branch=on.branch)
    if not launch.branches_off:
        return launch
    from_there = {"base": on.branch} | ({} if launch.action.branches_off else {"worktree": True})
    return replace(launch, action=launch.action.model_copy(update=from_there))


def _in_the_folder(launch: Launch, cwd: Path) -> Launch:
    """Move a launch, and the steps that share its cwd. Its program is found as before."""
    if isinstance(launch, ParentLaunch):
        usual = launch.action.cwd
        steps = [_in_the_folder(s, cwd) if s.action.cwd == usual else s for s in launch.steps]
        launch = replace(launch, steps=steps)
    action = launch.action.with_its_program_pinned()
    return replace(launch, action=action.model_copy(update={"cwd": cwd}))
