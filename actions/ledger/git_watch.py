"""Reads a git worktree: its commits, and what is not yet committed."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from actions.base import git
from actions.base.errors import GitError
from actions.ledger import content, watches
from actions.ledger.content import Content
from actions.ledger.watches import Reading, Unreadable
from store.ledger import Baseline, Evidence, ProgressKind

_MOST_COMPARED = 20
"""A change to more files than this counts as one of substance, without comparing them."""
_COMMITS_KEPT = 50
_LIMITS: git.GitOptions = {"timeout": 20.0, "env": {"GIT_ALLOW_PROTOCOL": ""}}
"""No protocol: a partial clone would fetch what it lacks, by a command that its config may name."""
_NO_WORKTREE = "git cannot read it as a worktree"

_git = partial(git.git, **_LIMITS)
commit_named = partial(git.commit_named, **_LIMITS)


def read(place: str, before: Baseline) -> Reading:
    folder = Path(place)
    if not (root := Path(before["root"]) if "root" in before else git.top_of(folder, **_LIMITS)):
        raise Unreadable(_NO_WORKTREE)
    try:
        head, known = commit_named(folder, "HEAD"), before.get("files", {})
        paths = uncommitted(folder)[: watches.MOST_FILES]
        files = {path: content.of_file(str(root / path), known.get(path)) for path in paths}
        changes, earlier = [], before.get("earlier", [])
        if "files" in before:
            if (old := before["head"]) and old != head:
                earlier = [*(one for one in earlier if one != old), old][-_COMMITS_KEPT:]
            changes = _commits(folder, old, head, earlier) + _edits(root, head, known, files)
    except GitError:
        raise Unreadable(_NO_WORKTREE) from None
    baseline = {"root": str(root), "head": head, "files": {p: [*now] for p, now in files.items()}}
    return Reading(baseline | {"earlier": earlier}, changes)


def uncommitted(folder: Path) -> list[str]:
    """Paths from the worktree's root, of what has changed in or below this folder."""
    options = ("--porcelain=v2", "--no-renames", "--untracked-files=all")
    # A submodule has filters of its own, so git is not to look inside one.
    asked = ("status", *options, "--ignore-submodules=dirty", "--", ".")
    unfiltered: git.GitOptions = {**_LIMITS, "settings": git.without_filters(folder, **_LIMITS)}
    fields_before_the_path = {"1": 8, "u": 10, "?": 1}
    return [
        record.split(" ", fields_before_the_path[record[0]])[-1]
        for record in git.listed(folder, *asked, **unfiltered)
        if record[:1] in fields_before_the_path
    ]


def committed_at(folder: Path, commit: str) -> float:
    """The commit's time, rounded up, since git records whole seconds."""
    return int(_git(folder, "rev-list", "-1", "--timestamp", commit, "--").split()[0]) + 1


def progress_between(folder: Path, old: str | None, new: str) -> list[ProgressKind]:
    """What the step from one commit to another counts as. An empty commit is no work."""
    if old is None:
        return ["deliverable", "file"]
    names = git.changed_paths(folder, "diff-tree", "-r", old, new, **_LIMITS)
    if len(names) > _MOST_COMPARED or any(
        _committed(folder, old, name).substance != _committed(folder, new, name).substance
        for name in names
    ):
        return ["deliverable", "file"]
    return ["version"]


def _commits(
    folder: Path, old: str | None, new: str | None, earlier: Sequence[str]
) -> list[Evidence]:
    if new is None or new == old:
        return []
    # An earlier head may have been rewritten and collected.
    span = ("--ignore-missing", f"-{_COMMITS_KEPT}", new, "--not", *earlier, "--")
    if not (fresh := _git(folder, "rev-list", *span).split()):
        return []  # A move to an older commit, or back again, is no progress.
    counts_as = progress_between(folder, old and commit_named(folder, old), new)
    at = committed_at(folder, new)
    return [watches.seen(f"commit:{new[:12]}", counts_as, at, " ".join(fresh))]


def _edits(
    root: Path, head: str | None, known: dict[str, list[str]], files: dict[str, Content]
) -> list[Evidence]:
    edits = []
    for count, path in enumerate(content.changed(known, files)):
        if count == _MOST_COMPARED:
            at = watches.changed_at(str(root / path))
            edits.append(watches.seen(f"file:{root / path}", ["file"], at))
            break
        was = Content(*known[path]) if path in known else _committed(root, head, path)
        if was.exact != files[path].exact:
            edit = watches.file_changed(str(root / path), was, files[path], new_is_delivered=False)
            edits.append(edit)
    return watches.most_significant(edits)


def _committed(folder: Path, commit: str | None, path: str) -> Content:
    asked = ("ls-tree", "--full-tree", "-l", "-z", commit or "HEAD", "--", f":(literal){path}")
    try:
        blob, size = _git(folder, *asked).split(None, 4)[2:4]
    except (GitError, ValueError):
        return content.EMPTY
    if not size.isdigit() or int(size) > content.LARGEST_READ:  # A submodule has no size.
        return Content(blob, blob)
    less_its_last_newline = os.fsencode(_git(folder, "cat-file", "blob", blob))
    return content.of_bytes(less_its_last_newline.ljust(int(size), b"\n"))
