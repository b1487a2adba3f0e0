"""Keeps one marked block in a file of an agent's workspace. Every other byte is the owner's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from actions.base import atomic, owner_files
from actions.base.refusal import Refusal

BEGIN = "<!-- runvigil:begin (`runvigil openclaw sync` rewrites this block) -->"
END = "<!-- runvigil:end -->"

_MARK = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(<!-- runvigil:(begin|end)\b[^\n]*?-->)", re.M)


@dataclass(frozen=True, slots=True)
class WorkspaceFile:
    file: Path
    block: str
    head: str = ""
    """What a new file begins with."""


@dataclass(frozen=True, slots=True)
class Edit:
    file: Path
    content: bytes

    def make(self) -> None:
        file = self.file.resolve()  # A link to a shared file stays a link.
        file.parent.mkdir(parents=True, exist_ok=True)
        atomic.write(file, self.content, 0o644, like=file)


def edits_for(pages: Iterable[WorkspaceFile]) -> list[Edit]:
    """Work out every edit before any is made, so that a refusal leaves each file as it was."""
    edits: dict[Path, Edit] = {}
    blocks: dict[Path, str] = {}
    for page in pages:
        if blocks.setdefault(page.file.resolve(), page.block) != page.block:
            cause = f"{page.file} is shared by agents that must be told different things"
            raise Refusal(cause, "Give each a file of its own. Nothing was written.")
        old = _content(page.file)
        new = _with_block(old or page.head.encode(), page)
        if new.splitlines() != old.splitlines():
            edits[page.file.resolve()] = Edit(page.file, new)
    return list(edits.values())


def _content(file: Path) -> bytes:
    if not file.exists():
        return b""
    try:
        owner_files.read_text(file)
    except owner_files.UnreadableFile as error:
        raise Refusal(f"In {file.parent}, {error}", "Nothing was written.") from None
    return file.read_bytes()


def _with_block(content: bytes, page: WorkspaceFile) -> bytes:
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    block = f"{BEGIN}\n{page.block.strip()}\n{END}".encode().replace(b"\n", newline)
    marks = list(_MARK.finditer(content))
    if not marks:
        gap = newline * (1 if content.endswith(b"\n") else 2) if content else b""
        return content + gap + block + newline
    if [mark[2] for mark in marks] != [b"begin", b"end"]:
        line = content.count(b"\n", 0, marks[-1].start()) + 1
        cause = f"{page.file}, line {line}: runvigil's marks are not one begin and then one end"
        raise Refusal(cause, "Delete its blocks with their marks, and sync again.")
    return content[: marks[0].start(1)] + block + content[marks[1].end(1) :]
