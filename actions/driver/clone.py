"""A clone that reads another repository's objects and settings, and what passes between the two.

A linked worktree would share the stash, the branches and the settings, which one careless command
of a worker could lose. A clone has its own, and starts with copies of the refs and the hooks.
"""

import os
import shutil
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.base.errors import GitError
from actions.base.git import (
    HEADS,
    checked_out,
    commit_named,
    git,
    git_path,
    gitlinks,
    lacking,
    remove_worktree,
)

_PUBLISHED = "refs/runvigil/published"
_SHARED_REFS = (HEADS, "refs/remotes/", "refs/tags/")
_COPIED = ("hooks", "info", "shallow")
_FETCH = "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"
_FETCH_SETTINGS = ("protocol.file.allow=always", "gc.auto=0", "maintenance.auto=false")


def on_a_branch(repository: Path, path: Path, branch: str, commit: str, *sources: Path) -> None:
    """Make a clone that also reads the objects of `sources`. If that fails, nothing is left."""
    try:
        _make(repository, path, sources)
        _set_refs(path, {HEADS + branch: commit, _PUBLISHED: commit})
        git(path, "symbolic-ref", "HEAD", HEADS + branch)
        git(path, "read-tree", "--reset", "-u", "HEAD")
        fill_submodules(repository, path, *sources)
    except BaseException:
        remove_worktree(path)
        raise


def _make(repository: Path, path: Path, sources: Sequence[Path] = ()) -> None:
    asked = "rev-parse", "--show-object-format", "--git-common-dir"
    hashing, _, common_dir = git(repository, *asked).partition("\n")
    common, own = (repository / common_dir).resolve(), path / ".git"
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--template=", f"--object-format={hashing}")
    stores = [common / "objects", *(git_path(other, "objects") for other in sources)]
    (own / "objects/info/alternates").write_bytes(b"".join(bytes(s) + b"\n" for s in stores))
    for name in _COPIED:
        with suppress(FileNotFoundError, shutil.Error):  # A hook may be a link to nothing.
            (shutil.copytree if (common / name).is_dir() else shutil.copy)(
                common / name, own / name
            )
    _inherit_the_settings(repository, common, path)
    refs, symbolic = _refs(repository)
    _set_refs(path, refs)
    for name, target in symbolic.items():
        git(path, "symbolic-ref", name, target)


def fill_submodules(repository: Path, path: Path, *sources: Path) -> None:
    """Check out each submodule at its staged commit, as far as that is on the disk."""
    for name, commit in gitlinks(path).items():
        source, target = repository / name, path / name
        others = [each / name for each in sources if (each / name / ".git").exists()]
        if not (target / ".git").exists():
            if not (source / ".git").exists() or all(
                lacking(s, [commit]) for s in (source, *others)
            ):
                continue
            _make(source, target, others)
            git(target, "checkout", "--quiet", "--detach", commit)
        elif commit_named(target, "HEAD") != commit:
            with suppress(GitError):  # Work that is in the way stays.
                git(target, "checkout", "--quiet", "--detach", commit)
        fill_submodules(source, target, *others)


def try_the_filters(repository: Path, commit: str) -> None:
    """Check out one file of each filter in a scratch clone. Raises GitError if that fails."""
    with TemporaryDirectory(prefix="runvigil-") as scratch:
        _make(repository, path := Path(scratch))
        git(path, "read-tree", commit)
        asked = "check-attr", "--cached", "--stdin", "-z", "filter"
        answers = git(path, *asked, stdin=git(path, "ls-files", "-z")).split("\0")
        samples = dict(zip(answers[2::3], answers[0::3], strict=False))
        samples.pop("unspecified", None)
        git(path, "checkout-index", "--", *samples.values())


def published(path: Path) -> str:
    """Where the clone last saw its branch in the repository, or put it."""
    return commit_named(path, _PUBLISHED) or git(path, "rev-parse", "HEAD")


def mark_published(path: Path, commit: str) -> None:
    _set_refs(path, {_PUBLISHED: commit})


def publish(path: Path, repository: Path, branch: str) -> str:
    """Move the repository's branch to the clone's, unless the owner has taken it meanwhile."""
    ref = HEADS + branch
    own, last = git(path, "rev-parse", ref, _PUBLISHED).split()
    if own not in (last, theirs := git(repository, "rev-parse", "--verify", ref)):
        if theirs != last or branch in checked_out(repository):
            taken = f"{branch} was checked out or moved meanwhile: switch away from it, then resume"
            raise GitError("update-ref", taken)
        _send(path, repository, ref)
        git(repository, "update-ref", ref, own, last)
    if own != last:
        mark_published(path, own)
    return own


def refs_of(repository: Path) -> dict[str, str]:
    return _refs(repository)[0]


def hand_back(path: Path, repository: Path, branch: str, before: Mapping[str, str]) -> None:
    """Pass on to the repository the refs that the clone has made or moved since `before`."""
    moved = {name for name, _ in refs_of(path).items() - before.items()}
    if HEADS + branch in moved:
        publish(path, repository, branch)
    if rest := sorted(moved - {HEADS + branch}):
        now = refs_of(repository)  # What the owner has moved too can only go forward.
        _send(path, repository, *(f"{'+' * (now.get(n) == before.get(n))}{n}:{n}" for n in rest))


def renew_refs(path: Path, repository: Path, but: Container[str]) -> None:
    news = refs_of(repository).items() - refs_of(path).items()
    with suppress(GitError):  # A new name may clash with one that the owner has deleted.
        _set_refs(path, {name: tip for name, tip in news if name not in but})


def _set_refs(path: Path, refs: Mapping[str, str]) -> None:
    updates = "".join(f"update {name} {target}\n" for name, target in refs.items())
    git(path, "update-ref", "--stdin", settings=["core.logAllRefUpdates=false"], stdin=updates)


def _send(path: Path, repository: Path, *refspecs: str) -> None:
    """Have the repository fetch from its clone. A ref with no destination brings only objects."""
    git(repository, *_FETCH, str(path), *refspecs, settings=_FETCH_SETTINGS)


def _refs(repository: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The refs that name an object, and those that name another ref."""
    form = "--format=%(refname) %(objectname) %(symref)"
    rows = git(repository, "for-each-ref", form, *_SHARED_REFS).split("\n")
    refs = [row.split(" ") for row in rows if row]
    plain = {name: target for name, target, symbolic in refs if not symbolic}
    return plain, {name: symbolic for name, _, symbolic in refs if symbolic}


def _inherit_the_settings(repository: Path, common: Path, path: Path) -> None:
    """Include the repository's settings ahead of the clone's own, which `git config` writes.

    Before them come the user's files that an `includeIf` applies only in the repository's folder.
    """
    read_anyway = _users_files(path)
    files = [*(f for f in _users_files(repository) if f not in read_anyway), str(common / "config")]
    head = f"[lfs]\n\tstorage = {_quoted(str(common / 'lfs'))}\n[include]\n"
    head += "".join(f"\tpath = {_quoted(file)}\n" for file in files)
    config = path / ".git/config"
    config.write_bytes(
        os.fsencode(head) + config.read_bytes() + b"[core]\n\tsparseCheckout = false\n"
    )


def _users_files(repository: Path) -> list[str]:
    asked = "config", "-z", "--list", "--name-only", "--show-scope", "--show-origin"
    fields = git(repository, *asked).split("\0")
    origins = zip(fields[0::3], fields[1::3], strict=False)
    return [*dict.fromkeys(o.removeprefix("file:") for scope, o in origins if scope == "global")]


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
