"""The files that a glob of `proof.files` matches. It needs only the standard library."""

from actions.base import snapshot
from actions.base.snapshot import Folder, Snapshot


def picture(pattern: str, cwd: Folder) -> Snapshot:
    return snapshot.take(snapshot.find(pattern, cwd), cwd)


def written(before: Snapshot, after: Snapshot) -> dict[str, int]:
    """The files that are new or changed, each with its size."""
    return {path: after[path][0] for path in snapshot.changed(before, after)}
