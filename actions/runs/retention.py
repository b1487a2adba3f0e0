"""Prunes history in steps so small that nothing else has to wait for them.

A feature with tables of its own names them under `prunes` in the table of features, and defines two
functions in `actions/NAME/upkeep.py`. Each runs inside the core's transaction:

- `async prune(tx, before, now, limit) -> int` deletes about `limit` rows that are older than
  `before`, and returns how many. It is loaded only while one of those tables has a row.
- `async restore(tx, told, home, now) -> StoreLost` ends what waits in a restored database, and
  returns the notice `told` with its additions. `home` is where the watermarks are kept.
"""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from actions import features
from actions.base.clock import Moment
from actions.base.git import remove_worktree
from actions.base.owner_paths import on_its_own_thread
from actions.catalogue.catalogue import SELF_TEST, Catalogue
from actions.catalogue.launch import EXEC
from actions.runs import recovery
from actions.runs.folder import RunFolder
from store import pruning
from store.database import Reader, Store, has_rows

STEP = 50
_FASTEST = 24
"""How many hours of history may come of age in one hour awake. A night's sleep is soon made up."""


def trusted_time(last: Moment, now: Moment) -> Moment:
    """The time to prune by. A clock that leaps ahead by mistake must not take the history along."""
    return replace(now, at=min(now.at, last.at + _FASTEST * (now.tick - last.tick)))


async def prune(store: Store, keep: float, now: float) -> bool:
    """Prune one batch of history, and return whether there may be more."""
    numbers = await pruning.expired_runs(store.read, now - keep, STEP)
    # Folders go first: a record without one is pruned next time, and is no sign of a loss.
    for number in numbers:
        await on_its_own_thread(_remove, RunFolder.of(store.folder, number))
    upkeeps = [*features.parts("actions", "upkeep", await _features_with_rows(store.read))]
    async with store.write() as tx:
        await pruning.forget_runs(tx, numbers)
        forgotten = await pruning.forget_the_rest(tx, now - keep, now, STEP)
        for feature in upkeeps:
            forgotten += await feature.prune(tx, now - keep, now, STEP)
    if not (has_more := len(numbers) >= STEP or forgotten >= STEP):
        await recovery.sweep(store, now - keep)
    return has_more


async def _features_with_rows(db: Reader) -> list[str]:
    return [
        feature.name
        for feature in features.FEATURES.values()
        if any([await has_rows(db, table) for table in feature.prunes])
    ]


def own_keeps(catalogue: Catalogue) -> dict[str, float]:
    """For each action that has one, how long the folders of its runs are kept."""
    unregistered = dict.fromkeys((EXEC, SELF_TEST), catalogue.declared.defaults)
    actions = {**catalogue.actions, **unregistered}
    return {name: action.keep for name, action in actions.items() if action.keep}


async def prune_folders(store: Store, keeps: Mapping[str, float], now: float) -> bool:
    """Prune one batch of folders alone. Their records, and so their jobs' histories, stay."""
    before = {name: now - keep for name, keep in keeps.items()}
    if not (numbers := await pruning.expired_folders(store.read, before, STEP)):
        return False
    for number in numbers:
        await on_its_own_thread(_remove, RunFolder.of(store.folder, number))
    async with store.write() as tx:
        await pruning.mark_pruned(tx, numbers)
    return True


async def prune_copies(store: Store) -> bool:
    """Prune one batch of the copies of shared files, which are kept only until they are sent."""
    if not (numbers := await pruning.with_spent_copies(store.read, STEP)):
        return False
    for number in numbers:
        copies = RunFolder.of(store.folder, number).copies
        await on_its_own_thread(partial(shutil.rmtree, copies, ignore_errors=True))
    async with store.write() as tx:
        await pruning.forget_copies(tx, numbers)
    return True


def _remove(folder: RunFolder) -> None:
    for link in folder.path.glob("*/.git"):
        remove_worktree(link.parent)
    shutil.rmtree(folder.path, ignore_errors=True)
