"""Recognises a renamed action by its command and folder, and moves its state to the new name."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from actions.base.refusal import Refusal
from actions.base.variables import used_in
from actions.catalogue.action import Action
from actions.catalogue.catalogue import Catalogue
from actions.health import mutes, pauses
from actions.jobs import schedules
from actions.runs import service_lock
from store import codec, marks, queue, renaming, runs
from store.database import Reader, Store, Writer

_KNOWN = "actions", "known"
_FILE = "actions", "file"
_GONE_REMEMBERED = 1000


class Known(NamedTuple):
    """What an action is recognised by. It is stored as a list, so new fields go last."""

    work: str
    """A digest of what it runs, and where. A variable that the command names is part of that."""
    variables: str = ""
    """A digest of all its variables and choices."""
    schedule: str = ""
    lock: str | None = None
    is_declared: bool = True
    """False once it is removed. It may come back under another name, as after a cut and paste."""


async def follow(store: Store, catalogue: Catalogue, *, is_the_service: bool) -> None:
    """Compare the actions with those that this state folder last saw, and apply any renames.

    While a service runs, a verb with another settings file than that service's changes nothing.
    """
    declared, file = describe(catalogue.actions), str(catalogue.settings_file)
    if not declared or _declared(await _read(store.read)) == declared:
        return
    is_another_file = await marks.get(store.read, *_FILE) not in (None, file)
    if is_another_file and not is_the_service and service_lock.is_served(store.folder):
        return
    async with store.write() as tx:
        before = await _read(tx)
        new_names = between(before, declared)
        await renaming.rename(tx, new_names, declared.keys())
        await pauses.rename(tx, new_names, declared.keys())
        await mutes.rename(tx, new_names)
        await schedules.rename(tx, new_names)
        await _follow_the_locks(tx, catalogue)
        gone = [name for name in before if name not in declared and name not in new_names]
        remembered = {n: before[n]._replace(is_declared=False) for n in gone[:_GONE_REMEMBERED]}
        await marks.put(tx, *_KNOWN, declared | remembered)
        await marks.put(tx, *_FILE, file)


def describe(actions: Mapping[str, Action]) -> dict[str, Known]:
    def work(action: Action) -> object:
        """What an action does. For a pipeline that is its steps' work: they may be renamed too."""
        what = [work(actions[step]) for step in action.uses] or getattr(action, action.kind)
        named = [action.env.get(name) for name in sorted(used_in(" ".join(action.argv)))]
        return what, named, action.task_file, action.cwd

    return {
        name: Known(
            _digest(work(action)),
            _digest([action.env, action.env_file, action.choices]),
            str(action.schedule),
            action.lock,
        )
        for name, action in actions.items()
    }


def between(before: Mapping[str, Known], after: Mapping[str, Known]) -> dict[str, str]:
    """Map old names to new ones. Of several candidates, the most alike wins, and then the first."""

    def is_changed(name: str) -> bool:
        return name not in before or name not in after or before[name].work != after[name].work

    left = {name: known for name, known in before.items() if is_changed(name)}
    arrived = {name: known for name, known in after.items() if is_changed(name)}
    new_names = _paired(left, arrived, attrgetter("work", "variables", "schedule"))
    new_names |= _paired(left, arrived, attrgetter("work", "variables"))
    left = _declared(left)  # One that went earlier comes back only with the same variables.
    new_names |= _paired(left, arrived, attrgetter("work", "schedule"))
    new_names |= _paired(left, arrived, attrgetter("work"))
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
    """Pair the actions that are equal by `likeness`, and remove them from `left` and `arrived`."""
    alike: dict[object, deque[str]] = defaultdict(deque)
    for name, known in left.items():
        alike[likeness(known)].append(name)
    pairs = {olds.popleft(): new for new, k in arrived.items() if (olds := alike[likeness(k)])}
    for old, new in pairs.items():
        del left[old], arrived[new]
    return pairs


async def _follow_the_locks(tx: Writer, catalogue: Catalogue) -> None:
    """Give each open run its action's current lock too, since the lock may have been renamed."""
    for run in await runs.still_open(tx):
        with suppress(KeyError, Refusal):
            locks = catalogue.unguarded_launch(run.action, run.choices).locks
            if not {*locks} <= {*run.locks}:
                await queue.add_locks(tx, run, locks)


def _digest(value: object) -> str:
    return hashlib.sha256(codec.dumps(value).encode()).hexdigest()[:24]


async def _read(db: Reader) -> dict[str, Known]:
    return {name: Known(*facts) for name, facts in (await marks.get(db, *_KNOWN) or {}).items()}


def _declared(known: Mapping[str, Known]) -> dict[str, Known]:
    return {name: each for name, each in known.items() if each.is_declared}
