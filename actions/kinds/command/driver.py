"""Drives a plain command that has a proof.

The worker waits for every import, and their memory is held for as long as it runs. So this driver
reads its spec as plain data, and a test limits what it may load.
"""

from actions.base.phrases import failure_reason
from actions.driver import proof
from actions.driver.child import BOTH, Child
from actions.driver.outcome import Failure, Proved, Skipped, Unproved
from actions.driver.own_run import OwnRun, StoredAction, pass_on, reading_the_spec
from store.cause import Cause


def load(own_run: OwnRun) -> tuple[OwnRun, list[str], StoredAction]:
    with reading_the_spec():
        command, action = own_run.action["command"], StoredAction(own_run.action)
    asked = action.proof
    proof.load_checks(changes=asked.limits_changes, findings=bool(asked.findings))
    return own_run, command, action


def drive(own_run: OwnRun, command: list[str], action: StoredAction) -> Proved:
    prover = proof.Prover(own_run, action, carries_on=False)

    def hear(output: bytes) -> None:
        pass_on(output)
        prover.hear(output)

    worker = Child(command, action.cwd, {BOTH: hear} if action.proof.output else {})
    own_run.report(own_run.progress | {"pid": worker.pid})
    if (status := worker.wait()) in action.skip_exit_codes:
        raise Skipped(status)
    if status not in action.ok_exit_codes:
        raise Failure(Cause.EXIT, failure_reason(status), status=status)
    try:
        proved = prover.prove()
    except Unproved as failure:
        failure.status = status
        raise
    proved.status = status
    return proved
