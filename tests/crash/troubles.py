"""What goes wrong around runvigil for a while. To add a kind of trouble, add a row to TROUBLES."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass

from store.database import LOCK_TIMEOUT
from tests.rig.small_disk import filled

ALERTS = "runvigil cannot do its job", "runvigil cannot start"


@dataclass(frozen=True)
class Trouble:
    name: str
    cause: Callable
    """Of a storm, the context in which the trouble lasts."""
    seconds: float = 0
    """It lasts this long, or else for a round."""
    until_the_alarm: bool = False
    """It then goes on, with the bot spared, until the alert has come."""
    stops_writes: str | None = None
    """A pattern for the cause that verbs, alarms and the log may give."""
    stops_launches: str | None = None
    """A pattern for the reason with which a run that is no step may fail to launch."""


@dataclass
class Incident:
    trouble: Trouble
    began: float
    log_offset: int
    ended: float = float("inf")


def _full(lacking):
    return lambda storm: filled(storm.machine.state, lacking)


@contextmanager
def _locked(storm):
    with closing(sqlite3.connect(storm.machine.state / "runvigil.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


_NO_ROOM = "No space left|disk is full|database cannot be opened"
_LOCKED = "database is locked"
_FULL = {"until_the_alarm": True, "stops_writes": _NO_ROOM, "stops_launches": _NO_ROOM}

NO_BLOCKS = Trouble("disk out of blocks", _full("blocks"), **_FULL)
NO_INODES = Trouble("disk out of inodes", _full("inodes"), **_FULL)
SHORT_LOCK = Trouble("short lock", _locked, LOCK_TIMEOUT / 3)
LONG_LOCK = Trouble("lock past the timeout", _locked, LOCK_TIMEOUT + 3, stops_writes=_LOCKED)
ENDLESS_LOCK = Trouble("lock until the alarm", _locked, until_the_alarm=True, stops_writes=_LOCKED)
AWAY = Trouble(
    "package away",
    lambda storm: storm.installation.taken_away(),
    seconds=4,
    stops_launches="can't open file|No module named|No such file",
)
TROUBLES = [NO_BLOCKS, AWAY, LONG_LOCK, NO_INODES, SHORT_LOCK, ENDLESS_LOCK]
NEED_A_SMALL_DISK = [NO_BLOCKS, NO_INODES]
