"""Checks a cycle's proof, and sends a failure back to a worker while repairs are left."""

import json
from contextlib import suppress
from dataclasses import dataclass

from actions.agents.agent.roles import Plan
from actions.agents.cycle import board, briefs
from actions.agents.cycle.parts import Repair, Round
from actions.agents.cycle.role_runner import RoleRunner
from actions.base import atomic
from actions.base.assertion import failing_assertion
from actions.driver import setup
from actions.driver.outcome import Failure, Proved, stop_if_told
from actions.driver.proof import Prover
from actions.driver.retrying import keep_trying
from actions.driver.vetting.branch import Vetting
from actions.runs import output
from store import codec, steps
from store.cause import Cause
from store.report import Report

_FAILED_PROOF = "failed-proof.json"


@dataclass(frozen=True, slots=True)
class FailedProof:
    """Kept in the run's folder until the proof holds, for a run that resumes this one."""

    commit: str
    diagnosis: str | None = None


class Repairs:
    def __init__(self, role_runner: RoleRunner, vetting: Vetting, done: int) -> None:
        """Call this before any work is done, since it makes a `Prover`."""
        self._role_runner = role_runner
        self._context = role_runner.children.context
        self._action = role_runner.launch.action
        self._vetting = vetting
        self._tree = tree = vetting.tree
        self._cwd = tree.folder_for(self._action.cwd)
        action = self._action.model_copy(update={"cwd": self._cwd})
        self._prover = Prover(self._context.own_run, action, verify=vetting.verifier(tree.head))
        self.done = done
        self.failures: list[str] = []
        """How the proof has failed so far, for the reviewer."""
        self._has_met_the_old_failure = False
        self._allowed = self._action.repairs
        self._failed: FailedProof | None = None
        if earlier := self._context.earlier_folder:
            with suppress(OSError, ValueError):
                self._keep(codec.loads(FailedProof, (earlier.path / _FAILED_PROOF).read_bytes()))
                self._allowed = max(self._allowed, done + 1)

    async def prove(self, plan: Plan) -> Proved:
        while True:
            self._vetting.inspect(self._tree.head())
            try:
                return await self._check()
            except Failure as failure:
                stop_if_told()
                if failure.cause in (Cause.SETUP, Cause.GIT):  # A repair could not begin either.
                    raise
                await self._repair(plan, failure)

    def finish(self) -> None:
        self._prover.finish()

    async def _check(self) -> Proved:
        children = self._role_runner.children
        if self._action.proof.command:
            await children.report(Report(phase="checking its proof"))
        if self._action.proof.output:
            for step, child in await steps.with_children(children.store.read, children.run.number):
                if child and step.commit_id:
                    self._prover.hear(f"{children.answer_of(child)}\n".encode(errors="replace"))
        proved = self._prover.prove(is_final=False)
        (self._context.folder.path / _FAILED_PROOF).unlink(missing_ok=True)
        self._failed = None
        return proved

    async def _repair(self, plan: Plan, failure: Failure) -> None:
        """Diagnose a failed proof and have it repaired. Raises `failure` if no repair is left."""
        # A forbidden change stays in the branch's history, so no repair could undo it.
        goes_on = self.done < self._allowed and failure.cause != Cause.FORBIDDEN_CHANGE
        role_runner, printed = self._role_runner, output.of_the_proof(self._context.folder)
        # A task may be to mend what was broken, so one repair is tried. A second would be waste.
        is_old = bool(self._context.progress.failed_before and printed.strip())
        is_lost, self._has_met_the_old_failure = is_old and self._has_met_the_old_failure, is_old
        self.failures.append("\n".join([failure.reason or "", *failing_assertion(printed)]))
        if is_lost:
            raise failure
        shown = [role_runner.shared(line) for line in failing_assertion(printed)]
        news = board.ProofFailed(
            role_runner.board.title,
            failure.reason,
            [line for line in shown if line],
            self.done + 1 if goes_on else None,
            self._allowed,
        )
        await role_runner.children.report(Report(phase="diagnosing its failed proof"))
        setup.bring_up_to_date(self._tree, self._action)  # For the debugger.
        await role_runner.tell(news)
        account = self._account_of(failure)
        diagnosis = await self._diagnose(account, printed, goes_on)
        if not goes_on:
            raise failure
        self.done += 1
        await role_runner.children.report(Report(phase=f"repair {self.done} of {self._allowed}"))
        brief = briefs.for_repair(plan, account, printed, diagnosis, self._context.progress)
        await Round(role_runner, self._tree).work([Repair.numbered(self.done, brief)])

    async def _diagnose(self, account: str, printed: str, goes_on: bool) -> str | None:
        """Have the failure diagnosed. A diagnosis from before a resume holds for its commit."""
        head = self._tree.head()
        if self._failed and self._failed.commit == head and self._failed.diagnosis and goes_on:
            return self._failed.diagnosis
        self._keep(FailedProof(head))
        diagnosis = await self._role_runner.diagnose(
            "the proof", account, printed, self._cwd, is_minor=goes_on
        )
        self._keep(FailedProof(head, diagnosis))
        return diagnosis

    def _account_of(self, failure: Failure) -> str:
        account = ": ".join(filter(None, [failure.reason, failure.quote]))
        if command := self._action.proof.command:
            account += f"\n\nThe proof's command: {json.dumps(command, ensure_ascii=False)}"
        return self._context.own_run.masked(account) or ""

    def _keep(self, failed: FailedProof) -> None:
        self._failed, content = failed, codec.dumps(failed).encode()
        keep_trying(atomic.write, self._context.folder.path / _FAILED_PROOF, content)
