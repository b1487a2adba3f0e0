"""Checks that a report of findings is well formed and names no blocker."""

from pathlib import Path

from actions.base.owner_files import UnreadableFile, read_text
from actions.driver import answers
from actions.driver.outcome import Unproved, no_proof
from actions.driver.own_folder import OwnFolder
from actions.driver.own_run import OwnRun
from store.cause import Cause

answers.Findings.model_rebuild()  # At its first use, pydantic would load more of itself.


def check(own_run: OwnRun, answer: str, file: str | None, is_withheld: bool) -> None:
    """A report in a `file` becomes the run's answer."""
    try:
        if file:
            answer = read_text(Path(file))
            OwnFolder(own_run.folder).leave_answer(answer)
        report = answers.read(answers.Findings, answer)
    except (UnreadableFile, answers.Misshapen) as fault:
        raise no_proof(f"no valid findings report: {fault}") from None
    if blockers := [finding.text for finding in report.findings if finding.level == "error"]:
        reason = "found a blocker" if len(blockers) == 1 else f"found {len(blockers)} blockers"
        raise Unproved(Cause.BLOCKER, reason, blockers[0], is_withheld)
