"""What the operator is told of an entry, and the report that goes to the stall action."""

from store.facts import Facts
from store.ledger import StallCause
from store.outbox import Notice


class EntryNotice(Notice):
    entry: int


class StallReport(Facts, kind="stall"):
    cause: StallCause


class Escalated(EntryNotice, kind="work_escalated"):
    since: float
    checks: int
    unheard: bool = False


class EntryEnded(EntryNotice, kind="work_ended"):
    """The entry has ended, or its supervision has."""

    since: float


class SessionWaits(EntryNotice, kind="work_waits"):
    since: float
