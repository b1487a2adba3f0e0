"""Why a run ends. Every driver imports this module, so it imports nothing else of ours."""

from enum import StrEnum


class Cause(StrEnum):
    # The keeper's
    EXIT = "exit"
    LAUNCH = "launch"
    DEADLINE = "deadline"
    CANCELLED = "cancelled"
    TERMINATED = "terminated"
    SHUTDOWN = "stopped by a shutdown"
    # The judge's
    OUT_OF_MEMORY = "out of memory"
    NEVER_STARTED = "never started"
    WAIT_LIMIT = "wait limit"
    LOST = "lost"
    STALE_HEARTBEAT = "stale heartbeat"
    RESTARTED = "restarted"
    IMPORTED = "imported"
    # A proof's
    NO_PROOF = "no proof"
    FORBIDDEN_CHANGE = "forbidden change"
    BLOCKER = "blocker"
    GAP = "gap"
    # A driver's
    DRIVER = "driver"
    STOPPED = "stopped"
    GIT = "git"
    SETUP = "setup"
    CONFLICT = "conflict"
    STEP = "step"
    PARTS = "parts"
    UNCONFIRMED = "unconfirmed"
    UNANSWERED = "unanswered"
    GATEWAY = "gateway"
    BUDGET = "budget"
    # An agent's
    NO_RESULT = "no result"
    BAD_STREAM = "bad stream"
    AGENT_ERROR = "agent error"
    PERMISSION_DENIED = "permission denied"
    BAD_KEY = "bad key"
    LOGIN = "login needs renewing"
    USAGE_LIMIT = "usage limit"
    RATE_LIMIT = "rate limit"


CHANGED_NOTHING = "no proof: its workers changed nothing"
"""The reason of a cycle that has nothing to prove."""
FAILED_BEFORE = "; it failed before the work too"
"""The end of a reason, if the proof fails in the same way at the branch's base."""
SKIPPED = "skipped"
"""The reason of a cancelled run whose command found nothing to do."""
TESTS_FAILED = "tests failed"


def as_tests(reason: str) -> str:
    """A reason as messages give it for work on a branch, whose proof command runs its tests."""
    before, _, rest = reason.partition("no proof: proof command ")
    program, failed, how = rest.partition(" failed")
    return f"{before}{TESTS_FAILED} ({program}){how}" if failed and " " not in program else reason
