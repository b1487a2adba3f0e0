"""Checks answers that must follow a JSON schema, such as findings. No agent enforces a schema."""

import json
import re
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from actions.base.owner_files import UnreadableFile, read_text
from actions.driver.outcome import Unproved, no_proof
from actions.driver.own_folder import OwnFolder
from actions.driver.own_run import OwnRun
from store.cause import Cause


class Answer(BaseModel):
    """A structured answer. Its schema forbids other keys, as strict model APIs demand.

    Reading ignores them.
    """

    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_extra={"additionalProperties": False}
    )


class ReportedFinding(Answer):
    level: Literal["error", "warning", "info"]
    text: str


class Findings(Answer):
    summary: str
    findings: list[ReportedFinding]


class InvalidAnswer(Exception):
    """Says what is wrong with an answer, without quoting it."""


SomeAnswer = TypeVar("SomeAnswer", bound=Answer)


def read(shape: type[SomeAnswer], text: str) -> SomeAnswer:
    """Parse an answer, bare or in a code fence. Text beside the JSON could contradict it.

    Raises InvalidAnswer.
    """
    fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.DOTALL)
    try:
        return shape.model_validate_json((fenced[1] if fenced else text).encode(errors="replace"))
    except ValidationError as error:
        [fault, *_] = error.errors()
        if not fault["loc"]:
            raise InvalidAnswer("it is not a JSON object") from None
        place = ".".join(map(str, fault["loc"]))
        raise InvalidAnswer(
            f"{place} is {'missing' if fault['type'] == 'missing' else 'wrong'}"
        ) from None


def instruction(schema: dict[str, object]) -> str:
    return f"End with an answer that is only JSON, following this schema:\n{json.dumps(schema)}"


def check_findings(own_run: OwnRun, answer: str, file: str | None, is_withheld: bool) -> None:
    """Raise unless the findings are valid and name no blocker.

    If they are in a `file`, its content becomes the run's answer.
    """
    try:
        if file:
            answer = read_text(Path(file))
            OwnFolder(own_run.folder).leave_answer(answer)
        report = read(Findings, answer)
    except (UnreadableFile, InvalidAnswer) as fault:
        raise no_proof(f"no valid findings report: {fault}") from None
    if blockers := [finding.text for finding in report.findings if finding.level == "error"]:
        reason = "found a blocker" if len(blockers) == 1 else f"found {len(blockers)} blockers"
        raise Unproved(Cause.BLOCKER, reason, blockers[0], is_withheld)
