"""Which of the waiting notices a notifier sends, and when. Pure: the time is an argument."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from actions.base.clock import Moment
from bot.notify.wording import is_an_all_clear
from bot.settings.notify import Notify
from store.outbox import StoredNotice

FIRST_TRY = 5.0
"""What Telegram gets for an alert that could not be sent before, as while the service was down."""


@dataclass(frozen=True, slots=True)
class Selection:
    to_send: list[StoredNotice]
    to_drop: list[StoredNotice]
    at_once: set[int | None]
    """These do not wait for Telegram."""


def select(
    waiting: Sequence[StoredNotice],
    settings: Notify,
    open_alerts: Collection[str],
    drills: Collection[int],
) -> Selection:
    """`waiting` has the oldest first, each with what Telegram has made of it."""
    latest = {notice.incident: notice.id for notice in waiting}
    next_kind: dict[str, str] = {}
    chosen = Selection([], [], set())
    for notice in waiting:
        is_owed = is_an_all_clear(notice) and notice.incident in open_alerts
        is_at_once = settings.when == "always" or is_owed or notice.id in drills
        is_overtaken = (
            _is_withdrawn(notice) if notice.alert else latest[notice.incident] != notice.id
        )
        if is_overtaken:
            chosen.to_drop.append(notice)
        elif notice.incident and next_kind.setdefault(notice.incident, notice.kind) != notice.kind:
            # A digest takes one kind out of its order, so the incident's later news has to wait.
            next_kind[notice.incident] = ""
        elif notice.sent_revision and not is_at_once:
            chosen.to_drop.append(notice)
        else:
            chosen.to_send.append(notice)
            chosen.at_once.update([notice.id] if is_at_once else [])
    chosen.to_send.sort(key=lambda notice: (notice.id not in drills, not notice.alert))
    return chosen


def falls_back_in(settings: Notify, raised_at: float, first_seen: Moment, tick: float) -> float:
    """Seconds from `tick`. Once the alert has been seen, only time awake counts."""
    waited_before = max(0, first_seen.at - raised_at)
    left_then = max(settings.after - waited_before, min(settings.after, FIRST_TRY))
    return left_then - (tick - first_seen.tick)


def _is_withdrawn(alert: StoredNotice) -> bool:
    """It was folded into later news, or muted, before Telegram had it."""
    return alert.sent_revision >= alert.revision and alert.sent_chat is None
