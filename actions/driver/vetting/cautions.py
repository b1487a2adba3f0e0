"""Keeps the cautions in a run's report: its own, and those of its steps."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from actions.driver.context import DriverContext
from actions.driver.own_run import say
from store.report import BY_GRAVITY, Caution, CautionKind

DOUBTS_THE_PROOF = ("tests-changed", "test-aware")

_OF_THE_WHOLE_BRANCH = (*DOUBTS_THE_PROOF, "large-file", "unpublished-base")
"""Each step of a pipeline finds these again, and once is enough."""
_LASTING = ("outside", "left-out")
"""Doing the work again does not undo these."""
_FILES_NAMED, _LONGEST_NAME, _LONGEST_QUOTE = 3, 200, 300


def note(
    context: DriverContext,
    kind: CautionKind,
    text: str,
    files: Sequence[str] = (),
    quote: str | None = None,
) -> None:
    """Give the run a caution, in place of any that it has of that kind."""
    masked = context.own_run.masked
    named = [(masked(file) or "?")[-_LONGEST_NAME:] for file in files[:_FILES_NAMED]]
    named += [f"and {len(files) - _FILES_NAMED} more"] if files[_FILES_NAMED:] else []
    quote = " ".join((masked(quote) or "").split())[:_LONGEST_QUOTE] or None
    is_withheld = bool(quote) and context.launch.action.share_output == "none"
    caution = Caution(kind, text, named, quote, is_withheld)
    if caution not in (context.progress.cautions or ()):
        say(f"caution {worded(caution)}")
        _keep(context, [caution, *_without_its_own(context, kind)])


def withdraw(context: DriverContext, kind: CautionKind) -> None:
    _keep(context, _without_its_own(context, kind))


def adopt(context: DriverContext, step: str, theirs: Iterable[Caution]) -> None:
    """Take in a step's cautions. A second round of it adds to the first, and may change more."""
    known = context.progress.cautions or ()
    kept = [c for c in known if (c.step, c.kind) != (step, "no-change")]
    named = (replace(c, step=f"{step}, {c.step}" if c.step else step) for c in theirs)
    _keep(context, [*kept, *(caution for caution in named if caution not in kept)])


def carry_over(context: DriverContext, steps_done: Container[str] = ()) -> None:
    """Take in what still holds of the cautions of the run that this one resumes."""
    known, resumes = context.progress.cautions or [], context.launch.resumes
    holding = (
        each
        for each in (resumes and resumes.cautions) or ()
        if each.kind in _LASTING or (each.step or "").partition(", ")[0] in steps_done
    )
    _keep(context, [*known, *(each for each in holding if each not in known)])


def worded(caution: Caution) -> str:
    """A caution in full, for the transcript and for other agents."""
    pieces = caution.kind, caution.step, caution.text, ", ".join(caution.files), caution.quote
    return ": ".join(filter(None, pieces))


def _without_its_own(context: DriverContext, kind: CautionKind) -> list[Caution]:
    return [c for c in context.progress.cautions or () if c.step or c.kind != kind]


def _keep(context: DriverContext, found: list[Caution]) -> None:
    once: dict[object, Caution] = {}
    for place, caution in enumerate(found):
        may_repeat = caution.kind in _OF_THE_WHOLE_BRANCH and not context.progress.is_a_batch
        once.setdefault((caution.kind, *caution.files) if may_repeat else place, caution)
    ordered = sorted(once.values(), key=lambda caution: BY_GRAVITY.index(caution.kind))
    context.amend(cautions=ordered or None)
