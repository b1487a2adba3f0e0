"""A token bucket. The time is an argument."""

from dataclasses import dataclass


@dataclass(slots=True)
class TokenBucket:
    """Allows `burst` events at once, and then `per_second`."""

    burst: int
    per_second: float
    _full_at: float = 0.0

    @property
    def ready_at(self) -> float:
        return self._full_at - (self.burst - 1) / self.per_second

    def take(self, now: float) -> bool:
        if is_allowed := now >= self.ready_at:
            self._full_at = max(self._full_at, now) + 1 / self.per_second
        return is_allowed
