"""A report of findings, a plan or a review, in words. As JSON they are only for us to check."""

from collections.abc import Iterator
from contextlib import suppress

from actions.driver import answers
from actions.driver.answers import Findings, Misshapen
from actions.kinds.agent.roles import Plan, Review

Shaped = Findings | Plan | Review

STRUCTURED = "StructuredOutput: "
"""How a transcript shows the tool with which Claude gives such an answer."""


def read(text: str) -> Shaped | None:
    if text.lstrip().startswith(("{", "```")):
        for shape in (Findings, Review, Plan):
            with suppress(Misshapen):
                return answers.read(shape, text)  # type: ignore[return-value]
    return None


def worded(text: str) -> str:
    """Any other text stays as it is."""
    report = read(text.removeprefix(STRUCTURED))
    return "\n".join(_lines(report)).strip() if report else text


def _lines(report: Shaped) -> Iterator[str]:
    match report:
        case Findings():
            yield f"{report.summary}\n"
            yield from (f"- {each.level}: {each.text}" for each in report.findings)
        case Review():
            yield f"{'Approved' if report.verdict == 'APPROVE' else 'Gaps'}: {report.summary}\n"
            for gap in report.gaps:
                yield f"- Part {gap.part}, {gap.kind}: {gap.cause} Fix: {gap.fix}"
        case Plan():
            for part in report.parts:
                needed = " and ".join(map(str, part.depends_on))
                yield f"## Part {part.number}: {part.title}\n"
                yield from [f"After part {needed}.\n"] if needed else ()
                yield f"{part.instructions}\n\nDone when:"
                yield from (f"- {criterion}" for criterion in part.acceptance)
                yield ""
