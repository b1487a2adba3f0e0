"""A result's Diff, Answer and Plan, as masked documents."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, get_args

from actions.kinds.agent import roles
from actions.kinds.agent.roles import Plan
from actions.results.account import Remarks
from actions.runs import output
from actions.runs.folder import DIFF, RunFolder

DocumentName = Literal["diff", "answer", "plan"]

NAMES: tuple[DocumentName, ...] = get_args(DocumentName)
LONGEST_DIFF = 10_000_000


def available(folder: RunFolder, said: Sequence[Remarks]) -> list[DocumentName]:
    has_diff = False
    with suppress(OSError):
        has_diff = (folder.path / DIFF).stat().st_size > 0
    return [name for name in NAMES if (has_diff if name == "diff" else _among(said, name))]


def content(name: DocumentName, folder: RunFolder, said: Sequence[Remarks]) -> bytes:
    if name == "diff":
        return output.beginning_of(folder, DIFF, LONGEST_DIFF)
    chosen = _among(said, name)
    headings = [f"# {each.by}\n\n" if len(chosen) > 1 else "" for each in chosen]
    texts = (each.showable(roles.worded(each.text)).strip() for each in chosen)
    return "\n".join(f"{h}{text}\n" for h, text in zip(headings, texts, strict=True)).encode()


def _among(said: Sequence[Remarks], name: DocumentName) -> list[Remarks]:
    return [each for each in said if isinstance(each.report, Plan) == (name == "plan")]
