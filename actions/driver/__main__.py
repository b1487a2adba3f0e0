import asyncio
import os
import sys
from pathlib import Path

from actions.driver import agent, child, command, cycle, pipeline, relay
from actions.driver.assignment import Assignment, Failure, Proved, leave, say
from actions.folder import VERDICT, DriverVerdict, RunFolder, Spec
from actions.git import GitError
from actions.keeper import files
from actions.keeper.launch import LaunchError
from actions.masking import showable
from store.errors import StoreError

_LONGEST_QUOTE = 1000


def main() -> int:
    child.outlast_signals()
    folder = RunFolder(Path(sys.argv[1]))
    if spec := folder.read(files.SPEC, Spec):
        verdict = _verdict(Assignment(folder, spec, spec.job.thawed(os.environ)))
    else:
        verdict = DriverVerdict(cause="launch", reason="its spec file cannot be read", status=None)
    leave(folder, VERDICT, verdict)
    return 0 if verdict.passed else 1


def _verdict(assignment: Assignment) -> DriverVerdict:
    def masked(text: str | None) -> str | None:
        return text and showable(text, assignment.spec.secrets)

    try:
        proved = _drive(assignment)
    except Failure as failure:
        quote = " ".join((masked(failure.quote) or "").split())[:_LONGEST_QUOTE] or None
        return DriverVerdict(
            cause=failure.cause,
            reason=masked(failure.reason),
            status=failure.status,
            quote=quote,
            quote_withheld=failure.quote_withheld,
        )
    return DriverVerdict(
        passed=True,
        status=proved.status,
        artifact=masked(proved.artifact),
        artifact_matched=proved.matched,
    )


def _drive(assignment: Assignment) -> Proved:
    try:
        match assignment.job.action.kind:
            case "command":
                return command.drive(assignment)
            case "agent":
                return agent.drive(assignment)
            case "steps":
                return asyncio.run(pipeline.drive(assignment))
            case "cycle":
                return asyncio.run(cycle.drive(assignment))
            case "relay":
                return asyncio.run(relay.drive(assignment))
    except LaunchError as error:
        raise Failure("launch", str(error)) from None
    except GitError as error:
        say(error.said)
        raise Failure("git", f"{error}: see the transcript") from None
    except (OSError, StoreError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Failure("driver", f"its driver could not go on: {why}") from None


if __name__ == "__main__":
    sys.exit(main())
