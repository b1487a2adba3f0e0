"""Why a run failed. Where the reason quotes its worker, the quote is inert, or withheld."""

from bot.texts.message import Line, Span, code, inert, line
from store.report import Cause
from store.runs import Run

WITHHELD = " (share_output withholds its words)"
_SAYS_TOO_LITTLE = (Cause.LAUNCH, Cause.IMPORTED, Cause.STEP, Cause.PARTS)


def full(run: Run) -> Line | None:
    if run.own_reason is None:
        return None
    if run.quote is None:
        return line(inert(run.own_reason, 200))
    quote = WITHHELD if run.quote_withheld else line(": ", code(run.quote, 140))
    return line(inert(run.own_reason, 140), quote)


def brief(run: Run) -> Span | None:
    if run.own_reason is None:
        return None
    is_long = len(run.own_reason) > 20 and run.cause not in _SAYS_TOO_LITTLE
    return inert((is_long and run.cause) or run.own_reason, 40)
