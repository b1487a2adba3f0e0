"""One start of an agent's program, until all that it started has ended."""

import re
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from actions.agents.agent import custom, errors, idleness, roles
from actions.agents.agent.action import AgentAction
from actions.agents.agent.adapter import Adapter, Call, StreamState
from actions.agents.agent.spending import Amounts
from actions.agents.agent.stream import LONGEST_EVENT, Stream
from actions.agents.report import AgentReport
from actions.base.durations import worded
from actions.base.masking import readable
from actions.base.phrases import status_reason
from actions.catalogue.action import fill
from actions.driver.child import STDERR, STDOUT, Child, Listener
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure
from actions.driver.own_run import pass_on, say
from actions.keeper import tree
from actions.keeper.tree import StopRequest
from store.cause import Cause
from store.report import Report

_SESSION_ID = re.compile(r"\w[\w-]{0,79}", re.ASCII)
"""A resume passes the session's id as an argument, so it must be no more than an id."""
_MOST_REFUSED, _LONGEST_TOOL = 20, 100
_LAST_WORDS = 1000


@dataclass
class AgentTurn(ABC):
    context: DriverContext
    action: AgentAction
    state: StreamState
    hear: Listener

    def __post_init__(self) -> None:
        self._stderr = bytearray()
        self.status: int | None = None
        """None for an agent that had to be stopped. Then only its result event counts."""

    def take(self, call: Call, prompt: Path) -> None:
        """Run the agent. Raises Failure unless it ends with a result."""
        argv, stdin = self._invocation(call, prompt)
        agent = Child(argv, call.cwd, {STDOUT: self._hear_output, STDERR: self._hear_stderr}, stdin)
        own = AgentReport(model=self.state.model or call.model)
        self.context.report(Report(pid=agent.pid, extra=own.extra))
        self._wait(agent)
        # Before the proof, or a leftover could change a file after the check.
        family = tree.Tree(agent.pid)
        request = StopRequest(self.action.stop_signal)
        tree.stop(lambda: list(family.members()), self.action.stop_grace, agent.pause, request)
        self.status = agent.status
        if self.state.answer and not self.state.error:
            self.context.folder.leave_answer(self.state.answer)
        self._judge()

    @abstractmethod
    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        """The program's arguments, and the file for its stdin."""

    @abstractmethod
    def _hear_output(self, output: bytes) -> None: ...

    @abstractmethod
    def _judge(self) -> None: ...

    def _wait(self, agent: Child) -> None:
        agent.wait()

    def _hear_stderr(self, output: bytes) -> None:
        pass_on(output)
        self._stderr[:] = (self._stderr + output)[-(1 << 16) :]

    def _last_error_line(self) -> str | None:
        stderr = readable(self._stderr.decode(errors="replace"))
        lines = [line.strip() for line in stderr.splitlines() if line.strip()]
        flagged = [line for line in lines if line.lower().startswith("error")]
        return next(iter(flagged or lines[-1:]), None)


@dataclass
class StreamTurn(AgentTurn):
    """A turn of an agent that prints events. They give the verdict, since exit 0 means little."""

    adapter: Adapter

    def __post_init__(self) -> None:
        super().__post_init__()
        self._stream = Stream(self.adapter, self._show, self._note, self.state)
        self._has_news = False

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
        log, session = self.adapter.session_log, _as_an_id(session)
        return log.totals(session) if log and session else {}

    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        return [self.adapter.program, *self.adapter.arguments(call)], prompt

    def _show(self, text: str) -> None:
        """Put a structured answer in words for the transcript. `proof.output` sees the original."""
        if text.strip():
            say(roles.worded(text))
            self.hear(f"{text.rstrip()}\n".encode(errors="replace"))

    def _note(self, text: str) -> None:
        self._hear_stderr(f"{text}\n".encode())

    def _hear_output(self, output: bytes) -> None:
        self._stream.feed(output)
        self._has_news = True
        self._report(is_news=bool(output))

    def _wait(self, agent: Child) -> None:
        """Wait until the agent exits, gives up, or has its result and does nothing more."""
        state, stream = self.state, self._stream
        idle = idleness.Idleness(tree.Tree(agent.pid).members, time.monotonic())
        while agent.wait(until=lambda: state.is_final or stream.flaw or self._idles(idle)) is None:
            if state.gave_up or stream.flaw:
                return
            if not state.is_final:
                self._leave_its_commands()
                return
            agent.wait(self.action.stop_grace, until=lambda: not state.is_final)
            if state.is_final:
                return

    def _idles(self, idle: idleness.Idleness) -> bool:
        if self._has_news or not self.state.awaits_only_commands:
            self._has_news = False
            idle.end(time.monotonic())
            return False
        return idle.has_lasted(time.monotonic())

    def _leave_its_commands(self) -> None:
        """Let the last result stand. The commands are stopped together with the agent."""
        self._stream.close()
        self.state.awaits_tasks = False
        idle_for = worded(idleness.IDLE_AFTER)
        for command in self.state.background_commands:
            say(f"stopping a background command that was idle for {idle_for}: {command}")

    def _report(self, is_news: bool) -> None:
        state = self.state
        session, spent = _as_an_id(state.session_id), state.spending.own
        refused = [tool[:_LONGEST_TOOL] for tool in state.refused][:_MOST_REFUSED]
        own = AgentReport(state.model and state.model[:100], session, refused or None)
        report = Report(
            resumable=True if session and self.adapter.can_resume else None,
            last_step=state.step,
            last_step_at=int(time.time()) if is_news else None,
            extra=own.extra,
            **spent,
        )
        self.context.report(report)
        if state.was_served and self.context.progress.limit:
            self.context.amend(limit=None)

    def _judge(self) -> None:
        state, status = self.state, self.status
        if state.error:
            cause = state.limit or errors.kind_of(state.error) or Cause.AGENT_ERROR
            raise Failure(cause, cause, errors.gist(state.error), status=status)
        if flaw := self._stream.flaw:
            raise Failure(Cause.BAD_STREAM, f"the agent printed {flaw}", status=status)
        if not state.is_over:
            last_words = self._last_error_line()
            kind = errors.kind_of(last_words or "")
            reason = kind or f"the agent ended with no result ({status_reason(status)})"
            is_withheld = self.action.share_output == "none"
            raise Failure(kind or Cause.NO_RESULT, reason, last_words, is_withheld, status)
        if status:
            raise Failure(Cause.EXIT, None, status=status)
        if state.awaits_tasks and (state.has_tasks or state.lost_a_task):
            reason = "the agent ended before its background task"
            raise Failure(Cause.NO_RESULT, reason, status=status)


def _as_an_id(session: str | None) -> str | None:
    return session if _SESSION_ID.fullmatch(session or "") else None


@dataclass
class CustomTurn(AgentTurn):
    """A turn of a custom agent. It prints no events, so its exit status is the verdict."""

    command: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._output = bytearray()
        self._owes_a_report = False

    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        self._owes_a_report = call.schema is not None
        values = {custom.PROMPT_FILE: str(prompt), custom.MODEL: call.model or ""}
        argv = [*(fill(argument, values) for argument in self.command), *call.extra_args]
        return argv, None if custom.takes(self.command, custom.PROMPT_FILE) else prompt

    def _hear_output(self, output: bytes) -> None:
        if not output:
            self.state.answer = self._output.decode("utf-8-sig", errors="replace")
            if self._owes_a_report:
                say(roles.worded(self.state.answer))
            return
        if not self._owes_a_report:
            pass_on(output)
        self.hear(output)
        self._output += output
        del self._output[:-LONGEST_EVENT]
        self.context.report(Report(last_step="writing", last_step_at=int(time.time())))

    def _judge(self) -> None:
        if self.status == 0:
            return
        # Its output may be a test's, so only the plainest words count as a limit.
        last_line = readable(self.state.answer[-_LAST_WORDS:]).strip().rpartition("\n")[2]
        for words in filter(None, [self._last_error_line(), last_line]):
            if errors.is_plainly_a_limit(words) and (kind := errors.kind_of(words)):
                raise Failure(kind, kind, words, self.action.share_output == "none", self.status)
        raise Failure(Cause.EXIT, None, status=self.status)
