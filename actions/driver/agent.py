"""Drives a coding agent. The verdict comes from its event stream, since exit 0 means little."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from actions.action import Action
from actions.agents import answers
from actions.agents.adapter import Adapter, Call, Story, trouble_in
from actions.agents.stream import ADAPTERS, Stream
from actions.cycles import roles
from actions.driver.assignment import Assignment, Failure, Proved, pass_on, say
from actions.driver.child import STDERR, STDOUT, Child
from actions.driver.proof import Prover
from actions.folder import answer_path
from actions.git import GitError
from actions.judge import status_reason
from actions.keeper import tree
from actions.masking import readable

RESUME_PROMPT = (
    "Your last turn was interrupted or did not meet its checks. Look at the present state of the "
    "files, then finish the same task. Do nothing beyond it."
)

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""It will be an argument one day, so it must be no more than an id."""


def drive(assignment: Assignment) -> Proved:
    action = assignment.job.action
    assert action.agent is not None
    adapter, prover = ADAPTERS[action.agent], Prover(assignment, action)
    stream = Stream(adapter, lambda text: prover.hear(say(text)) if text.strip() else None)
    complaints = bytearray()

    def hear_events(output: bytes) -> None:
        stream.feed(output)
        _report(assignment, adapter, stream.story, is_news=bool(output))

    def hear_complaints(output: bytes) -> None:
        pass_on(output)
        complaints[:] = (complaints + output)[-(1 << 16) :]

    tree.adopt_orphans()
    call, prompt = _prepare(assignment)
    stream.story.session_id = call.session
    argv = [adapter.program, *adapter.arguments(call)]
    agent = Child(argv, action.cwd, {STDOUT: hear_events, STDERR: hear_complaints}, prompt)
    assignment.report(pid=agent.pid, model=action.model)
    agent.wait(until=lambda: stream.story.is_over or stream.flaw)
    status = agent.wait(0 if stream.story.gave_up or stream.flaw else action.stop_grace)
    # Before the proof, or a leftover could change a file after the check.
    family = tree.Tree(agent.pid)
    tree.stop(lambda: list(family.members()), action.stop_grace, agent.pause)

    answer = stream.story.answer
    if answer and not stream.story.error:
        assignment.folder.leave_answer(answer)
    try:
        _judge(stream, status, readable(complaints.decode(errors="replace")), action)
    except Failure:
        with suppress(GitError):
            prover.note_changes()  # For a resumed run, which answers for these too.
        raise
    proved = replace(prover.prove(answer), status=status)
    if proved.matched or action.proof.files or not answer:
        return proved
    return replace(proved, artifact=answer_path(assignment.folder.number))


def _prepare(assignment: Assignment) -> tuple[Call, Path]:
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
    call = Call(action.access, action.cwd, action.model, action.extra_args, session, schema_file)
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
        last_step=story.step,
        last_step_at=int(time.time()) if is_news else assignment.progress.last_step_at,
    )


def _judge(stream: Stream, status: int | None, complaints: str, action: Action) -> None:
    """`status` is None for an agent that had to be stopped. Then its last word alone counts."""
    story = stream.story
    if story.error:
        cause = trouble_in(story.error) or "agent error"
        raise Failure(cause, cause, story.error, status=status)
    if stream.flaw:
        raise Failure("bad stream", f"the agent printed {stream.flaw}", status=status)
    if not story.is_over:
        lines = [line.strip() for line in complaints.splitlines() if line.strip()]
        errors = [line for line in lines if line.lower().startswith("error")]
        reason = f"the agent ended with no result ({status_reason(status)})"
        last_words = next(iter(errors or lines[-1:]), None)
        raise Failure("no result", reason, last_words, action.share_output == "none", status)
    if story.denied:
        raise Failure("permission denied", "permission denied", story.denied, status=status)
    if status:
        raise Failure("exit", None, status=status)
