"""A driver's question to the operator. The answer goes through the run's folder, like a cancel."""

import os
from contextlib import suppress

from actions.base.refusal import Refusal
from actions.catalogue.action import DIGEST
from actions.catalogue.catalogue import Catalogue
from actions.runs.folder import RunFolder
from store import runs
from store.database import Reader
from store.runs import Run

TOO_LATE = "too-late"


async def asker(db: Reader, run: Run) -> Run:
    """The run that asks: this one, or the only run below it that has a question."""
    if run.report.question or not run.askers:
        return run
    if len(run.askers) > 1:
        remedy = f"Answer each by its own id: {', '.join(run.askers)}."
        raise Refusal(f"{run.run_id} has {len(run.askers)} open questions", remedy)
    return await runs.by_id(db, run.askers[0]) or run


def answer(
    folder: RunFolder, run: Run, word: str, catalogue: Catalogue, question_id: str | None = None
) -> None:
    """Check an operator's answer, and leave it for the driver. It only picks one of the options."""
    question = run.report.question if run.is_open else None
    if question is None or question_id not in (None, question.id):
        raise Refusal(f"{run.run_id} is not waiting for that answer", "Look at its status.")
    if word not in question.options:
        raise Refusal("Unknown answer", f"Choose from: {', '.join(question.options)}.", word)
    step = question.action if (question.digest or "").startswith(DIGEST) else None
    if step and word == "yes" and catalogue.declared.digest(step) != question.digest:
        raise Refusal(f"{step} has changed since the run began", "Stop it, and then resume it.")
    leave_answer(folder, question.id, word)
    if answer_to(folder, question.id) != word:
        raise Refusal("That question has been settled otherwise", "Look at the run's status.")


def leave_answer(folder: RunFolder, question_id: str, word: str) -> None:
    """Store an answer as a symlink. That is made atomically and once, so the first one stands."""
    with suppress(FileExistsError):
        os.symlink(word, folder.path / f"answer-{question_id}")


def answer_to(folder: RunFolder, question_id: str) -> str | None:
    with suppress(FileNotFoundError):
        return os.readlink(folder.path / f"answer-{question_id}")
    return None
