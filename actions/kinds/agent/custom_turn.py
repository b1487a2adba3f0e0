"""One start of the owner's own agent. It has no events, so its exit status is its verdict."""

import time
from collections.abc import Callable
from pathlib import Path

from actions.base.masking import readable
from actions.catalogue.action import fill
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure
from actions.driver.transcript import pass_on, say
from actions.kinds.agent import custom, errors, reports
from actions.kinds.agent.action import AgentAction
from actions.kinds.agent.adapter import Call, StreamState
from actions.kinds.agent.stream import LONGEST_EVENT
from actions.kinds.agent.turn import AgentTurn
from store.cause import Cause
from store.report import Report

_LAST_WORDS = 1000


class CustomTurn(AgentTurn):
    def __init__(
        self,
        context: DriverContext,
        action: AgentAction,
        state: StreamState,
        hear: Callable[[bytes], None],
        command: list[str],
    ) -> None:
        super().__init__(context, action, state)
        self._hear, self._command = hear, command
        self._output = bytearray()
        self._owes_a_report = False

    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        self._owes_a_report = call.schema is not None
        values = {custom.PROMPT_FILE: str(prompt), custom.MODEL: call.model or ""}
        argv = [*(fill(argument, values) for argument in self._command), *call.extra_args]
        return argv, None if custom.takes(self._command, custom.PROMPT_FILE) else prompt

    def _hear_output(self, output: bytes) -> None:
        if not output:
            self.state.answer = self._output.decode("utf-8-sig", errors="replace")
            if self._owes_a_report:
                say(reports.worded(self.state.answer))
            return
        if not self._owes_a_report:
            pass_on(output)
        self._hear(output)
        self._output += output
        del self._output[:-LONGEST_EVENT]
        self._context.report(Report(last_step="writing", last_step_at=int(time.time())))

    def _judge(self) -> None:
        if self.status == 0:
            return
        # Its output may be a test's, so only the plainest words count as a limit.
        last_line = readable(self.state.answer[-_LAST_WORDS:]).strip().rpartition("\n")[2]
        for words in filter(None, [self._last_complaint(), last_line]):
            if errors.is_plainly_a_limit(words) and (kind := errors.kind_of(words)):
                raise Failure(kind, kind, words, self._action.share_output == "none", self.status)
        raise Failure(Cause.EXIT, None, status=self.status)
