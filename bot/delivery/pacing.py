"""How fast Telegram lets a bot speak. The time is an argument."""

from dataclasses import dataclass, field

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
