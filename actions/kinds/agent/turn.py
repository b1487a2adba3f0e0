"""One start of an agent's program. The verdict comes from its events, since exit 0 means little."""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path

from actions.base.exit_status import status_reason
from actions.base.masking import readable
from actions.driver.child import STDERR, STDOUT, Child
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure
from actions.driver.transcript import pass_on, say
from actions.keeper import tree
from actions.keeper.stop_request import StopRequest
from actions.kinds.agent import errors
from actions.kinds.agent.action import AgentAction
from actions.kinds.agent.adapter import Adapter, Call, StreamState
from actions.kinds.agent.stream import Stream
from store.cause import Cause
from store.report import Report

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""It will be an argument one day, so it must be no more than an id."""
_MOST_REFUSED, _LONGEST_TOOL = 20, 100


class Turn:
    def __init__(
        self,
        context: DriverContext,
        action: AgentAction,
        adapter: Adapter,
        state: StreamState,
        hear: Callable[[bytes], None],
    ) -> None:
        self._context, self._action, self._adapter = context, action, adapter
        self._complaints = bytearray()
        self._stream = Stream(
            adapter,
            show=lambda text: hear(say(text)) if text.strip() else None,
            note=lambda text: self._hear_complaints(f"{text}\n".encode()),
            state=state,
        )
        self.state = state
        self.status: int | None = None
        """None for an agent that had to be stopped. Then its last word alone counts."""

    def take(self, call: Call, prompt: Path) -> None:
        """Raises Failure, unless it has ended with a result."""
        argv = [self._adapter.program, *self._adapter.arguments(call)]
        agent = Child(
            argv, call.cwd, {STDOUT: self._hear_events, STDERR: self._hear_complaints}, prompt
        )
        self._context.report(Report(pid=agent.pid, model=self.state.model or call.model))
        self._wait(agent)
        # Before the proof, or a leftover could change a file after the check.
        family = tree.Tree(agent.pid)
        request = StopRequest(self._action.stop_signal)
        tree.stop(lambda: list(family.members()), self._action.stop_grace, agent.pause, request)
        self.status = agent.status
        if self.state.answer and not self.state.error:
            self._context.folder.leave_answer(self.state.answer)
        self._judge()

    def _hear_events(self, output: bytes) -> None:
        self._stream.feed(output)
        self._report(is_news=bool(output))

    def _hear_complaints(self, output: bytes) -> None:
        pass_on(output)
        self._complaints[:] = (self._complaints + output)[-(1 << 16) :]

    def _wait(self, agent: Child) -> None:
        """Until it exits, is beyond hope, or lets the grace pass after a seeming last word."""
        state, stream = self.state, self._stream
        while agent.wait(until=lambda: state.is_final or stream.flaw) is None:
            if state.gave_up or stream.flaw:
                return
            agent.wait(self._action.stop_grace, until=lambda: not state.is_final)
            if state.is_final:
                return

    def _report(self, is_news: bool) -> None:
        state = self.state
        session = state.session_id if _SESSION_ID.fullmatch(state.session_id or "") else None
        report = Report(
            model=state.model and state.model[:100],
            session_id=session,
            resumable=bool(session and self._adapter.can_resume),
            input_tokens=state.input_tokens,
            output_tokens=state.output_tokens,
            cost_usd=state.cost_usd if math.isfinite(state.cost_usd or 0) else None,
            refused=[tool[:_LONGEST_TOOL] for tool in state.refused][:_MOST_REFUSED] or None,
            last_step=state.step,
            last_step_at=int(time.time()) if is_news else None,
        )
        self._context.report(report)
        if state.was_served and self._context.progress.limit:
            self._context.amend(limit=None)

    def _judge(self) -> None:
        state, status = self.state, self.status
        if state.error:
            cause = state.limit or errors.kind_of(state.error) or Cause.AGENT_ERROR
            raise Failure(cause, cause, errors.gist(state.error), status=status)
        if flaw := self._stream.flaw:
            raise Failure(Cause.BAD_STREAM, f"the agent printed {flaw}", status=status)
        if not state.is_over:
            last_words = self._last_complaint()
            kind = errors.kind_of(last_words or "")
            reason = kind or f"the agent ended with no result ({status_reason(status)})"
            is_withheld = self._action.share_output == "none"
            raise Failure(kind or Cause.NO_RESULT, reason, last_words, is_withheld, status)
        if status:
            raise Failure(Cause.EXIT, None, status=status)
        if state.awaits_tasks and (state.has_tasks or state.lost_a_task):
            reason = "the agent ended before its background task"
            raise Failure(Cause.NO_RESULT, reason, status=status)

    def _last_complaint(self) -> str | None:
        complaints = readable(self._complaints.decode(errors="replace"))
        lines = [line.strip() for line in complaints.splitlines() if line.strip()]
        flagged = [line for line in lines if line.lower().startswith("error")]
        return next(iter(flagged or lines[-1:]), None)
