"""What an import or an export did with one record."""

from dataclasses import dataclass
from typing import Literal

FileResult = Literal["added", "updated", "unchanged", "skipped"]


@dataclass(frozen=True, slots=True)
class FileOutcome:
    file: str
    result: FileResult
    run_id: str | None = None
    note: str | None = None
    """Why it was skipped, or what its owner would not expect. It names the file."""
    is_open: bool = False
    is_expired: bool = False
    """It ended longer ago than history is kept."""
