"""The one message that tells of a database that was restored or lost."""

from collections.abc import Sequence

from actions.base.phrases import as_many_as_fit
from actions.runs.recovery import StoreLost
from bot.texts.message import ESSENTIAL, Line, Message, counted, inert, line, message
from bot.texts.runs import STATUS
from bot.texts.times import LocalTime

_ROOM_FOR_NAMES = 50


def store_lost(
    lost: StoreLost,
    in_trouble: Sequence[str],
    paused: Sequence[str],
    added: Sequence[Message],
    time: LocalTime,
) -> Message:
    """`added` has the lines and buttons of the features."""
    taken_up = f"{counted(lost.runs, 'run')} taken up again from the run folders"
    requests = f"{counted(lost.requests, 'request')} to machines dropped, with no known result"
    return message(
        line(_headline(lost, time)),
        naming("Was open or waiting, and will not start: ", lost.not_started),
        naming("Still going, and no longer watched: ", lost.elsewhere),
        line(f"{taken_up}: {lost.open} still going, {lost.failed} failed", worth=50)
        if lost.runs
        else None,
        line(requests, worth=70) if lost.requests else None,
        naming("In trouble, as far as is known: ", in_trouble, worth=60),
        *(each for part in added for each in part.lines),
        naming("Removed since, and kept out: ", lost.kept_out, worth=80),
        naming("Paused: ", paused, worth=55),
        line("Missed times are skipped. Later mutes and ledger entries are lost.", worth=40),
        buttons=[STATUS, *(each for part in added for each in part.buttons)],
    )


def _headline(lost: StoreLost, time: LocalTime) -> str:
    copy = f"a copy that ends at {time.minute(lost.as_of)}" if lost.as_of else "an older copy"
    if not lost.is_a_copy:
        return "⚠️ The database was lost, or restored from an older copy"
    if lost.runs:  # The run folders are newer, so it alone was put back.
        return f"⚠️ The database was lost, and restored from {copy}"
    return f"⚠️ The state folder was restored from {copy}"


def naming(label: str, names: Sequence[str], worth: int = ESSENTIAL) -> Line | None:
    return (
        line(label, inert(as_many_as_fit(names, _ROOM_FOR_NAMES)), worth=worth) if names else None
    )
