"""What can be watched, and the readings that this machine's files and processes give."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import psutil

from actions.base import clock, snapshot
from actions.base.refusal import Refusal
from actions.keeper import processes
from actions.ledger import content
from actions.ledger.content import Content
from actions.openclaw.gateway import SessionMessage
from actions.runs.orphans import is_alive
from store.ledger import Baseline, Evidence, ProgressKind, split_watch
from store.runs import Run

MOST_FILES = 1000
FILES_NAMED = 3
WORKER_KINDS = ("pid", "run", "openclaw")
"""The kinds of watch whose target can be gone. That it exists is no evidence of work."""

_FORMS = "git:DIR, file:GLOB, pid:N, run:ID, openclaw:SESSION_KEY or action:NAME"


@dataclass(frozen=True, slots=True)
class Reading:
    baseline: Baseline
    evidence: Sequence[Evidence] = ()
    """What has changed since the last baseline. A first reading has none."""
    messages: Sequence[SessionMessage] = ()


class Unreadable(Exception):
    """A watch cannot be read, so it is neither alive nor gone. The message names no path."""


def parse(given: str) -> str:
    """Normalise a watch for storing, so that it means the same from any folder."""
    kind, target = split_watch(given.strip())
    if kind in ("git", "file") and target:
        path = os.path.expanduser(target)
        if kind == "git":
            return f"git:{os.path.abspath(path)}"
        if os.path.isdir(path):
            path = os.path.join(glob.escape(path), "**")
        return f"file:{os.path.normpath(os.path.join(glob.escape(os.getcwd()), path))}"
    if kind == "pid" and re.fullmatch(r"[1-9][0-9]{0,8}", target):
        return f"pid:{target}"
    if kind in ("run", "openclaw", "action") and re.fullmatch(r"\S{1,200}", target):
        return f"{kind}:{target}"
    raise Refusal("Not a watch", f"Write {_FORMS}.", given)


def targets(watches: Iterable[str], kind: str) -> list[str]:
    return [target for its_kind, target in map(split_watch, watches) if its_kind == kind]


def without(watches: Mapping[str, Baseline], *kinds: str) -> dict[str, Baseline]:
    return {watch: watches[watch] for watch in watches if split_watch(watch)[0] not in kinds}


def seen(text: str, counts_as: list[ProgressKind], at: float = 0.0, mark: str = "") -> Evidence:
    return Evidence(text, "checked", "seen", mark, counts_as, at=at)


def completed(run: Run) -> Evidence:
    piece = seen(f"run:{run.run_id}", ["deliverable"], run.completed_at or 0.0, f"run{run.number}")
    return replace(piece, cautions=run.passed_with)


def read_process(pid: str, before: Baseline) -> Reading:
    """Compare the time of birth too, since the pid may have been given to another process."""
    try:
        birth = is_alive(psutil.Process(int(pid))) and processes.birth(int(pid))
    except psutil.NoSuchProcess:
        birth = None
    identity = f"{clock.now().boot} {birth}"
    if not birth or before.get("gone") or before.get("identity", identity) != identity:
        return Reading({"gone": True})
    return Reading({"identity": identity})


def read_files(pattern: str, before: Baseline) -> Reading:
    try:  # Hidden files are the churn of editors and of git, and no progress.
        paths = snapshot.find(pattern, most=MOST_FILES, hidden=False)
    except snapshot.TooManyFiles:
        raise Unreadable(f"it matches over {MOST_FILES} files") from None
    # 0.1.0 kept the two slashes that a pattern may start with.
    known = {path.replace("//", "/"): was for path, was in before.get("files", {}).items()}
    files = {path: content.of_file(path, known.get(path)) for path in paths}
    changes = []
    for path in content.changed(known, files) if "files" in before else ():
        was, now = Content(*known.get(path, content.EMPTY)), files.get(path, content.EMPTY)
        is_emptied = now.substance == content.EMPTY.substance != was.substance
        if now.exact != content.EMPTY.exact and not is_emptied:
            changes.append(file_changed(path, was, now, new_is_delivered=True))
    return Reading(
        {"files": {path: [*now] for path, now in files.items()}}, most_significant(changes)
    )


def file_changed(path: str, was: Content, now: Content, *, new_is_delivered: bool) -> Evidence:
    if now.substance == was.substance:
        return seen(f"file:{path}", ["version"], changed_at(path))
    is_delivered = new_is_delivered and was.substance == content.EMPTY.substance
    return seen(
        f"file:{path}", ["deliverable", "file"] if is_delivered else ["file"], changed_at(path)
    )


def changed_at(path: str) -> float:
    """The later of mtime and ctime, since a copy may keep an old mtime. 0 for a deleted file."""
    try:
        facts = os.stat(path)
    except OSError:
        return 0.0
    return max(facts.st_mtime, facts.st_ctime)


def most_significant(changes: Iterable[Evidence]) -> list[Evidence]:
    return sorted(changes, key=lambda change: change.counts_as)[:FILES_NAMED]
