"""What the bot says unasked: digests of messages, and news of the service itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bot.texts import runs
from bot.texts.message import ROOM, Message, dotted, inert, line, message, page, units
from bot.texts.wording import wording
from store.outbox import Notice
from store.problems import Problem
from store.runs import Run

POSSIBLE_REPEAT = line("↻ possible repeat: you may have it")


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
    state = line(f"{runs.ICONS[run.state]} ", runs.name(run), f" {run.state}")
    return message(
        dotted(state, run.cause if run.state == "failed" else None),
        trouble,
        buttons=[runs.status_button(run)],
    )


def silently(said: Message) -> Message:
    return replace(said, silent=True)
