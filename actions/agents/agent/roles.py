"""The shapes of the roles' answers: how each is read, and how it is put in words."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from actions.agents.agent.action import Role
from actions.driver import answers
from actions.driver.answers import Answer, Findings, InvalidAnswer

MOST_PARTS = 12

STRUCTURED = "StructuredOutput: "
"""How a transcript shows the tool with which Claude gives such an answer."""


class Part(Answer):
    number: int
    title: str
    instructions: str
    acceptance: list[str]
    depends_on: list[int]


class Plan(Answer):
    parts: list[Part]


class Gap(Answer):
    part: int
    kind: Literal[
        "correctness",
        "security",
        "performance",
        "maintainability",
        "missed requirement",
        "scope creep",
    ]
    cause: str
    fix: str


class Review(Answer):
    verdict: Literal["APPROVE", "GAP_DETECTED"]
    summary: str
    gaps: list[Gap]


Shaped = Findings | Plan | Review
SHAPES: Mapping[Role | None, type[Answer]] = {"planner": Plan, "reviewer": Review}


def read_plan(text: str) -> Plan:
    """Parse a plan. Its parts are in order and numbered from 1, so a number is safe in a name."""
    parts = sorted(answers.read(Plan, text).parts, key=lambda part: part.number)
    numbers = [part.number for part in parts]
    if not parts:
        raise InvalidAnswer("it is empty")
    if len(parts) > MOST_PARTS:
        raise InvalidAnswer(f"it has {len(parts)} parts, and the limit is {MOST_PARTS}")
    if numbers != list(range(1, len(parts) + 1)):
        raise InvalidAnswer("its parts are not numbered 1, 2, 3 and so on")
    for part in parts:
        if not set(part.depends_on) <= set(numbers):
            raise InvalidAnswer(f"part {part.number} depends on a part that it does not have")
        if not (part.instructions.strip() and any(map(str.strip, part.acceptance))):
            raise InvalidAnswer(f"part {part.number} lacks instructions or acceptance criteria")
    try:
        TopologicalSorter({part.number: part.depends_on for part in parts}).prepare()
    except CycleError:
        raise InvalidAnswer("its parts depend on each other in a circle") from None
    return Plan(parts=parts)


def read_review(text: str) -> Review:
    review = answers.read(Review, text)
    if (review.verdict == "APPROVE") == bool(review.gaps):
        raise InvalidAnswer("its verdict contradicts its list of gaps")
    return review


def read_any(text: str) -> Shaped | None:
    if text.lstrip().startswith(("{", "```")):
        for shape in (Findings, Review, Plan):
            with suppress(InvalidAnswer):
                return answers.read(shape, text)  # type: ignore[return-value]
    return None


def worded(text: str) -> str:
    """Put findings, a plan or a review in words. Any other text is returned as it is."""
    report = read_any(text.removeprefix(STRUCTURED))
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
