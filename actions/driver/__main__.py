import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from actions.base.git import GitError
from actions.base.masking import showable
from actions.base.values import encoded
from actions.driver import child
from actions.driver.context import DriverContext, Failure, OwnFolder, Proved, say
from actions.driver.trouble import outlast
from actions.keeper import files
from actions.keeper.spawning import LaunchError
from actions.runs.folder import DriverVerdict, Spec
from store.errors import StoreError
from store.report import Cause

Drive = Callable[[DriverContext, Any], Proved]

_LONGEST_QUOTE = 1000
_VERDICT_ROOM = 1 << 14


def main() -> int:
    child.outlast_signals()
    folder = OwnFolder(sys.argv[1])
    loaded = _load(folder)
    room = outlast(lambda: files.reserve(f"{folder.path}/{files.VERDICT}", _VERDICT_ROOM))
    if loaded:
        context, drive = loaded
        verdict = _verdict(context, drive)
        context.report()
    else:
        verdict = DriverVerdict(
            cause=Cause.LAUNCH, reason="its spec file cannot be read", status=None
        )
    with suppress(OSError):  # Our exit status still says whether all is well.
        os.ftruncate(room, os.pwrite(room, encoded(verdict), 0))
    return 0 if verdict.passed else 1


def _load(folder: OwnFolder) -> tuple[DriverContext, Drive] | None:
    """An entry point loads its kind by name."""
    if spec := folder.read(files.SPEC, Spec):
        with suppress(ValueError):
            launch = import_module("actions.kinds.loading").thaw(spec.job)
            drive = import_module("actions.kinds").part(launch.action.kind, "driver").drive
            return DriverContext(folder, spec, launch.with_environment(os.environ)), drive
    return None


def _verdict(context: DriverContext, drive: Drive) -> DriverVerdict:
    def masked(text: str | None) -> str | None:
        return text and showable(text, context.spec.secrets)

    try:
        proved = _drive(context, drive)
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


def _drive(context: DriverContext, drive: Drive) -> Proved:
    try:
        return drive(context, context.launch)
    except LaunchError as error:
        raise Failure(Cause.LAUNCH, str(error)) from None
    except GitError as error:
        say(error.said)
        raise Failure(Cause.GIT, f"{error}: see the transcript") from None
    except (OSError, StoreError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Failure(Cause.DRIVER, f"its driver could not go on: {why}") from None
    except Failure:
        raise
    except Exception as error:
        say(traceback.format_exc())
        raise Failure(Cause.DRIVER, f"its driver could not go on: {type(error).__name__}") from None


if __name__ == "__main__":
    sys.exit(main())
