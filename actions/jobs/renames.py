"""Knows a renamed action by its command and its folder, and carries over all that it had."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

from actions.base.values import encoded
from actions.catalogue.action import Action
from actions.health import mutes, pauses
from actions.jobs import schedules
from store import marks, renaming
from store.database import Reader, Store

_KNOWN = "actions", "known"
_GONE_REMEMBERED = 1000


class Known(NamedTuple):
    work: str
    """A digest of what it runs, and where."""
    schedule: str
    is_declared: bool = True
    """One that is gone may come back under another name, as when it is cut and then pasted."""


async def follow(store: Store, actions: Mapping[str, Action]) -> None:
    """Compare the actions with those that this state folder has last seen."""
    declared = describe(actions)
    if not declared or _declared(await _read(store.read)) == declared:
        return
    async with store.write() as tx:
        before = await _read(tx)
        if new_names := between(before, declared):
            await renaming.rename(tx, new_names)
            await mutes.rename(tx, new_names)
            await schedules.rename(tx, new_names)
        await pauses.rename(tx, new_names, declared.keys())
        gone = [name for name in before if name not in declared and name not in new_names]
        remembered = {n: before[n]._replace(is_declared=False) for n in gone[:_GONE_REMEMBERED]}
        await marks.put(tx, *_KNOWN, declared | remembered)


def describe(actions: Mapping[str, Action]) -> dict[str, Known]:
    def work(action: Action) -> object:
        """A pipeline is known by its steps' work, since they may be renamed with it."""
        what = [work(actions[step]) for step in action.uses] or getattr(action, action.kind)
        return what, action.task_file, action.cwd

    return {
        name: Known(hashlib.sha256(encoded(work(action))).hexdigest()[:32], str(action.schedule))
        for name, action in actions.items()
    }


def between(before: Mapping[str, Known], after: Mapping[str, Known]) -> dict[str, str]:
    """The new name of each renamed action. Of several alike, schedule and then order decide."""

    def is_changed(name: str) -> bool:
        return name not in before or name not in after or before[name].work != after[name].work

    left = {name: known for name, known in before.items() if is_changed(name)}
    arrived = {name: known for name, known in after.items() if is_changed(name)}
    new_names = _paired(left, arrived, lambda known: (known.work, known.schedule))
    new_names |= _paired(left, arrived, lambda known: known.work)
    # An action that keeps its name, and is only edited to do another's work, stays itself.
    while edits := [
        old
        for old, new in new_names.items()
        if new in before and before[new].is_declared and new not in new_names
    ]:
        for old in edits:
            del new_names[old]
    return new_names


def _paired(
    left: dict[str, Known], arrived: dict[str, Known], likeness: Callable[[Known], object]
) -> dict[str, str]:
    """Each pair is taken out of `left` and `arrived`."""
    alike: dict[object, deque[str]] = defaultdict(deque)
    for name, known in left.items():
        alike[likeness(known)].append(name)
    pairs = {olds.popleft(): new for new, k in arrived.items() if (olds := alike[likeness(k)])}
    for old, new in pairs.items():
        del left[old], arrived[new]
    return pairs


async def _read(db: Reader) -> dict[str, Known]:
    return {name: Known(*facts) for name, facts in (await marks.get(db, *_KNOWN) or {}).items()}


def _declared(known: Mapping[str, Known]) -> dict[str, Known]:
    return {name: each for name, each in known.items() if each.is_declared}
