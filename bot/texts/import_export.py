"""What `import` and `export` report. Only the terminal shows it, so nothing is shortened."""

from collections import Counter
from collections.abc import Iterator, Sequence

from actions.base.durations import worded
from actions.base.masking import readable
from actions.legacy.record import FileOutcome


def summary(outcomes: Sequence[FileOutcome]) -> str:
    counts = Counter[str](outcome.result for outcome in outcomes)
    rest = (kind for kind in ("updated", "unchanged", "skipped") if counts[kind])
    return " · ".join(f"{counts[kind]} {kind}" for kind in ("added", *rest))


def notes(outcomes: Sequence[FileOutcome], keep: float) -> Iterator[str]:
    for outcome in outcomes:
        if outcome.note:
            yield readable(
                f"{'skipped' if outcome.result == 'skipped' else 'note'}: {outcome.note}"
            )
    if count := sum(outcome.is_open for outcome in outcomes):
        yield f"{count} still open, to be judged by their timestamps: see runvigil check"
    if count := sum(outcome.is_expired for outcome in outcomes):
        yield (
            f"{count} ended over {worded(keep)} ago, so the service will prune them:"
            " raise keep in the settings to hold on to them"
        )
