"""One start of an agent's program, until all that it started has ended."""

from abc import ABC, abstractmethod
from pathlib import Path

from actions.base.masking import readable
from actions.driver.child import STDERR, STDOUT, Child
from actions.driver.context import DriverContext
from actions.driver.transcript import pass_on
from actions.keeper import tree
from actions.keeper.tree import StopRequest
from actions.kinds.agent.action import AgentAction
from actions.kinds.agent.adapter import Call, StreamState
from store.report import Report


class AgentTurn(ABC):
    def __init__(self, context: DriverContext, action: AgentAction, state: StreamState) -> None:
        self._context, self._action = context, action
        self._complaints = bytearray()
        self.state = state
        self.status: int | None = None
        """None for an agent that had to be stopped. Then its last word alone counts."""

    def take(self, call: Call, prompt: Path) -> None:
        """Raises Failure, unless it has ended with a result."""
        argv, stdin = self._invocation(call, prompt)
        agent = Child(
            argv, call.cwd, {STDOUT: self._hear_output, STDERR: self._hear_complaints}, stdin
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

    @abstractmethod
    def _invocation(self, call: Call, prompt: Path) -> tuple[list[str], Path | None]:
        """Its arguments and its stdin."""

    @abstractmethod
    def _hear_output(self, output: bytes) -> None: ...

    @abstractmethod
    def _judge(self) -> None: ...

    def _wait(self, agent: Child) -> None:
        agent.wait()

    def _hear_complaints(self, output: bytes) -> None:
        pass_on(output)
        self._complaints[:] = (self._complaints + output)[-(1 << 16) :]

    def _last_complaint(self) -> str | None:
        complaints = readable(self._complaints.decode(errors="replace"))
        lines = [line.strip() for line in complaints.splitlines() if line.strip()]
        flagged = [line for line in lines if line.lower().startswith("error")]
        return next(iter(flagged or lines[-1:]), None)
