"""News of runvigil itself, and what delivery says in place of a notice's own message."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from actions.base.phrases import as_many_as_fit
from actions.runs.recovery import StoreLost
from bot.texts import runs
from bot.texts.message import (
    ESSENTIAL,
    ROOM,
    Line,
    Message,
    counted,
    dotted,
    inert,
    line,
    message,
    page,
    units,
)
from bot.texts.times import LocalTime
from bot.texts.wording import wording
from store.outbox import Notice
from store.problems import Problem
from store.runs import Run

POSSIBLE_REPEAT = line("↻ possible repeat: you may have it")
_ROOM_FOR_NAMES = 50


class SettingsChanged(Notice, kind="settings_changed", unwrapped=True):
    changes: dict[str, list[str]]


def headlines(said: Sequence[Message]) -> Message:
    """A digest of first lines. A line that comes several times is given once, with its count."""
    counts = Counter(each.lines[0] for each in said)
    lines = (line(head, f" ({n} times)" if n > 1 else None) for head, n in counts.items())
    return message(*lines, buttons=[runs.STATUS])


def fit_in_one(said: Sequence[Message]) -> bool:
    return units(headlines(said).text) <= ROOM


@wording(SettingsChanged, despite_mutes=True)
def settings_changed(changed: SettingsChanged) -> Message:
    changes = changed.changes
    entries = [line(f"{what}: ", inert(", ".join(names), 80)) for what, names in changes.items()]
    return silently(message(*page([line("⚙️ Settings reloaded")], entries).lines))


def bare(run: Run | None, about: Problem | str) -> Message:
    """What is left to say when the full message cannot be worded, or Telegram will not take it."""
    kind = about if isinstance(about, str) else about.kind
    trouble = line(f"⚠️ A message ({kind}) could not be sent. See the service's log.")
    if isinstance(about, Problem) and not (run and about.kind == "failing"):
        how = f" has a problem: {kind}" if about.is_open else " no longer has a problem"
        return message(line(inert(about.name, 80), how), trouble, buttons=[runs.STATUS])
    if run is None:
        return message(trouble)
    state = line(f"{runs.icon(run)} ", runs.name(run), runs.state(run))
    return message(
        dotted(state, run.cause if run.state == "failed" else None),
        trouble,
        buttons=[runs.status_button(run)],
    )


def silently(said: Message) -> Message:
    return replace(said, silent=True)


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
        buttons=[runs.STATUS, *(each for part in added for each in part.buttons)],
    )


def _headline(lost: StoreLost, time: LocalTime) -> str:
    copy = f"a copy that ends at {time.minute(lost.as_of)}" if lost.as_of else "an older copy"
    if not lost.is_a_copy:
        return "⚠️ The database was lost, or restored from an older copy"
    if lost.runs:  # The run folders are newer, so it alone was put back.
        return f"⚠️ The database was lost, and restored from {copy}"
    return f"⚠️ The state folder was restored from {copy}"


def naming(label: str, names: Sequence[str], worth: int = ESSENTIAL) -> Line | None:
    """The label and as many of the names as fit. None if there are no names."""
    listed = inert(as_many_as_fit(names, _ROOM_FOR_NAMES)) if names else None
    return line(label, listed, worth=worth) if listed else None
