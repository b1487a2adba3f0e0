"""Drives a plain command that has a proof to show."""

from actions.driver.child import BOTH, Child
from actions.driver.context import Assignment, Failure, Proved, pass_on
from actions.driver.proof import Prover


def drive(assignment: Assignment) -> Proved:
    action = assignment.job.action
    prover = Prover(assignment, action)

    def hear(output: bytes) -> None:
        pass_on(output)
        prover.hear(output)

    worker = Child(action.command or [], action.cwd, {BOTH: hear} if action.proof.output else {})
    assignment.report(pid=worker.pid)
    if status := worker.wait():
        raise Failure("exit", None, status=status)
    return prover.prove()
