"""Drives a coding agent through its turns, and then checks its work."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.agents.agent import conduct, roles
from actions.agents.agent.action import AgentAction, AgentLaunch
from actions.agents.agent.adapter import StreamState
from actions.agents.agent.session import AgentSession
from actions.agents.agent.turn import AgentTurn
from actions.agents.report import AgentReport
from actions.base.errors import GitError
from actions.driver import answers, own_branch
from actions.driver.changes import Baseline
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved, Unproved, no_proof
from actions.driver.proof import Prover
from actions.driver.setup_files import SetupFiles
from actions.driver.vetting import cautions
from actions.driver.vetting.branch import Vetting
from actions.driver.worktree import Worktree
from actions.runs.folder import answer_path
from store.cause import Cause
from store.report import Report

_BASELINE = "write-baseline"


def drive(context: DriverContext, launch: AgentLaunch) -> Proved:
    if launch.action.worktree:
        return _work_in_a_worktree(context, launch)
    vetting = None if launch.serves_a_cycle else own_branch.vetting_in_its_host(context)
    return _work(context, launch, vetting, vetting.tree.snapshot if vetting else str)


def _work_in_a_worktree(context: DriverContext, launch: AgentLaunch) -> Proved:
    """However the run ends, its work is on its branch."""
    action = launch.action
    tree = _enter_its_worktree(context, action)
    vetting = own_branch.vetting_of(context, tree, action)
    host = own_branch.as_a_host(context, tree, action)
    commit = partial(tree.commit, f"{launch.name}\n\nDone by run {context.spec.run_id}.")
    context.launch = launch = tree.move_in(launch, tree.folder_for(action.cwd), host)
    try:
        proved = _work(context, launch, vetting, commit)
        if not action.proof.files:
            tree.tidy_up(is_an_agents=launch.needs_vetting)
        return proved
    except Unproved:  # It has been committed, and the rest is what a proof wrote.
        with suppress(GitError, Failure):
            tree.restore()
        raise
    except BaseException:
        with suppress(GitError, Failure):
            tree.save(f"{launch.name}, not proved")
        raise
    finally:
        own_branch.conclude(context, tree, vetting)


def _enter_its_worktree(context: DriverContext, action: AgentAction) -> Worktree:
    resumes = context.launch.resumes
    if not (resumes and (tree := own_branch.take_over(context, action, resumes))):
        return own_branch.begin(context, action)
    context.report(Report(resumable=True, extra=AgentReport(session_id=resumes.session).extra))
    with own_branch.keeping_resume_files(context):
        tree.reopen()
        if not SetupFiles.of(tree.path).is_half_made:
            tree.commit(f"{context.launch.name}, not proved")  # After a kill.
        own_branch.make_ready(context, tree, action)
    return tree


def _work(
    context: DriverContext, launch: AgentLaunch, vetting: Vetting | None, commit: Callable[[], str]
) -> Proved:
    """`commit` is called once the agent has finished, and gives the commit that is proved."""
    action, commit = launch.action, cache(commit)
    read_only_as = None if action.access == "write" else action.access
    verify = vetting.verifier(commit) if vetting else None
    if vetting:
        vetting.check_the_base()
    prover = Prover(context.own_run, action, read_only_as=read_only_as, verify=verify)
    baseline = None if read_only_as else _baseline(context)
    turn, changed = _take_its_turns(context, launch, prover, baseline)
    answer = turn.state.answer
    if not read_only_as:
        conduct.note_what_is_not_done(context, answer)
    work = commit()
    has_changed = vetting.has_changed(work) if vetting else changed != []
    if not has_changed and _owes_a_change(launch):
        cautions.note(context, "no-change", "it changed nothing")
    if vetting:
        vetting.inspect(work)
    proved = prover.prove(answer, partial(_check_the_role, launch))
    proved.status = turn.status
    if baseline:
        baseline.forget()
    if answer and not (proved.matched or action.proof.files):
        proved.artifact = answer_path(context.folder.number)
    return proved


def _take_its_turns(
    context: DriverContext, launch: AgentLaunch, prover: Prover, baseline: Baseline | None
) -> tuple[AgentTurn, list[str] | None]:
    """Return the last turn, and what the agent has changed, if that can be told."""
    host = launch.host if launch.needs_vetting else None
    watch = conduct.Watch(context, Worktree.of(host, context.folder)) if host else None

    def hear(output: bytes) -> None:
        prover.hear(output)
        if watch:
            watch.hear(output)

    try:
        with TemporaryDirectory(prefix="runvigil-", ignore_cleanup_errors=True) as scratch:
            turn = AgentSession(context, launch, hear).run_turns(Path(scratch).resolve())
    except Failure:
        with suppress(Failure, GitError):  # For a resumed run, which answers for these too.
            prover.note_changes()
        raise
    finally:
        changed = _changed(baseline)
        if watch:
            watch.note_its_cautions(changed)
    if not launch.custom_command:
        _check_its_work(turn.state, bool(changed), turn.status, launch.action)
    return turn, changed


def _owes_a_change(launch: AgentLaunch) -> bool:
    """`proof.files` may be met by files that git ignores."""
    is_on_a_branch = launch.host is not None and not launch.serves_a_cycle
    return (launch.owes_a_change or is_on_a_branch) and not launch.action.proof.files


def _baseline(context: DriverContext) -> Baseline | None:
    """A baseline to tell a refused scratch file from refused work, if one can be taken."""
    baseline = Baseline(context.launch.action.cwd, context.folder, _BASELINE)
    with suppress(Failure, GitError, OSError):
        baseline.take(context.earlier_folder)
        return baseline
    return None


def _changed(baseline: Baseline | None) -> list[str] | None:
    with suppress(Failure, GitError):
        return baseline.changed() if baseline else None
    return None


def _check_its_work(
    state: StreamState, has_changed: bool, status: int | None, action: AgentAction
) -> None:
    # `proof.files` is the better witness of a change, since it also sees what git ignores.
    is_in_doubt = state.failed_write and action.access == "write" and not action.proof.files
    if is_in_doubt and not has_changed:
        if state.failed_write in state.refused:
            cause, reason = Cause.PERMISSION_DENIED, "permission denied"
        else:
            cause, reason = Cause.AGENT_ERROR, "a write failed, and nothing changed"
        raise Failure(cause, reason, state.failed_write, status=status)
    if not (state.answer.strip() or state.tool_calls or has_changed):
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
