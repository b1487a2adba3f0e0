import asyncio
import os
import sys
import traceback
from contextlib import suppress

from actions.base.git import GitError
from actions.base.masking import showable
from actions.driver import child
from actions.driver.context import Assignment, Failure, OwnFolder, Proved, say
from actions.driver.trouble import outlast
from actions.keeper import files
from actions.keeper.spawning import LaunchError
from actions.kinds.agent import driver as agent
from actions.kinds.command import driver as command
from actions.kinds.cycle import driver as cycle
from actions.kinds.pipeline import driver as pipeline
from actions.kinds.relay import driver as relay
from actions.runs.folder import DriverVerdict, Spec
from store.errors import StoreError

_LONGEST_QUOTE = 1000
_VERDICT_ROOM = 1 << 14


def main() -> int:
    child.outlast_signals()
    folder = OwnFolder(sys.argv[1])
    spec = folder.read(files.SPEC, Spec)
    room = outlast(lambda: files.reserve(f"{folder.path}/{files.VERDICT}", _VERDICT_ROOM))
    if spec:
        assignment = Assignment(folder, spec, spec.job.thawed(os.environ))
        verdict = _verdict(assignment)
        assignment.report()
    else:
        verdict = DriverVerdict(cause="launch", reason="its spec file cannot be read", status=None)
    with suppress(OSError):  # Our exit status still says whether all is well.
        os.ftruncate(room, os.pwrite(room, verdict.encoded(), 0))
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
    except Failure:
        raise
    except Exception as error:
        say(traceback.format_exc())
        raise Failure("driver", f"its driver could not go on: {type(error).__name__}") from None


if __name__ == "__main__":
    sys.exit(main())
