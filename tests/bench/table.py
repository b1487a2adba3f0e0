"""Figures, and the Markdown in which they are printed."""

from dataclasses import dataclass
from statistics import median, quantiles


@dataclass
class Line:
    measure: str
    cells: dict[str, str]
    """By contender."""
    target: str = ""
    is_met: bool | None = None
    """None without a target, or without the peer that sets it."""


def ms(seconds):
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f}"


def p90(samples):
    return quantiles(samples, n=10, method="inclusive")[-1]


def spread(samples):
    return f"{ms(median(samples))} ({ms(p90(samples))}) ms"


def spreads(samples):
    return {name: spread(each) for name, each in samples.items()}


def ratio(samples, base):
    """Samples are taken in turns, so the ratios of neighbours cancel a change in the load."""
    return median(sample / other for sample, other in zip(samples, base, strict=True))


def is_within(samples, peer, share=1):
    return median(samples["runvigil"]) <= share * median(samples[peer]) if peer in samples else None


def markdown(lines, names):
    """Two tables: what is measured beside peers, and what only the first contender has."""
    alone = [line for line in lines if line.cells.keys() == {names[0]}]
    compared = [line for line in lines if line not in alone]
    tables = ((compared, names), (alone, names[:1]))
    return "\n\n".join(_table(some, columns) for some, columns in tables if some)


def _table(lines, names):
    verdicts = {True: "yes", False: "**no**", None: ""}
    rows = [["Measure", *names, "Target", "Met"], ["---"] * (len(names) + 3)]
    for line in lines:
        cells = (line.cells.get(name, "") for name in names)
        rows.append([line.measure, *cells, line.target, verdicts[line.is_met]])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
