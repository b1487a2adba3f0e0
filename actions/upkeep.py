"""Prunes history in steps so small that nothing else has to wait for them."""

import asyncio
import shutil
from contextlib import suppress

from actions.folder import RunFolder
from actions.git import GitError, git
from store import pruning
from store.database import Store

STEP = 50


async def prune(store: Store, keep: float, now: float) -> bool:
    """Take one step, and return whether there may be more to do."""
    numbers = await pruning.expired_runs(store.read, now - keep, STEP)
    # Folders go first: a record without one is pruned next time, a folder without one never is.
    for number in numbers:
        await asyncio.to_thread(_remove, RunFolder.of(store.folder, number))
    async with store.write() as tx:
        await pruning.forget_runs(tx, numbers)
        forgotten = await pruning.forget_the_rest(tx, now - keep, now, STEP)
    return len(numbers) == STEP or forgotten >= STEP


def _remove(folder: RunFolder) -> None:
    """A worktree goes through git, or its branch would stay checked out in a place that is gone."""
    for link in folder.path.glob("*/.git"):
        with suppress(GitError):
            git(link.parent, "worktree", "remove", "--force", ".")
    shutil.rmtree(folder.path, ignore_errors=True)
