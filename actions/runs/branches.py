"""Frees the branch of a run whose driver was killed before it could."""

import os
from contextlib import suppress
from pathlib import Path

from actions.base.git import detach
from actions.base.owner_paths import NoAnswer, with_timeout
from actions.runs.folder import RUNS, WORKTREE
from store.report import Report


async def free(state_dir: Path, number: int, report: Report) -> None:
    place = f"{state_dir}/{report.worktree or f'{RUNS}/{number}/{WORKTREE}'}"
    if report.diffstat is None and os.path.exists(f"{place}/.git"):
        with suppress(NoAnswer):
            await with_timeout(detach, Path(place))
