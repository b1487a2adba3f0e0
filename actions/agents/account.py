"""What the agents of a run have said of their work, and its Diff, Answer and Plan, masked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from actions.agents.agent import roles
from actions.agents.agent.roles import Plan
from actions.base.masking import showable
from actions.keeper import files
from actions.runs import output
from actions.runs.folder import DIFF, Masks, RunFolder
from actions.runs.output import TAIL_LINES
from store import runs, steps
from store.database import Reader
from store.runs import Run

Speakers = Sequence[tuple[str, Run]]
"""Runs that may have left an answer, each under its step's name."""

DocumentName = Literal["diff", "answer", "plan"]

NAMES: tuple[DocumentName, ...] = get_args(DocumentName)
LONGEST_DIFF = 10_000_000


@dataclass(frozen=True, slots=True)
class RunAnswer:
    """The answer of one run, with its parsed `report` if it is findings, a plan or a review."""

    by: str
    text: str
    report: roles.Shaped | None
    folder: RunFolder

    def showable(self, text: str) -> str:
        """Mask the text. Without the run's fingerprints nothing can safely be shown."""
        masks = self.folder.read(files.SPEC, Masks)
        return showable(text, masks.secrets) if masks else ""


async def speakers(db: Reader, run: Run, plan: steps.StepRuns) -> Speakers:
    """A run's steps, and the roles of each that is a cycle. A resumed cycle keeps its planner."""
    found = []
    for step, child in plan:
        if child and child.needs_place:
            found.append((step.name, child))
        elif child and run.report.branch:
            inner = await speakers(db, child, await steps.with_children(db, child.number))
            found += [(f"{step.name}: {name}", speaker) for name, speaker in inner]
    earlier: Run | None = run
    while earlier and plan and not any(step.position == 0 for step, _ in plan):
        earlier = await runs.resumed_by(db, earlier)
        plan = await steps.with_children(db, earlier.number) if earlier else []
        found[:0] = [(s.name, child) for s, child in plan if child and s.position == 0]
    return found


def answers_of(state_dir: Path, speakers: Speakers) -> list[RunAnswer]:
    folders = ((name, RunFolder.of(state_dir, run.number)) for name, run in speakers)
    answers = ((name, folder, folder.answer()) for name, folder in folders)
    return [
        RunAnswer(name, text, roles.read_any(text), folder)
        for name, folder, text in answers
        if text
    ]


def summary(said: Sequence[RunAnswer]) -> RunAnswer | None:
    """The last review or report of findings."""
    return next((s for s in reversed(said) if s.report and not isinstance(s.report, Plan)), None)


def last_words(said: Sequence[RunAnswer]) -> list[str]:
    """The end of the last answer that is prose."""
    last = next((each for each in reversed(said) if each.report is None), None)
    lines = last.showable(last.text).splitlines() if last else []
    return [line.rstrip() for line in lines if line.strip()][-TAIL_LINES:]


def documents_of(folder: RunFolder, said: Sequence[RunAnswer]) -> list[DocumentName]:
    has_diff = False
    with suppress(OSError):
        has_diff = (folder.path / DIFF).stat().st_size > 0
    return [name for name in NAMES if (has_diff if name == "diff" else _among(said, name))]


def document(name: DocumentName, folder: RunFolder, said: Sequence[RunAnswer]) -> bytes:
    if name == "diff":
        return output.beginning_of(folder, DIFF, LONGEST_DIFF)
    chosen = _among(said, name)
    headings = [f"# {each.by}\n\n" if len(chosen) > 1 else "" for each in chosen]
    texts = (each.showable(roles.worded(each.text)).strip() for each in chosen)
    return "\n".join(f"{h}{text}\n" for h, text in zip(headings, texts, strict=True)).encode()


def _among(said: Sequence[RunAnswer], name: DocumentName) -> list[RunAnswer]:
    return [each for each in said if isinstance(each.report, Plan) == (name == "plan")]
