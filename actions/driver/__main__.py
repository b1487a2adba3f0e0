"""A driver's entry point: loads the run's kind, drives it, and writes the verdict."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from actions.base.errors import GitError
from actions.driver import child
from actions.driver.outcome import Failure, Proved, git_failure
from actions.driver.own_run import OwnRun, say
from actions.driver.retrying import keep_trying
from actions.keeper import files
from actions.keeper.spawning import LaunchError
from store.cause import Cause
from store.errors import StoreError
from store.pinned import PinnedFolder

_LONGEST_QUOTE = 1000
_VERDICT_ROOM = 1 << 14


def main() -> int:
    child.catch_sigterm()
    folder = PinnedFolder(sys.argv[1])
    loaded = _load(folder)
    room = keep_trying(lambda: files.reserve(f"{folder.path}/{files.VERDICT}", _VERDICT_ROOM))
    if loaded:
        own_run, drive = loaded
        verdict = _verdict(own_run, drive)
        own_run.report(own_run.progress)
    else:
        verdict = {"cause": Cause.LAUNCH, "reason": "its spec file cannot be read", "status": None}
    with suppress(OSError):  # Our exit status still says whether all is well.
        room = files.reopened(room, f"{folder.path}/{files.VERDICT}")
        os.ftruncate(room, os.pwrite(room, json.dumps(verdict).encode(), 0))
    return 0 if verdict.get("passed") else 1


def _load(folder: PinnedFolder) -> tuple[OwnRun, Callable[[], Proved]] | None:
    """The run and the function that drives it, or None if its spec cannot be read.

    Modules are imported by name, so that a plain command loads only what it needs.
    """
    kinds = import_module("actions.kinds")
    with suppress(ValueError):
        own_run = OwnRun(folder)
        if key := kinds.named_in(own_run.action):
            driver = kinds.part(key, "driver")
            if own_run.spec["job"].get("on_branch"):
                context, launch = import_module("actions.driver.context").load(own_run)
                if not launch.branches_off:
                    work = import_module("actions.driver.own_branch").work_on_offered
                    return own_run, partial(work, context, launch, driver)
            loader = driver if hasattr(driver, "load") else import_module("actions.driver.context")
            return own_run, partial(driver.drive, *loader.load(own_run))
    return None


def _verdict(own_run: OwnRun, drive: Callable[[], Proved]) -> dict[str, object]:
    """Drive the run, and return the fields of `runs.folder.DriverVerdict`."""
    try:
        proved = _drive(drive)
    except Failure as failure:
        quote = " ".join((own_run.masked(failure.quote) or "").split())[:_LONGEST_QUOTE] or None
        return {
            "cause": failure.cause,
            "reason": own_run.masked(failure.reason),
            "status": failure.status,
            "quote": quote,
            "quote_withheld": failure.quote_withheld,
        }
    return {
        "passed": True,
        "status": proved.status,
        "artifact": own_run.masked(proved.artifact),
        "artifact_matched": proved.matched,
        "proof_bytes": sum(size for size, *_ in proved.files.values()) or None,
        "shared": proved.shared,
    }


def _drive(drive: Callable[[], Proved]) -> Proved:
    """Turn whatever goes wrong into a `Failure`."""
    try:
        return drive()
    except LaunchError as error:
        raise Failure(Cause.LAUNCH, str(error)) from None
    except GitError as error:
        say(error.said)
        raise git_failure(error) from None
    except (OSError, StoreError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Failure(Cause.DRIVER, f"its driver could not go on: {why}") from None
    except Failure:
        raise
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        raise Failure(Cause.DRIVER, f"its driver could not go on: {type(error).__name__}") from None


if __name__ == "__main__":
    sys.exit(main())
