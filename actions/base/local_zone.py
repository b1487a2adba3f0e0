"""The machine's time zone, whatever `TZ` holds."""

import os
import time
import warnings
from datetime import UTC, datetime, timedelta, tzinfo

import tzlocal

from actions.base.durations import DAY

NO_SUCH_ZONE = ValueError, KeyError, OSError, TypeError, RecursionError
"""`ZoneInfo` opens a name as a path and imports it as a package, and passes on what that raises."""


def local_zone() -> tzinfo:
    try:
        # tzlocal warns when the name that it found disagrees with the machine's clock.
        with warnings.catch_warnings(action="error", category=UserWarning):
            return tzlocal.get_localzone()
    except Exception:  # It opens whatever TZ names, and fails in as many ways.
        is_possible = max(abs(time.timezone), abs(time.altzone)) < DAY
        return UnnamedZone() if is_possible else UTC


class UnnamedZone(tzinfo):
    """The C library's local time, as `date` shows it, for when the zone's name is unknown."""

    def __str__(self) -> str:
        """This name is stored with a schedule, so it must not change with the season."""
        return f"TZ={os.environ['TZ']!a}" if "TZ" in os.environ else "local time"

    def utcoffset(self, local: datetime | None) -> timedelta | None:
        if local is None:
            return None
        as_utc, as_local = (local.replace(tzinfo=zone).timestamp() for zone in (UTC, None))
        return timedelta(seconds=round(as_utc - as_local))

    def fromutc(self, utc: datetime) -> datetime:
        local = datetime.fromtimestamp(utc.replace(tzinfo=UTC).timestamp())  # noqa: DTZ006
        return local.replace(tzinfo=self)

    def tzname(self, local: datetime | None) -> str | None:
        return time.localtime(local.timestamp()).tm_zone if local else None

    def dst(self, local: datetime | None) -> None:
        return None
