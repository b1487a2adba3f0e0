"""When a channel may send: Telegram's rate limits, and retries after failures. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from actions.problems.faults import BROKEN_AFTER
from store.outbox import StoredNotice

BURST = 3
PRIVATE_GAP = 1.05
GROUP_GAP = 3.6
"""With the burst, this stays under Telegram's 20 messages a minute for a group."""
LONGEST_BACKOFF = 10.0


def backoff(failures: int) -> float:
    return min(LONGEST_BACKOFF, 0.25 * 2.0 ** min(failures, 10))


@dataclass(slots=True)
class Pacer:
    """For each chat, a burst of three and then a steady gap. Edits count as messages."""

    _rested_at: dict[int, float] = field(default_factory=dict)
    _held_until: dict[int, float] = field(default_factory=dict)

    def ready_at(self, chat: int, *, leave_one: bool = False) -> float:
        """`leave_one` keeps a turn free, so that progress never delays an alert."""
        slack = (BURST - 1 - leave_one) * _gap(chat)
        return max(self._rested_at.get(chat, 0) - slack, self._held_until.get(chat, 0))

    def spend(self, chat: int, now: float) -> None:
        self._rested_at[chat] = max(self._rested_at.get(chat, now), now) + _gap(chat)

    def hold(self, chat: int, until: float) -> None:
        self._held_until[chat] = until


def _gap(chat: int) -> float:
    return GROUP_GAP if chat < 0 else PRIVATE_GAP


@dataclass(slots=True)
class _Attempts:
    failures: int = 0
    rejections: Counter[Hashable] = field(default_factory=Counter)
    rests_until: float = 0


class RetryState:
    """What a channel remembers of failed sends: of the connection, each chat and each notice."""

    def __init__(self, own_backoff: Callable[[int], float] | None = None) -> None:
        self._backoff = own_backoff or backoff
        self._line = _Attempts()
        self._notices: defaultdict[tuple[int | None, int], _Attempts] = defaultdict(_Attempts)
        self._closed_until: dict[Hashable, float] = {}
        self._rejections_in_a_row: Counter[Hashable] = Counter()

    def failures(self, notice: StoredNotice) -> int:
        return self._of(notice).failures

    def is_refused(self, notice: StoredNotice, place: Hashable) -> bool:
        """Whether to try the bare wording. A proxy may be the cause, so the two take turns."""
        rejections = self._of(notice).rejections[place]
        return rejections >= BROKEN_AFTER and rejections % 2 == 1

    def in_turn(self, pending: Sequence[StoredNotice]) -> list[StoredNotice]:
        """What keeps failing goes last, unless it is an alert. What has been sent is forgotten."""
        for gone in self._notices.keys() - {(notice.id, notice.revision) for notice in pending}:
            del self._notices[gone]
        return sorted(pending, key=lambda n: not n.alert and self.failures(n) >= BROKEN_AFTER)

    def ready_at(self, notice: StoredNotice, place: Hashable) -> float:
        return max(self._line.rests_until, self._of(notice).rests_until, self.reopens_at(place))

    def reopens_at(self, place: Hashable) -> float:
        return self._closed_until.get(place, 0)

    def rest(self, notice: StoredNotice, until: float) -> None:
        self._of(notice).rests_until = until

    def close(self, place: Hashable, now: float) -> None:
        self._closed_until[place] = now + LONGEST_BACKOFF

    def line_failed(self, now: float) -> None:
        self._line.failures += 1
        self._line.rests_until = now + self._backoff(self._line.failures)

    def rejected(self, notices: Sequence[StoredNotice], place: Hashable) -> None:
        for history in map(self._of, notices):
            history.rejections[place] += 1

    def blame(self, place: Hashable, now: float) -> bool:
        """Count a rejection against the chat. Return whether that has closed it."""
        self._rejections_in_a_row[place] += 1
        if is_closed := self._rejections_in_a_row[place] >= BROKEN_AFTER:
            self.close(place, now)
        return is_closed

    def failed(
        self, notices: Sequence[StoredNotice], now: float, *, keeps_its_turn: bool = True
    ) -> None:
        """Other notices wait through a notice's first tries, to keep the order, and then pass."""
        for history in map(self._of, notices):
            history.failures += 1
            history.rests_until = now + self._backoff(history.failures)
        if keeps_its_turn and (first := self._of(notices[0])).failures < BROKEN_AFTER:
            self._line.rests_until = first.rests_until

    def succeeded(self, place: Hashable) -> None:
        del self._rejections_in_a_row[place]
        self._line = _Attempts()

    def line_is_back(self) -> None:
        """A proxy's error page can look like any fault, so everything is worth a try at once."""
        self._line = _Attempts()
        self._closed_until.clear()
        for history in self._notices.values():
            history.rests_until = 0

    def _of(self, notice: StoredNotice) -> _Attempts:
        return self._notices[notice.id, notice.revision]
