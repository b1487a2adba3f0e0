"""Drives a plain command that has a proof to show."""

from actions.driver.child import BOTH, Child
from actions.driver.context import DriverContext, Failure, Proved, pass_on
from actions.driver.proof import Prover
from actions.kinds.command.action import CommandLaunch
from store.report import Cause, Report


def drive(context: DriverContext, launch: CommandLaunch) -> Proved:
    action = launch.action
    prover = Prover(context, action, carries_on=False)

    def hear(output: bytes) -> None:
        pass_on(output)
        prover.hear(output)

    worker = Child(action.command, action.cwd, {BOTH: hear} if action.proof.output else {})
    context.report(Report(pid=worker.pid))
    if status := worker.wait():
        raise Failure(Cause.EXIT, None, status=status)
    return prover.prove()
