"""Drives a plain command that has a proof to show."""

from actions.driver.child import BOTH, Child
from actions.driver.context import DriverContext, Failure, Proved, pass_on
from actions.driver.proof import Prover


def drive(context: DriverContext) -> Proved:
    action = context.launch.action
    prover = Prover(context, action)

    def hear(output: bytes) -> None:
        pass_on(output)
        prover.hear(output)

    worker = Child(action.command or [], action.cwd, {BOTH: hear} if action.proof.output else {})
    context.report(pid=worker.pid)
    if status := worker.wait():
        raise Failure("exit", None, status=status)
    return prover.prove()
