"""Drives a coding agent through its turns, and then checks its work."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.agents.agent import roles
from actions.agents.agent.action import AgentAction, AgentLaunch
from actions.agents.agent.adapter import StreamState
from actions.agents.agent.session import AgentSession
from actions.agents.report import AgentReport
from actions.base.errors import GitError
from actions.driver import answers, own_branch, setup
from actions.driver.changes import Baseline
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved, Unproved, no_proof
from actions.driver.proof import Prover
from actions.driver.setup_files import SetupFiles
from actions.driver.worktree import Worktree
from actions.runs.folder import answer_path
from store.cause import Cause
from store.report import Report

_BASELINE = "write-baseline"


def drive(context: DriverContext, launch: AgentLaunch) -> Proved:
    return (_work_in_a_worktree if launch.action.worktree else _work)(context, launch)


def _work_in_a_worktree(context: DriverContext, launch: AgentLaunch) -> Proved:
    """However the run ends, its work is on its branch, and the branch is free."""
    action = launch.action
    tree, is_committed = _enter_its_worktree(context, action), False

    def commit() -> None:
        nonlocal is_committed
        tree.commit(f"{launch.name}\n\nDone by run {context.spec.run_id}.")
        is_committed = True
        setup.bring_up_to_date(tree, action)

    context.launch = launch = tree.move_in(launch, tree.folder_for(action.cwd))
    try:
        proved = _work(context, launch, commit)
    except BaseException:
        with suppress(GitError, Failure):
            if is_committed:
                tree.restore()
            else:
                tree.commit(f"{launch.name}, not proved")
        own_branch.release_and_measure(context, tree)
        raise
    tree.release(keep_files=bool(action.proof.files))
    own_branch.release_and_measure(context, tree)
    return proved


def _enter_its_worktree(context: DriverContext, action: AgentAction) -> Worktree:
    resumes = context.launch.resumes
    if not (resumes and (tree := own_branch.take_over(context, action, resumes))):
        return own_branch.begin(context, action)
    context.report(Report(resumable=True, extra=AgentReport(session_id=resumes.session).extra))
    with own_branch.keeping_resume_files(context):
        tree.reopen()
        try:
            if not SetupFiles.of(tree.path).is_half_made:
                tree.commit(f"{context.launch.name}, not proved")  # After a kill.
            own_branch.make_ready(context, tree, action)
        except BaseException:
            tree.release(keep_files=True)
            raise
    return tree


def _work(
    context: DriverContext, launch: AgentLaunch, commit: Callable[[], object] = bool
) -> Proved:
    action = launch.action
    read_only_as = None if action.access == "write" else action.access
    prover = Prover(context.own_run, action, read_only_as=read_only_as)
    baseline = None if read_only_as else _baseline(context)
    try:
        with TemporaryDirectory(prefix="runvigil-", ignore_cleanup_errors=True) as scratch:
            turn = AgentSession(context, launch, prover.hear).run_turns(Path(scratch).resolve())
        state = turn.state
        if not launch.custom_command:
            _check_its_work(state, baseline, turn.status, action)
    except Failure:
        with suppress(Failure, GitError):  # For a resumed run, which answers for these too.
            prover.note_changes()
            if baseline:
                baseline.changed()
        raise
    commit()
    proved = prover.prove(state.answer, partial(_check_the_role, launch))
    proved.status = turn.status
    if baseline:
        baseline.forget()
    if state.answer and not (proved.matched or action.proof.files):
        proved.artifact = answer_path(context.folder.number)
    return proved


def _baseline(context: DriverContext) -> Baseline | None:
    """A baseline to tell a refused scratch file from refused work, if one can be taken."""
    baseline = Baseline(context.launch.action.cwd, context.folder, _BASELINE)
    with suppress(Failure, GitError, OSError):
        baseline.take(context.earlier_folder)
        return baseline
    return None


def _has_changed(baseline: Baseline | None) -> bool:
    with suppress(Failure, GitError):
        return bool(baseline and baseline.changed())
    return False


def _check_its_work(
    state: StreamState, baseline: Baseline | None, status: int | None, action: AgentAction
) -> None:
    # `proof.files` is the better witness of a change, since it also sees what git ignores.
    is_in_doubt = state.failed_write and action.access == "write" and not action.proof.files
    if is_in_doubt and not _has_changed(baseline):
        if state.failed_write in state.refused:
            cause, reason = Cause.PERMISSION_DENIED, "permission denied"
        else:
            cause, reason = Cause.AGENT_ERROR, "a write failed, and nothing changed"
        raise Failure(cause, reason, state.failed_write, status=status)
    if not (state.answer.strip() or state.tool_calls or _has_changed(baseline)):
        raise Failure(Cause.NO_RESULT, "the agent gave no answer and did nothing", status=status)


def _check_the_role(launch: AgentLaunch, answer: str) -> None:
    role = launch.action.cycle_role
    try:
        if role == "planner":
            roles.read_plan(answer)
        gaps = roles.read_review(answer).gaps if role == "reviewer" else []
    except answers.InvalidAnswer as fault:
        raise no_proof(f"no valid {'plan' if role == 'planner' else 'review'}: {fault}") from None
    if gaps and not launch.serves_a_cycle:
        is_withheld = launch.action.share_output == "none"
        raise Unproved(Cause.GAP, f"found a gap ({gaps[0].kind})", gaps[0].cause, is_withheld)
