"""How a kind's `drive` ends: it returns `Proved` or raises `Failure`."""

from actions.base.errors import GitError
from actions.base.masking import without_folders
from actions.base.phrases import first_few
from actions.base.snapshot import Snapshot
from actions.driver.child import told_to_stop
from store.cause import SKIPPED, Cause

_FILES_NAMED = 3


class Proved:
    def __init__(
        self,
        artifact: str | None = None,
        matched: bool = False,
        status: int | None = 0,
        files: Snapshot | None = None,
        shared: list[dict[str, object]] | None = None,
    ) -> None:
        self.artifact, self.matched, self.status = artifact, matched, status
        self.files = files or {}
        """The files of `proof.files` that the run wrote."""
        self.shared = shared or []


class Failure(Exception):
    """Ends the run. It becomes the driver's verdict."""

    def __init__(
        self,
        cause: Cause,
        reason: str | None,
        quote: str | None = None,
        quote_withheld: bool = False,
        status: int | None = None,
    ) -> None:
        self.cause = cause
        self.reason = reason
        """Our own words. None where the exit status says it all."""
        self.quote = quote
        """The worker's words, which follow ours and are only ever shown as code."""
        self.quote_withheld = quote_withheld
        """The quote is output, and the action does not share its output."""
        self.status = status


class Unproved(Failure):
    """The worker ended well, but its proof does not hold."""

    def __init__(
        self, cause: Cause, reason: str, quote: str | None = None, quote_withheld: bool = False
    ) -> None:
        super().__init__(cause, reason, quote, quote_withheld, status=0)


class Skipped(Failure):
    """A command has said by its exit code that there is nothing to do, and so nothing to prove."""

    def __init__(self, status: int | None) -> None:
        super().__init__(Cause.CANCELLED, SKIPPED, status=status)


def stop_if_told() -> None:
    if told_to_stop.is_set():
        raise Failure(Cause.STOPPED, "it was told to stop")


def no_proof(missing: str) -> Failure:
    return Unproved(Cause.NO_PROOF, f"no proof: {missing}")


def git_failure(error: GitError, reason: str | None = None) -> Failure:
    return Failure(Cause.GIT, reason or str(error), without_folders(error.gist))


def some_files(paths: list[str]) -> str:
    return first_few(paths, _FILES_NAMED)
