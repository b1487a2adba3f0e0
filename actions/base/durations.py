"""Units of time, and durations as messages word them. Every driver imports this."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def worded(seconds: float) -> str:
    """A duration in the fewest words that a phone needs: 3 s, 15 min, 2 h 5 min, 3 d."""
    if 0 < seconds < 1:
        return f"{max(seconds, 0.1):.1g} s"
    whole = max(0, round(seconds))
    if whole < MINUTE or (whole < 2 * MINUTE and whole != MINUTE):
        return f"{whole} s"
    if whole < HOUR:
        return f"{whole // MINUTE} min"
    if whole < 2 * DAY:
        hours, minutes = divmod(whole // MINUTE, 60)
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{whole // DAY} d"
