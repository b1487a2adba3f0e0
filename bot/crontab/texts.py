"""What `import-crontab` says beside the settings that it makes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from actions.base import masking
from actions.base.fingerprint import fingerprints
from actions.crontab import guards, pitfalls
from actions.crontab.conversion import ImportedLine, RejectedLine
from actions.crontab.pitfalls import Pitfall
from actions.crontab.reading import CrontabEntry
from actions.crontab.tables import EnvFile

NO_LINES = "The crontab has no line that runs anything."

_PITFALLS: dict[Pitfall, tuple[str, str]] = {
    "percent": (
        "as in cron, the command ends at its first bare %, and the rest is its input",
        "If that % belongs to the command, as in date +%F, write the command anew.",
    ),
    "background": (
        "it passes at once, whatever becomes of the command before &",
        "Remove the &: an action may run for as long as it likes.",
    ),
    "dash": (
        "its shell reads &> as & and then >, so it passes at once, whatever becomes of the command",
        "Remove the redirection, or write >FILE 2>&1.",
    ),
    "pipe": (
        "it passes even if a command before | fails",
        'Remove the pipe, or begin its command with "bash", "-o", "pipefail", "-c".',
    ),
    "list": (
        "it passes even if a command before ; or || fails",
        "Write && for ;, and remove what follows ||.",
    ),
    "flock": (
        "flock -n exits 1 while the lock is held, and that raises an alert",
        "If the lock only keeps it from overlapping itself, remove flock and the overlap key.",
    ),
    "redirection": (
        "its errors are redirected, so neither an alert nor runvigil log can show them",
        "Remove the redirection: runvigil keeps each run's output.",
    ),
    "guard": (
        "it will alert when nothing is due, since a false test before && fails the line",
        f"Give each job an action of its own. Write TEST || exit {guards.SKIP}; JOB,"
        f" and set skip_exit_codes = [{guards.SKIP}].",
    ),
    "test": (
        "it passes whenever its test keeps the job from running, as a watchdog should",
        f"If that only means that the job is not due, write TEST && exit {guards.SKIP}; JOB,"
        f" and set skip_exit_codes = [{guards.SKIP}].",
    ),
    "watchdog": (
        "it never passes while all is well, so after a failed start it is failing until one works",
        "If it is a watchdog, write it as pgrep NAME || JOB.",
    ),
}


def only_printed(shared: EnvFile | None) -> Iterator[str]:
    yield "Nothing was changed. With --write, these are added to the settings, paused."
    if shared:
        yield f"The variables that they share are then written once, in {shared.path.name}."


def rewritten(moved: Sequence[ImportedLine]) -> Iterator[str]:
    new = [line for line in moved if line.is_new]
    if guarded := [line.name for line in new if line.can_skip]:
        yield (
            f"Guarded: {', '.join(guarded)}. A run that its guard holds back exits {guards.SKIP},"
            " and is skipped with no alert.\n  Where that should alert, remove skip_exit_codes."
            " A guard that breaks still alerts, as grep without -s does on a missing file."
        )
    for line in new:
        if "~" in line.entry.written_times:
            yield f'Chosen once for the ~ of {line.name}: schedule = "{line.entry.times}".'


def left(line: RejectedLine) -> str:
    why = masking.showable(line.why)
    return f"Not imported, line {line.entry.number}: {_shown(line.entry)}\n  {why}."


def differs(difference: str) -> str:
    return f"Not as in cron: {difference}."


def pitfall_notes(moved: Sequence[ImportedLine]) -> Iterator[str]:
    found = {
        line.name: {
            *pitfalls.of(line.entry),
            *pitfalls.of_its_tests(line.entry.command, line.script),
        }
        for line in moved
        if line.is_new
    }
    for pitfall, (what, remedy) in _PITFALLS.items():
        if names := [name for name in found if pitfall in found[name]]:
            yield f"Look at {', '.join(names)}: {what}.\n  {remedy}"


def known(line: ImportedLine) -> str:
    return f"Line {line.entry.number} is in the settings already, as {line.name}."


def readable_by_others(file: Path) -> str:
    return f"The crontab's variables hold a secret, and others can read {file}: chmod 600 it."


def written(
    file: Path, shared: EnvFile | None, moved: Sequence[ImportedLine], paused: Sequence[str]
) -> Iterator[str]:
    if added := [line.name for line in moved if line.is_new]:
        yield f"Added to {file}, paused: {', '.join(added)}."
    else:
        yield f"Nothing was added to {file}."
    if shared:
        yield f"The variables that they share are in {shared.path}."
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
