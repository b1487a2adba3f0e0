"""Whether a database is the one that was here before, one that was moved here, or a copy.

A database notes which file it is, and counts its commits. After each, the count is also left
outside the state folder, as a watermark. So a copy is either another file, or behind its watermark.
"""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

from store import codec, files, marks, runs, watermarks
from store.database import Reader, Store, Writer, open_store
from store.errors import StoreReplaced
from store.watermarks import Watermark

_KIND = "store"
_RESIDENCE, _COMMITS, _HIGHEST_RUN = "residence", "commits", "highest run"
_RESTORED_AT, _SNAPSHOT = "restored at", "is a snapshot"


class Provenance(Enum):
    """What a database is found to be as it is opened."""

    SAME = auto()
    NEW = auto()
    """Empty, and the first in this place."""
    UPGRADED = auto()
    """Not empty, and from before databases noted where they live."""
    MOVED = auto()
    """The same file, but its folder has been renamed or its watermarks have another home."""
    COPY = auto()
    """Another file, or an older state of the same one. Its original may have gone on."""
    LOST = auto()
    """Empty, and there has been another in this place."""


@dataclass(frozen=True, slots=True)
class Residence:
    """Where a database lives, as it has noted itself."""

    lineage: str
    home: str
    """The home folder of its watermarks. It is stored, since each process may have its own HOME."""
    state_dir: str
    inode: int | None
    born: int | None

    def is_same_file(self, other: "Residence") -> bool:
        """Whether both name the same file.

        A freed inode is reused at once, so the birth time goes first.
        """
        return self.born == other.born if self.born and other.born else self.inode == other.inode


@dataclass(frozen=True, slots=True)
class Arrival:
    """A database that is not where, or not as, it was last seen."""

    provenance: Provenance
    residence: Residence
    known: list[Watermark]
    """The watermarks that show which numbers it must not give out again."""

    @property
    def needs_recovery(self) -> bool:
        return self.provenance in (Provenance.COPY, Provenance.LOST)


async def examine(
    db: Reader, store: Store, *, is_outdated: bool, own_home: str | None = None
) -> Arrival | None:
    """Find out how a database got here. Return None if it is the one that was last seen.

    `is_outdated` says that the run folders have already shown it to be behind.
    """
    own_home = own_home or os.path.expanduser("~")
    state_dir = os.path.realpath(store.folder)
    before = _residence(await marks.of_kind(db, _KIND))
    home = watermarks.choose_a_home(state_dir, [before.home, own_home] if before else [own_home])
    lineage = before.lineage if before else secrets.token_hex(8)
    now = Residence(lineage, home, state_dir, *files.identity(state_dir))
    here = watermarks.of(home, state_dir)  # Before the count, which is then at least as high.
    noted = await marks.of_kind(db, _KIND)
    if is_outdated or _SNAPSHOT in noted:
        provenance = Provenance.LOST if before is None and await _is_empty(db) else Provenance.COPY
    elif before is None:
        provenance = _provenance_without_a_note(await _is_empty(db), here)
    else:
        provenance = _provenance_by_its_note(before, now, noted[_COMMITS], here)
    if provenance is Provenance.SAME:
        return None
    known = [each for one in {home, own_home} for each in watermarks.of_every_folder(one)]
    # A copy with no note may be that of any folder.
    if before or provenance is not Provenance.COPY:
        known = [each for each in known if each.lineage == lineage]
    return Arrival(provenance, now, [*known, here] if here else known)


def _provenance_without_a_note(is_empty: bool, here: Watermark | None) -> Provenance:
    """Classify a database that has no residence. A watermark shows that another was here before."""
    if here:
        return Provenance.LOST if is_empty else Provenance.COPY
    return Provenance.NEW if is_empty else Provenance.UPGRADED


def _provenance_by_its_note(
    before: Residence, now: Residence, commits: int, here: Watermark | None
) -> Provenance:
    if not now.is_same_file(before):  # Nothing tells a move to another file system from this.
        return Provenance.COPY
    if here and here.commits > commits:  # Unless a stranger stood in while it was moved away.
        return Provenance.COPY if here.lineage == before.lineage else Provenance.MOVED
    return Provenance.SAME if now == before else Provenance.MOVED


async def settle(tx: Writer, arrival: Arrival, highest_folder: int, now: float) -> None:
    """Adopt a database in this place, and raise its counters above all numbers ever given out."""
    residence = arrival.residence
    known = [*arrival.known, await _reached(tx, residence)]
    highest = max(highest_folder, *(each.runs for each in known))
    await marks.put(tx, _KIND, _RESIDENCE, residence)
    await marks.put(tx, _KIND, _COMMITS, max(known).commits)
    await marks.put(tx, _KIND, _HIGHEST_RUN, highest)
    await marks.drop(tx, _KIND, _SNAPSHOT)
    await _set_sequence(tx, "work", max(each.entries for each in known))
    await _set_sequence(tx, "outbox", max(each.notices for each in known))
    if arrival.provenance is Provenance.COPY:
        watermarks.share_run_numbers(residence.home, residence.lineage, highest)
    if arrival.needs_recovery:
        await marks.put(tx, _KIND, _RESTORED_AT, now)
        for kind, kept in watermarks.kept_marks(residence.home, residence.state_dir).items():
            await marks.replace_kind(tx, kind, kept)
    await _count_the_commit(tx, residence)


async def take_over_from(tx: Writer, state_dir: Path) -> None:
    """Continue the run numbers and kept marks of another state folder, which this one replaces."""
    if (residence := _residence(await marks.of_kind(tx, _KIND))) is None:
        return
    place = residence.home, os.path.realpath(state_dir)
    if reached := watermarks.of(*place):
        await marks.put(tx, _KIND, _HIGHEST_RUN, max(reached.runs, await highest_run(tx)))
    kept = watermarks.kept_marks(*place)
    for kind, theirs in kept.items():
        await marks.replace_kind(tx, kind, theirs | await marks.of_kind(tx, kind))
    await keep_over_a_restore(tx, *kept)


async def begin(state_dir: Path, home: Path) -> None:
    """Make a store that leaves nothing in its owner's home, such as the demo's."""
    async with open_store(state_dir) as store, store.write() as tx:
        if arrival := await examine(tx, store, is_outdated=False, own_home=str(home)):
            await settle(tx, arrival, 0, 0)


def watch(store: Store) -> None:
    """From now on each commit raises the watermark, and none is made in a database below it."""
    store.around_a_write = partial(_watched, store)


async def is_settled(db: Reader) -> bool:
    """Whether the database has noted where it lives."""
    return bool(await marks.get(db, _KIND, _RESIDENCE))


async def highest_run(db: Reader) -> int:
    """The highest number that a run is known to have had, in this database or in a lost one."""
    return max(await runs.last_number(db), await marks.get(db, _KIND, _HIGHEST_RUN) or 0)


async def next_run(tx: Writer, after: int) -> int:
    """A number above `after` that neither a copy of this database nor its original has given."""
    if (residence := _residence(await marks.of_kind(tx, _KIND))) is None:
        return after + 1
    number = watermarks.next_run(residence.home, residence.lineage, after)
    tx.on_rollback(partial(watermarks.give_back, residence.home, residence.lineage, number))
    return number


async def restored_at(db: Reader, now: float) -> float:
    """When the database was last found to be a copy, or to follow a loss. 0 if never.

    Also 0 if the clock has been set back to before that, or all that is new would look older.
    """
    at = float(await marks.get(db, _KIND, _RESTORED_AT) or 0)
    return at if at <= now else 0


async def note_removal(tx: Writer, password: str) -> None:
    if residence := _residence(await marks.of_kind(tx, _KIND)):
        tx.after_commit(partial(watermarks.note_removal, residence.home, password))


async def keep_over_a_restore(tx: Writer, *kinds: str) -> None:
    """After a restore or a loss, the marks of these kinds are put back as they are now."""
    if residence := _residence(await marks.of_kind(tx, _KIND)):
        by_kind = {kind: await marks.of_kind(tx, kind) for kind in kinds}
        tx.after_commit(
            partial(watermarks.keep_marks, residence.home, residence.state_dir, by_kind)
        )


@asynccontextmanager
async def _watched(store: Store, tx: Writer) -> AsyncIterator[None]:
    """Refuse a write to a database that is behind its watermark, and count the commit otherwise.

    A copy that is written over an open database keeps the inode, so only the count reveals it.
    """
    noted = await marks.of_kind(tx, _KIND)
    if residence := _residence(noted):  # The folder may have been renamed under us.
        residence = replace(residence, state_dir=os.path.realpath(store.folder))
    here = residence and watermarks.of(residence.home, residence.state_dir)
    if residence is None or (here and here.commits > noted[_COMMITS]):
        store.disown()
        raise StoreReplaced
    changes = tx.changes
    yield
    if tx.changes != changes and not store.was_replaced:
        await _count_the_commit(tx, residence)


async def _count_the_commit(tx: Writer, residence: Residence) -> None:
    """Count a commit.

    The watermark is raised only afterwards, so that no crash can leave it ahead.
    """
    reached = await _reached(tx, residence)
    reached = replace(reached, commits=reached.commits + 1)
    await marks.put(tx, _KIND, _COMMITS, reached.commits)
    tx.after_commit(partial(watermarks.raise_to, residence.home, residence.state_dir, reached))


async def _reached(db: Reader, residence: Residence) -> Watermark:
    given = dict(await db.rows("SELECT name, seq FROM sqlite_sequence"))
    commits = await marks.get(db, _KIND, _COMMITS) or 0
    numbers = await highest_run(db), given.get("work", 0), given.get("outbox", 0)
    return Watermark(commits, *numbers, residence.lineage)


async def _set_sequence(tx: Writer, table: str, number: int) -> None:
    await tx.change("DELETE FROM sqlite_sequence WHERE name = ?", table)
    await tx.change("INSERT INTO sqlite_sequence VALUES (?, ?)", table, number)


async def _is_empty(db: Reader) -> bool:
    return not await db.value("SELECT 1 FROM marks UNION SELECT 1 FROM sqlite_sequence WHERE seq")


def _residence(noted: dict[str, Any]) -> Residence | None:
    stored = noted.get(_RESIDENCE)
    return codec.load(Residence, stored) if stored else None
