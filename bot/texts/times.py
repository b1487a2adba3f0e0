"""Times as the owner reads them: in their zone, and with a date only when it is not today."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from actions.base.durations import worded


@dataclass(frozen=True, slots=True)
class LocalTime:
    now: float
    zone: tzinfo

    def second(self, at: float) -> str:
        return self._shown(at, "%H:%M:%S")

    def minute(self, at: float) -> str:
        return self._shown(at, "%H:%M")

    def ago(self, at: float) -> str:
        return f"{worded(round(self.now - at))} ago"

    def _shown(self, at: float, form: str) -> str:
        time, today = (datetime.fromtimestamp(t, self.zone) for t in (at, self.now))
        return time.strftime(form if time.date() == today.date() else f"{time.day} %b {form}")


def rfc3339(at: float | None) -> str | None:
    if at is None:
        return None
    time = datetime.fromtimestamp(at, UTC)
    precision = "milliseconds" if time.microsecond else "seconds"
    return time.isoformat(timespec=precision).replace("+00:00", "Z")
