"""Answers that must have a shape. No agent enforces a schema, so we check each one ourselves."""

import json
import re
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError


class Answer(BaseModel):
    """Its schema forbids other keys, as strict model APIs demand. Reading passes over them."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_extra={"additionalProperties": False}
    )


class ReportedFinding(Answer):
    level: Literal["error", "warning", "info"]
    text: str


class Findings(Answer):
    summary: str
    findings: list[ReportedFinding]


class Misshapen(Exception):
    """Says where, without quoting the answer."""


SomeAnswer = TypeVar("SomeAnswer", bound=Answer)


def read(shape: type[SomeAnswer], text: str) -> SomeAnswer:
    """Models like to put JSON in a code fence. Talk beside it could contradict it, so none may."""
    fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.DOTALL)
    try:
        return shape.model_validate_json((fenced[1] if fenced else text).encode(errors="replace"))
    except ValidationError as error:
        [fault, *_] = error.errors()
        if not fault["loc"]:
            raise Misshapen("it is not a JSON object") from None
        place = ".".join(map(str, fault["loc"]))
        raise Misshapen(
            f"{place} is {'missing' if fault['type'] == 'missing' else 'wrong'}"
        ) from None


def instruction(schema: dict[str, object]) -> str:
    return f"End with an answer that is only JSON, following this schema:\n{json.dumps(schema)}"
