"""Drives a coding agent. The verdict comes from its event stream, since exit 0 means little."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.base.git import GitError
from actions.base.masking import readable
from actions.catalogue.action import Action
from actions.driver import answers
from actions.driver.changes import Baseline
from actions.driver.child import STDERR, STDOUT, Child
from actions.driver.context import Assignment, Failure, Proved, pass_on, say
from actions.driver.proof import Prover
from actions.driver.trouble import outlast
from actions.keeper import tree
from actions.kinds.agent import errors, roles
from actions.kinds.agent.adapter import Adapter, Call, Story
from actions.kinds.agent.stream import ADAPTERS, Stream
from actions.runs.folder import answer_path
from actions.runs.judge import status_reason

RESUME_PROMPT = (
    "Your last turn was interrupted or did not meet its checks. Look at the present state of the "
    "files, then finish the same task. Do nothing beyond it."
)

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""It will be an argument one day, so it must be no more than an id."""
_BASELINE = "write-baseline"
_MOST_REFUSED, _LONGEST_TOOL = 20, 100


def drive(assignment: Assignment) -> Proved:
    action = assignment.job.action
    assert action.agent is not None
    adapter, prover = ADAPTERS[action.agent], Prover(assignment, action)
    baseline = _baseline(assignment)
    complaints = bytearray()

    def hear_events(output: bytes) -> None:
        stream.feed(output)
        _report(assignment, adapter, stream.story, is_news=bool(output))

    def hear_complaints(output: bytes) -> None:
        pass_on(output)
        complaints[:] = (complaints + output)[-(1 << 16) :]

    stream = Stream(
        adapter,
        show=lambda text: prover.hear(say(text)) if text.strip() else None,
        note=lambda text: hear_complaints(f"{text}\n".encode()),
    )
    story = stream.story
    tree.adopt_orphans()
    with TemporaryDirectory(prefix="runvigil-", ignore_cleanup_errors=True) as scratch:
        call, prompt = outlast(_prepare, assignment, Path(scratch).resolve())
        story.session_id = call.session
        argv = [adapter.program, *adapter.arguments(call)]
        agent = Child(argv, action.cwd, {STDOUT: hear_events, STDERR: hear_complaints}, prompt)
        assignment.report(pid=agent.pid, model=action.model)
        _wait(agent, stream, action.stop_grace)
        # Before the proof, or a leftover could change a file after the check.
        family = tree.Tree(agent.pid)
        tree.stop(lambda: list(family.members()), action.stop_grace, agent.pause)

    if story.answer and not story.error:
        assignment.folder.leave_answer(story.answer)
    try:
        _judge(stream, agent.status, readable(complaints.decode(errors="replace")), action)
        _check_its_work(story, baseline, agent.status, action)
    except Failure:
        with suppress(Failure, GitError):  # For a resumed run, which answers for these too.
            prover.note_changes()
            if baseline:
                baseline.changed()
        raise
    proved = replace(prover.prove(story.answer), status=agent.status)
    if baseline:
        baseline.forget()
    if proved.matched or action.proof.files or not story.answer:
        return proved
    return replace(proved, artifact=answer_path(assignment.folder.number))


def _wait(agent: Child, stream: Stream, grace: float) -> None:
    """Until it exits, is beyond hope, or has let the grace pass after what seemed its last word."""
    story = stream.story
    while agent.wait(until=lambda: story.is_final or stream.flaw) is None:
        if story.gave_up or stream.flaw:
            return
        agent.wait(grace, until=lambda: not story.is_final)
        if story.is_final:
            return


def _baseline(assignment: Assignment) -> Baseline | None:
    """It tells a refused scratch file from refused work. A run can do without it."""
    action, resumes = assignment.job.action, assignment.job.resumes
    if action.access != "write":
        return None
    baseline = Baseline(action.cwd, assignment.folder, _BASELINE)
    with suppress(Failure, GitError, OSError):
        baseline.take(assignment.folder_of(resumes.run) if resumes else None)
        return baseline
    return None


def _has_changed(baseline: Baseline | None) -> bool:
    with suppress(Failure, GitError):
        return bool(baseline and baseline.changed())
    return False


def _prepare(assignment: Assignment, scratch: Path) -> tuple[Call, Path]:
    job, folder = assignment.job, assignment.folder.path
    action, session = job.action, job.resumes.session if job.resumes else None
    shape = answers.Findings if action.proof.findings else roles.SHAPES.get(action.cycle_role)
    schema = shape.model_json_schema() if shape else None
    prompt = RESUME_PROMPT if session else job.prompt or ""
    if schema:
        (folder / "schema.json").write_text(json.dumps(schema))
        prompt += f"\n\n{answers.instruction(schema)}"
    (folder / "prompt.md").write_text(prompt, "utf-8", errors="replace")
    schema_file = folder / "schema.json" if schema else None
    call = Call(
        action.access, action.cwd, action.model, action.extra_args, session, schema_file, scratch
    )
    return call, folder / "prompt.md"


def _report(assignment: Assignment, adapter: Adapter, story: Story, is_news: bool) -> None:
    session = story.session_id if _SESSION_ID.fullmatch(story.session_id or "") else None
    assignment.report(
        model=(story.model and story.model[:100]) or assignment.job.action.model,
        session_id=session,
        resumable=bool(session and adapter.can_resume),
        input_tokens=story.input_tokens,
        output_tokens=story.output_tokens,
        cost_usd=story.cost_usd if math.isfinite(story.cost_usd or 0) else None,
        refused=[tool[:_LONGEST_TOOL] for tool in story.refused][:_MOST_REFUSED] or None,
        last_step=story.step,
        last_step_at=int(time.time()) if is_news else assignment.progress.last_step_at,
    )


def _judge(stream: Stream, status: int | None, complaints: str, action: Action) -> None:
    """`status` is None for an agent that had to be stopped. Then its last word alone counts."""
    story = stream.story
    if story.error:
        cause = errors.kind_of(story.error) or "agent error"
        raise Failure(cause, cause, errors.gist(story.error), status=status)
    if stream.flaw:
        raise Failure("bad stream", f"the agent printed {stream.flaw}", status=status)
    if not story.is_over:
        lines = [line.strip() for line in complaints.splitlines() if line.strip()]
        flagged = [line for line in lines if line.lower().startswith("error")]
        last_words = next(iter(flagged or lines[-1:]), None)
        kind = errors.kind_of(last_words or "")
        reason = kind or f"the agent ended with no result ({status_reason(status)})"
        is_withheld = action.share_output == "none"
        raise Failure(kind or "no result", reason, last_words, is_withheld, status)
    if status:
        raise Failure("exit", None, status=status)
    if story.awaits_tasks and (story.has_tasks or story.lost_a_task):
        raise Failure("no result", "the agent ended before its background task", status=status)


def _check_its_work(
    story: Story, baseline: Baseline | None, status: int | None, action: Action
) -> None:
    # `proof.files` is the better witness of a change, since it also sees what git ignores.
    is_in_doubt = story.failed_write and action.access == "write" and not action.proof.files
    if is_in_doubt and not _has_changed(baseline):
        if story.failed_write in story.refused:
            cause = reason = "permission denied"
        else:
            cause, reason = "agent error", "a write failed, and nothing changed"
        raise Failure(cause, reason, story.failed_write, status=status)
    if not (story.answer.strip() or story.tool_calls or _has_changed(baseline)):
        raise Failure("no result", "the agent gave no answer and did nothing", status=status)
