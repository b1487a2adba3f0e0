"""Drives a coding agent. The verdict comes from its event stream, since exit 0 means little."""

import json
import math
import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.base.exit_status import status_reason
from actions.base.git_error import GitError
from actions.base.masking import readable
from actions.driver import answers
from actions.driver.changes import Baseline
from actions.driver.child import STDERR, STDOUT, Child
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Proved, Unproved, no_proof
from actions.driver.proof import Prover
from actions.driver.transcript import pass_on, say
from actions.driver.trouble import outlast
from actions.keeper import tree
from actions.keeper.stop_request import StopRequest
from actions.kinds.agent import errors, roles
from actions.kinds.agent.action import AgentAction, AgentLaunch
from actions.kinds.agent.adapter import Adapter, Call, StreamState
from actions.kinds.agent.stream import ADAPTERS, Stream
from actions.runs.folder import answer_path
from store.cause import Cause
from store.report import Report

RESUME_PROMPT = (
    "Your last turn was interrupted or did not meet its checks. Look at the present state of the "
    "files, then finish the same task. Do nothing beyond it."
)

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""It will be an argument one day, so it must be no more than an id."""
_BASELINE = "write-baseline"
_MOST_REFUSED, _LONGEST_TOOL = 20, 100


def drive(context: DriverContext, launch: AgentLaunch) -> Proved:
    action = launch.action
    read_only_as = None if action.access == "write" else action.access
    adapter = ADAPTERS[action.agent]
    prover = Prover(context.own_run, action, read_only_as=read_only_as)
    baseline = None if read_only_as else _baseline(context)
    complaints = bytearray()

    def hear_events(output: bytes) -> None:
        stream.feed(output)
        _report(context, adapter, stream.state, is_news=bool(output))

    def hear_complaints(output: bytes) -> None:
        pass_on(output)
        complaints[:] = (complaints + output)[-(1 << 16) :]

    stream = Stream(
        adapter,
        show=lambda text: prover.hear(say(text)) if text.strip() else None,
        note=lambda text: hear_complaints(f"{text}\n".encode()),
    )
    state = stream.state
    tree.adopt_orphans()
    with TemporaryDirectory(prefix="runvigil-", ignore_cleanup_errors=True) as scratch:
        call, prompt = outlast(_prepare, context, launch, Path(scratch).resolve())
        state.session_id = call.session
        argv = [adapter.program, *adapter.arguments(call)]
        agent = Child(argv, action.cwd, {STDOUT: hear_events, STDERR: hear_complaints}, prompt)
        context.report(Report(pid=agent.pid, model=action.model))
        _wait(agent, stream, action.stop_grace)
        # Before the proof, or a leftover could change a file after the check.
        family = tree.Tree(agent.pid)
        request = StopRequest(action.stop_signal)
        tree.stop(lambda: list(family.members()), action.stop_grace, agent.pause, request)

    if state.answer and not state.error:
        context.folder.leave_answer(state.answer)
    try:
        _judge(stream, agent.status, readable(complaints.decode(errors="replace")), action)
        _check_its_work(state, baseline, agent.status, action)
    except Failure:
        with suppress(Failure, GitError):  # For a resumed run, which answers for these too.
            prover.note_changes()
            if baseline:
                baseline.changed()
        raise
    proved = prover.prove(state.answer, partial(_check_the_role, launch))
    proved.status = agent.status
    if baseline:
        baseline.forget()
    if state.answer and not (proved.matched or action.proof.files):
        proved.artifact = answer_path(context.folder.number)
    return proved


def _wait(agent: Child, stream: Stream, grace: float) -> None:
    """Until it exits, is beyond hope, or has let the grace pass after what seemed its last word."""
    state = stream.state
    while agent.wait(until=lambda: state.is_final or stream.flaw) is None:
        if state.gave_up or stream.flaw:
            return
        agent.wait(grace, until=lambda: not state.is_final)
        if state.is_final:
            return


def _baseline(context: DriverContext) -> Baseline | None:
    """It tells a refused scratch file from refused work. A run can do without it."""
    baseline = Baseline(context.launch.action.cwd, context.folder, _BASELINE)
    with suppress(Failure, GitError, OSError):
        baseline.take(context.earlier_folder)
        return baseline
    return None


def _has_changed(baseline: Baseline | None) -> bool:
    with suppress(Failure, GitError):
        return bool(baseline and baseline.changed())
    return False


def _prepare(context: DriverContext, launch: AgentLaunch, scratch: Path) -> tuple[Call, Path]:
    folder = context.folder.path
    action, session = launch.action, launch.resumes.session if launch.resumes else None
    shape = answers.Findings if action.proof.findings else roles.SHAPES.get(action.cycle_role)
    schema = shape.model_json_schema() if shape else None
    prompt = RESUME_PROMPT if session else launch.prompt or ""
    if schema:
        (folder / "schema.json").write_text(json.dumps(schema))
        prompt += f"\n\n{answers.instruction(schema)}"
    (folder / "prompt.md").write_text(prompt, "utf-8", errors="replace")
    schema_file = folder / "schema.json" if schema else None
    call = Call(
        action.access, action.cwd, action.model, action.extra_args, session, schema_file, scratch
    )
    return call, folder / "prompt.md"


def _report(context: DriverContext, adapter: Adapter, state: StreamState, is_news: bool) -> None:
    session = state.session_id if _SESSION_ID.fullmatch(state.session_id or "") else None
    report = Report(
        model=state.model and state.model[:100],
        session_id=session,
        resumable=bool(session and adapter.can_resume),
        input_tokens=state.input_tokens,
        output_tokens=state.output_tokens,
        cost_usd=state.cost_usd if math.isfinite(state.cost_usd or 0) else None,
        refused=[tool[:_LONGEST_TOOL] for tool in state.refused][:_MOST_REFUSED] or None,
        last_step=state.step,
        last_step_at=int(time.time()) if is_news else None,
    )
    context.report(report)


def _judge(stream: Stream, status: int | None, complaints: str, action: AgentAction) -> None:
    """`status` is None for an agent that had to be stopped. Then its last word alone counts."""
    state = stream.state
    if state.error:
        cause = errors.kind_of(state.error) or Cause.AGENT_ERROR
        raise Failure(cause, cause, errors.gist(state.error), status=status)
    if stream.flaw:
        raise Failure(Cause.BAD_STREAM, f"the agent printed {stream.flaw}", status=status)
    if not state.is_over:
        lines = [line.strip() for line in complaints.splitlines() if line.strip()]
        flagged = [line for line in lines if line.lower().startswith("error")]
        last_words = next(iter(flagged or lines[-1:]), None)
        kind = errors.kind_of(last_words or "")
        reason = kind or f"the agent ended with no result ({status_reason(status)})"
        is_withheld = action.share_output == "none"
        raise Failure(kind or Cause.NO_RESULT, reason, last_words, is_withheld, status)
    if status:
        raise Failure(Cause.EXIT, None, status=status)
    if state.awaits_tasks and (state.has_tasks or state.lost_a_task):
        raise Failure(Cause.NO_RESULT, "the agent ended before its background task", status=status)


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
    except answers.Misshapen as fault:
        raise no_proof(f"no valid {'plan' if role == 'planner' else 'review'}: {fault}") from None
    if gaps and not launch.serves_a_cycle:
        is_withheld = launch.action.share_output == "none"
        raise Unproved(Cause.GAP, f"found a gap ({gaps[0].kind})", gaps[0].cause, is_withheld)
