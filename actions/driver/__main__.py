import sys
from contextlib import suppress
from pathlib import Path

from actions.driver import child
from actions.driver.proof import NoProof, Prover
from actions.folder import PROGRESS, VERDICT, DriverVerdict, Form, Progress, RunFolder, Spec
from actions.keeper import files
from actions.keeper.launch import LaunchError
from actions.masking import mask


def drive(folder: RunFolder, spec: Spec) -> DriverVerdict:
    action = spec.action
    prover = Prover(action)
    try:
        worker = child.Child(action.command or [], action.cwd, prover.listener)
    except LaunchError as error:
        return DriverVerdict(cause="launch", reason=str(error), status=None)
    _leave(folder, PROGRESS, Progress(pid=worker.pid))
    status = worker.wait()
    if status != 0:
        return DriverVerdict(status=status)
    try:
        if child.told_to_stop.is_set():
            raise NoProof("it was stopped before its proof was checked")
        proved = prover.prove()
    except NoProof as missing:
        reason = mask(f"no proof: {missing}", spec.secrets)
        return DriverVerdict(cause="no proof", reason=reason, status=status)
    artifact = mask(proved.artifact, spec.secrets)
    return DriverVerdict(status=status, artifact=artifact, artifact_matched=proved.matched)


def _leave(folder: RunFolder, name: str, form: Form) -> None:
    with suppress(OSError):  # On a full disk, our exit status still tells the truth.
        folder.write(name, form)


def main() -> int:
    child.outlast_signals()
    folder = RunFolder(Path(sys.argv[1]))
    spec = folder.read(files.SPEC, Spec)
    verdict = (
        drive(folder, spec)
        if spec
        else DriverVerdict(cause="launch", reason="its spec file cannot be read", status=None)
    )
    _leave(folder, VERDICT, verdict)
    return 0 if verdict.status == 0 and not verdict.reason else 1


if __name__ == "__main__":
    sys.exit(main())
