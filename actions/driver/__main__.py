import asyncio
import os
import sys
import traceback
from contextlib import suppress

from actions.base.git import GitError
from actions.base.masking import showable
from actions.driver import child
from actions.driver.context import DriverContext, Failure, OwnFolder, Proved, say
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
        context = DriverContext(folder, spec, spec.job.thawed(os.environ))
        verdict = _verdict(context)
        context.report()
    else:
        verdict = DriverVerdict(cause="launch", reason="its spec file cannot be read", status=None)
    with suppress(OSError):  # Our exit status still says whether all is well.
        os.ftruncate(room, os.pwrite(room, verdict.encoded(), 0))
    return 0 if verdict.passed else 1


def _verdict(context: DriverContext) -> DriverVerdict:
    def masked(text: str | None) -> str | None:
        return text and showable(text, context.spec.secrets)

    try:
        proved = _drive(context)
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


def _drive(context: DriverContext) -> Proved:
    try:
        match context.launch.action.kind:
            case "command":
                return command.drive(context)
            case "agent":
                return agent.drive(context)
            case "steps":
                return asyncio.run(pipeline.drive(context))
            case "cycle":
                return asyncio.run(cycle.drive(context))
            case "relay":
                return asyncio.run(relay.drive(context))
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
