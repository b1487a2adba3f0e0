"""What `import-crontab` says beside the settings that it makes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from actions.base import masking
from actions.base.fingerprint import fingerprints
from actions.crontab.conversion import LeftLine, MovedLine
from actions.crontab.reading import CrontabEntry

NO_LINES = "The crontab has no line that runs anything."
ONLY_PRINTED = "Nothing was changed. With --write, these are added to the settings, paused."


def left(line: LeftLine) -> str:
    why = masking.showable(line.why)
    return f"Not imported, line {line.entry.number}: {_shown(line.entry)}\n  {why}."


def differs(difference: str) -> str:
    return f"Not as in cron: {difference}."


def known(line: MovedLine) -> str:
    return f"Line {line.entry.number} is in the settings already, as {line.name}."


def readable_by_others(file: Path) -> str:
    return f"The crontab's variables hold a secret, and others can read {file}: chmod 600 it."


def written(file: Path, moved: Sequence[MovedLine], paused: Sequence[str]) -> Iterator[str]:
    if added := [line.name for line in moved if line.is_new]:
        yield f"Added to {file}, paused: {', '.join(added)}."
    else:
        yield f"Nothing was added to {file}."
    if moved:
        yield "\nThe crontab is unchanged. Remove these lines from it, as with crontab -e:"
        yield from (f"  line {line.entry.number}: {_shown(line.entry)}" for line in moved)
    if paused:
        yield "\nThen, with the service running, let their schedules go:"
        yield from (f"  runvigil unpause {name}" for name in paused)


def _shown(entry: CrontabEntry) -> str:
    secrets = fingerprints(masking.secret_values(entry.variables))
    text = masking.showable(entry.text, secrets)
    return text if len(text) <= 100 else f"{text[:99]}…"
