"""A driver's wait, and the time of day at which the operator is told that it will end."""

from collections.abc import Callable

from actions.base import clock


def awake() -> float:
    return clock.now().tick


class Countdown:
    def __init__(self, seconds: float, timer: Callable[[], float] = awake) -> None:
        self._timer, self._end = timer, timer() + seconds
        self.ends_at = clock.now().at + seconds

    @property
    def left(self) -> float:
        return self._end - self._timer()

    def has_moved(self) -> bool:
        """Bring `ends_at` up to date. Return whether a sleep or a set clock has changed it."""
        ends_at = clock.now().at + self.left
        if has_moved := abs(ends_at - self.ends_at) > clock.JITTER:
            self.ends_at = ends_at
        return has_moved
