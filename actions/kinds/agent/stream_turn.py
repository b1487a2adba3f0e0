"""One start of an agent that prints events. They give the verdict, since exit 0 means little."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from actions.base.exit_status import status_reason
from actions.driver.child import Child
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure
from actions.driver.transcript import say
from actions.kinds.agent import errors, reports
from actions.kinds.agent.action import AgentAction
from actions.kinds.agent.adapter import Adapter, Call, StreamState
from actions.kinds.agent.spending import Amounts
from actions.kinds.agent.stream import Stream
from actions.kinds.agent.turn import AgentTurn
from store.cause import Cause
from store.report import Report

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""It will be an argument one day, so it must be no more than an id."""
_MOST_REFUSED, _LONGEST_TOOL = 20, 100


class StreamTurn(AgentTurn):
    def __init__(
        self,
        context: DriverContext,
        action: AgentAction,
        state: StreamState,
        hear: Callable[[bytes], None],
        adapter: Adapter,
    ) -> None:
        super().__init__(context, action, state)
        self._adapter, self._hear = adapter, hear
        self._stream = Stream(
            adapter,
            show=self._show,
            note=lambda text: self._hear_complaints(f"{text}\n".encode()),
            state=state,
        )

    def take(self, call: Call, prompt: Path) -> None:
        state = self.state
        state.spending.totals = self._logged_totals(call.session) or state.spending.totals
        try:
            super().take(call, prompt)
        finally:
            if (state.error or not state.is_over) and not state.forgets_totals:
                state.spending.catch_up(self._logged_totals(state.session_id))
                self._report(is_news=False)

    def _logged_totals(self, session: str | None) -> Amounts:
        log, session = self._adapter.session_log, _as_an_id(session)
        return log.totals(session) if log and session else {}

    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        return [self._adapter.program, *self._adapter.arguments(call)], prompt

    def _show(self, text: str) -> None:
        """A report is shown in words, and `proof.output` still sees it as it was given."""
        if text.strip():
            say(reports.worded(text))
            self._hear(f"{text.rstrip()}\n".encode(errors="replace"))

    def _hear_output(self, output: bytes) -> None:
        self._stream.feed(output)
        self._report(is_news=bool(output))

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
        session, spent = _as_an_id(state.session_id), state.spending.own
        report = Report(
            model=state.model and state.model[:100],
            session_id=session,
            resumable=True if session and self._adapter.can_resume else None,
            refused=[tool[:_LONGEST_TOOL] for tool in state.refused][:_MOST_REFUSED] or None,
            last_step=state.step,
            last_step_at=int(time.time()) if is_news else None,
            **spent,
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


def _as_an_id(session: str | None) -> str | None:
    return session if _SESSION_ID.fullmatch(session or "") else None
