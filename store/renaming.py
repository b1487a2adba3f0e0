"""Moves an action's runs, jobs and problems to its new name. A run keeps its id."""

from collections.abc import Mapping, Set

from store import marks
from store.database import Reader, Writer

_NEW_NAMES = "renamed"
_RENAMED = "?2 || substr({}, length(?1) + 1)"
_ITS_JOBS = "key >= ?1 AND key < ?1 || '!' AND action = ?1"
"""A job's key is its action's name, and after a space its choices."""
_ITS_PROBLEMS = "subject >= ?1 AND subject < ?1 || '!'"

_MOVES = (
    "DELETE FROM jobs WHERE " + _ITS_JOBS.replace("?1", "?2"),
    f"DELETE FROM problems WHERE {_ITS_PROBLEMS.replace('?1', '?2')}",
    f"UPDATE problems SET subject = {_RENAMED.format('subject')},"
    f" name = {_RENAMED.format('name')} WHERE {_ITS_PROBLEMS}",
    "UPDATE problems SET facts = json_set(facts, '$.action', ?2), key = 'clean-up ' || ?2"
    " || substr(key, length(?1) + 10)"
    " WHERE kind = 'clean-up' AND json_extract(facts, '$.action') = ?1",
    f"UPDATE jobs SET action = ?2, key = {_RENAMED.format('key')},"
    f" name = {_RENAMED.format('name')} WHERE {_ITS_JOBS}",
    "UPDATE steps SET name = ?2 WHERE name = ?1"
    " AND run IN (SELECT parent FROM runs WHERE action = ?1)",
    "UPDATE OR IGNORE runs SET exclusive_key = ?2 WHERE action = ?1 AND exclusive_key = ?1",
    f"UPDATE runs SET action = ?2, streak_key = {_RENAMED.format('streak_key')},"
    " awaited_key = iif(awaited_key IS NULL, NULL, ?2) WHERE action = ?1 AND origin != 'import'",
)


async def rename(tx: Writer, new_names: Mapping[str, str], declared: Set[str]) -> None:
    """Apply renames. A name that is both given up and taken, as in a swap, is set aside first."""
    aside = {old: f"~{old}" for old in new_names.keys() & new_names.values()}
    for old, new in [*aside.items(), *((aside.get(o, o), n) for o, n in new_names.items())]:
        for statement in _MOVES:
            await tx.change(statement, old, new)
    earlier = await renamed_actions(tx)
    latest = {old: new_names.get(new, new) for old, new in earlier.items()} | {**new_names}
    kept = {old: new for old, new in latest.items() if old not in declared and new in declared}
    await marks.replace_kind(tx, _NEW_NAMES, kept)


async def renamed_actions(db: Reader) -> dict[str, str]:
    """Map old action names to current ones.

    A driver, or a service before its reload, uses the old.
    """
    return await marks.of_kind(db, _NEW_NAMES)


async def current_name(db: Reader, name: str) -> str:
    return str(await marks.get(db, _NEW_NAMES, name) or name)
