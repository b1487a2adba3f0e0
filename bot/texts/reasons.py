"""Why a run failed. Where the reason quotes its worker, the quote is inert, or withheld."""

import re

from bot.texts.message import Line, code, inert, line
from store.cause import CHANGED_NOTHING, FAILED_BEFORE, TESTS_FAILED, Cause
from store.runs import Run

WITHHELD = " (share_output withholds its words)"
_SAYS_TOO_LITTLE = (Cause.LAUNCH, Cause.IMPORTED, Cause.STEP, Cause.PARTS)
_OF_A_PROOF_COMMAND = re.compile(r"no proof: proof command (\S+) (?:failed: |(?=passed its ))")


def shortened(reason: str) -> str:
    """Shorten a reason for a message. The record keeps the spelling that scripts know."""
    return _OF_A_PROOF_COMMAND.sub(r"no proof from \1: ", reason)


def full(run: Run) -> Line | None:
    return None if run.own_reason is None else _with_its_quote(run, run.own_reason)


def after_failed(run: Run) -> Line | None:
    """A pipeline's reason names its failed step, and once is enough to say "failed"."""
    if not run.failure_reason:
        return None
    reason = _told(run)
    step, joint, why = reason.partition(" failed: ")
    if run.cause == Cause.STEP and joint:
        return line(" at ", inert(step, 64), ": ", _with_its_quote(run, why), _failed_before(run))
    return line(": ", _with_its_quote(run, reason), _failed_before(run))


def brief(run: Run) -> Line | None:
    """For a list, where the cause of a command's failure stands for a long reason."""
    if run.own_reason is None:
        return None
    if run.works_on_a_branch or run.own_reason == CHANGED_NOTHING:
        return within(run, 60)
    is_long = len(run.own_reason) > 20 and run.cause not in _SAYS_TOO_LITTLE
    return line(inert((is_long and run.cause) or run.own_reason, 40))


def within(run: Run, width: int, *, with_its_quote: bool = False) -> Line | None:
    """The reason itself, for a list. Only ask for the quote of a run as it is shared now."""
    if run.own_reason is None:
        return None
    reason = "changed nothing" if run.own_reason == CHANGED_NOTHING else _told(run)
    reason = TESTS_FAILED if reason.startswith(TESTS_FAILED) else reason
    is_quoted = with_its_quote and not run.quote_withheld
    quote = line(": ", code(run.quote, width)) if is_quoted and run.quote else None
    return line(inert(reason, width), quote, _failed_before(run))


def _told(run: Run) -> str:
    return shortened(run.told_reason or "").replace(FAILED_BEFORE, "")


def _failed_before(run: Run) -> str | None:
    """Apart from the reason, so that no cut of that takes it."""
    is_of_its_proof = run.cause in (Cause.NO_PROOF, Cause.PARTS, Cause.STEP)
    is_in_its_reason = FAILED_BEFORE in (run.own_reason or "")
    is_so = is_in_its_reason or (is_of_its_proof and run.report.failed_before)
    return FAILED_BEFORE if is_so else None


def _with_its_quote(run: Run, reason: str) -> Line:
    if run.quote is None:
        return line(inert(reason, 200))
    quote = WITHHELD if run.quote_withheld else line(": ", code(run.quote, 140))
    return line(inert(reason, 140), quote)
