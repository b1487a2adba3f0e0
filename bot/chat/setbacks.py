"""What delivery remembers of failed sends, and when each thing may be tried again. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from actions.health import BROKEN_AFTER
from bot.chat.api import ApiError, Place, Rejected, Unreachable
from bot.chat.pacing import LONGEST_BACKOFF, backoff
from store.outbox import Notice

_Version = tuple[int | None, int]


@dataclass(slots=True)
class Setbacks:
    line_rests_until: float = 0
    in_a_row: int = 0
    _last_failed: _Version | None = None
    _tries: Counter[_Version] = field(default_factory=Counter)
    _rejections: Counter[_Version] = field(default_factory=Counter)
    _rests_until: dict[_Version, float] = field(default_factory=dict)
    _closed_until: dict[Place, float] = field(default_factory=dict)

    def tries(self, notice: Notice) -> int:
        return self._tries[_version(notice)]

    def is_refused(self, notice: Notice) -> bool:
        """Its wording may be the cause. But so may a proxy, so the full one keeps being tried."""
        rejections = self._rejections[_version(notice)]
        return rejections >= BROKEN_AFTER and rejections % 2 == 1

    def ready_at(self, notice: Notice) -> float:
        return self._rests_until.get(_version(notice), 0)

    def reopens_at(self, place: Place) -> float:
        return self._closed_until.get(place, 0)

    def rest(self, notice: Notice, until: float) -> None:
        self._rests_until[_version(notice)] = until

    def close(self, place: Place, now: float) -> None:
        self._closed_until[place] = now + LONGEST_BACKOFF

    def failed(self, notices: Sequence[Notice], now: float, error: ApiError) -> None:
        """Everything waits, which keeps the order, until one notice alone seems to be at fault."""
        self.in_a_row += 1
        for notice in notices:
            self._tries[_version(notice)] += 1
            self._rejections[_version(notice)] += isinstance(error, Rejected)
            self.rest(notice, now + backoff(self.tries(notice)))
        first = notices[0]
        is_to_blame = self.tries(first) >= BROKEN_AFTER and self._last_failed in (
            None,
            _version(first),
        )
        if isinstance(error, Unreachable) or not is_to_blame:
            self.line_rests_until = now + backoff(self.in_a_row)
        self._last_failed = _version(first)

    def succeeded(self) -> None:
        self.in_a_row, self._last_failed = 0, None

    def line_is_back(self) -> None:
        self.line_rests_until = 0
        self._rests_until.clear()

    def keep_only(self, pending: Sequence[Notice]) -> None:
        for gone in (self._tries.keys() | self._rests_until.keys()) - set(map(_version, pending)):
            self._tries.pop(gone, None)
            self._rejections.pop(gone, None)
            self._rests_until.pop(gone, None)


def _version(notice: Notice) -> _Version:
    return notice.id, notice.revision
