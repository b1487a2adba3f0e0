"""Why a run failed. Where the reason quotes its worker, the quote is inert, or withheld."""

import re

from bot.texts.message import Line, Span, code, inert, line
from store.cause import CHANGED_NOTHING, Cause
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
    reason = shortened(run.own_reason or "")
    step, joint, why = reason.partition(" failed: ")
    if run.cause == Cause.STEP and joint:
        return line(" at ", inert(step, 64), ": ", _with_its_quote(run, why))
    return line(": ", _with_its_quote(run, reason)) if run.failure_reason else None


def _with_its_quote(run: Run, reason: str) -> Line:
    if run.quote is None:
        return line(inert(reason, 200))
    quote = WITHHELD if run.quote_withheld else line(": ", code(run.quote, 140))
    return line(inert(reason, 140), quote)


def brief(run: Run) -> Span | None:
    if run.own_reason is None:
        return None
    if run.own_reason == CHANGED_NOTHING:
        return inert("changed nothing", 40)
    is_long = len(run.own_reason) > 20 and run.cause not in _SAYS_TOO_LITTLE
    return inert((is_long and run.cause) or run.own_reason, 40)
